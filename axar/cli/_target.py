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
        raise InputError(f"{target}: does not name a class. Write file.py:Name or module:Name.")
    try:
        module = _from_file(Path(where)) if where.endswith(".py") else _from_name(where)
    except SystemExit as error:
        raise InputError(f"{describe(error)}. Put what exits under `if __name__ == '__main__':`.") from None
    try:
        found = attrgetter(name)(module)
    except AttributeError:
        defined = [key for key, value in vars(module).items() if _could_be_target(value, module)]
        raise InputError(f"{where}: has no {name}. It defines: {', '.join(defined) or 'no class'}.") from None
    file = getattr(module, "__file__", None)
    return found, Path(file) if file else None


def load_agent(target: str) -> Any:
    found, _ = load(target)
    return as_instance(found, target)


def is_agent(found: Any) -> bool:
    return isinstance(found, Agent) or (isinstance(found, type) and issubclass(found, Agent))


def as_instance(found: Any, target: str) -> Any:
    """The agent that a target is, or that its class gives."""
    if not is_agent(found):
        raise InputError(f"{target}: is not an Agent. Name a subclass of axar.Agent, or an instance of one.")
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
    cloudpickle = require("ray.cloudpickle", extra="ray")
    for module in list(sys.modules.values()):
        file = inspect.getattr_static(module, "__file__", None)
        if isinstance(file, str) and is_users(file) and Path(file).is_relative_to(folder):
            cloudpickle.register_pickle_by_value(module)


def _could_be_target(value: Any, module: ModuleType) -> bool:
    return isinstance(value, Agent) or (isinstance(value, type) and value.__module__ == module.__name__)


def _add_to_path(folder: Path) -> None:
    # The folder may hold a file such as email.py. It goes after the standard library, so as not to replace that module.
    installed = sysconfig.get_path("purelib")
    position = sys.path.index(installed) if installed in sys.path else 0
    sys.path.insert(position, str(folder))


def _from_name(name: str) -> ModuleType:
    _add_to_path(Path.cwd())
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):
            raise  # The module is there, and one of its own imports is missing.
        raise InputError(f"{name}: there is no such module. For a file, write its path with .py.") from None


def _from_file(file: Path) -> ModuleType:
    source = file.read_bytes()
    file = file.resolve()
    packages = list(takewhile(lambda folder: (folder / "__init__.py").exists(), file.parents))
    _add_to_path(file.parent)
    if packages:
        _add_to_path(packages[-1].parent)
    # Under its importable name, so that pickling works and a sibling that imports it gets the same classes.
    parents = [folder.name for folder in reversed(packages)]
    name = ".".join([*parents, file.stem.replace(".", "_")])
    if name in sys.modules or name in sys.stdlib_module_names:
        name = f"{name}_"
    spec = importlib.util.spec_from_file_location(name, file)
    assert spec
    module = importlib.util.module_from_spec(spec)
    sys.modules[name] = module
    exec(compile(source, file, "exec", dont_inherit=True), vars(module))
    return module
