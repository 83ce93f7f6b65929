"""From `app.py:Name` or `module:Name` to the object."""

from __future__ import annotations

import importlib.util
import inspect
import sys
import sysconfig
from itertools import takewhile
from operator import attrgetter
from pathlib import Path
from types import ModuleType
from typing import Any

from axar._extras import require
from axar.agent import Agent
from axar.cli._terminal import describe, is_users
from axar.errors import InputError


def load(target: str) -> tuple[Any, Path | None]:
    """The object, and the file that it is in."""
    where, _, name = target.rpartition(":")
    if not where or not all(part.isidentifier() for part in name.split(".")):
        raise InputError(f"{target}: names no class. Write file.py:Name or module:Name.")
    try:
        module = _from_file(Path(where)) if where.endswith(".py") else _from_name(where)
    except SystemExit as error:
        raise InputError(f"{describe(error)}. Put what exits under `if __name__ == '__main__':`.") from None
    try:
        return attrgetter(name)(module), Path(file) if (file := getattr(module, "__file__", None)) else None
    except AttributeError:
        defined = [key for key, value in vars(module).items() if _is_from(value, module)]
        raise InputError(f"{where}: has no {name}. It defines: {', '.join(defined) or 'no class'}.") from None


def is_agent(found: Any) -> bool:
    return isinstance(found, Agent) or (isinstance(found, type) and issubclass(found, Agent))


def instance(found: Any, target: str) -> Any:
    """The agent that a target is, or that its class gives."""
    if not is_agent(found):
        raise InputError(f"{target}: is no agent. Name a subclass of axar.Agent, or an instance of one.")
    if isinstance(found, Agent):
        return found
    try:
        inspect.signature(found).bind()
    except TypeError as error:
        raise InputError(
            f"{target}: cannot be made ({error}). Add `agent = {found.__name__}(...)` to the file, and name that."
        ) from None
    return found()


def send_by_value(folder: Path) -> None:
    """Make Ray send the user's modules in `folder` along, as it does `__main__`: other machines do not have them."""
    cloudpickle = require("ray.cloudpickle", package="ray", extra="ray")
    for module in list(sys.modules.values()):
        file = inspect.getattr_static(module, "__file__", None)
        if isinstance(file, str) and is_users(file) and Path(file).is_relative_to(folder):
            cloudpickle.register_pickle_by_value(module)


def _is_from(value: Any, module: ModuleType) -> bool:
    return isinstance(value, Agent) or (isinstance(value, type) and value.__module__ == module.__name__)


def _search(folder: Path) -> None:
    # After the standard library, which a neighbour called email.py would otherwise take from the HTTP client.
    installed = sysconfig.get_path("purelib")
    sys.path.insert(sys.path.index(installed) if installed in sys.path else 0, str(folder))


def _from_name(name: str) -> ModuleType:
    _search(Path.cwd())
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):
            raise
        raise InputError(f"{name}: there is no such module. For a file, write its path with .py.") from None


def _from_file(file: Path) -> ModuleType:
    source, file = file.read_bytes(), file.resolve()
    packages = list(takewhile(lambda folder: (folder / "__init__.py").exists(), file.parents))
    _search(file.parent)
    if packages:
        _search(packages[-1].parent)
    # Under its importable name, so that pickling works and a sibling that imports it gets the same classes.
    name = ".".join([*(folder.name for folder in reversed(packages)), file.stem.replace(".", "_")])
    if name in sys.modules or name in sys.stdlib_module_names:
        name = f"{name}_"
    spec = importlib.util.spec_from_file_location(name, file)
    assert spec
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    exec(compile(source, file, "exec", dont_inherit=True), vars(module))
    return module
