"""Names that a package imports only when they are first used, so that a script pays only for its own features."""

import gc
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType
from typing import Any


def lazy_names(package: str, homes: Mapping[str, str]) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """The `__getattr__` and `__dir__` of `package`. `homes` gives the module that defines each name."""
    namespace = vars(sys.modules[package])

    def load(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        with collector_paused():
            home = import_module(homes[name])
        is_submodule = home.__name__ == f"{package}.{name}"
        return namespace.setdefault(name, home if is_submodule else getattr(home, name))

    def names() -> list[str]:
        return sorted({*namespace, *homes})

    return load, names


@contextmanager
def collector_paused() -> Iterator[None]:
    """For large imports, which make no garbage and spend up to a fifth of their time looking for some."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


def keep_old_module(name: str, homes: Mapping[str, str]) -> None:
    """Let pickles that name a module which has since moved still find their classes."""
    package, _, _ = name.rpartition(".")
    for each in (package, name):
        sys.modules.setdefault(each, ModuleType(each))
    vars(sys.modules[package])["__path__"] = []
    vars(sys.modules[name])["__getattr__"], _ = lazy_names(name, homes)
