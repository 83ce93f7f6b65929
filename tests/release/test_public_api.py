"""The public names and signatures are kept for good.

`public_api.txt` pins today's, so that none is added by accident. Each release has a copy in `released_api/`,
which is never changed.
"""

import dataclasses
import importlib
import inspect
import pkgutil
import re
from pathlib import Path

import pytest

import axar
from axar._settings import SettingArgs
from axar.cli import main as command
from axar.extraction import ExtractorArgs
from axar.tools._tool import ToolOptions

PINNED = Path(__file__).with_name("public_api.txt")
RELEASED = sorted(Path(__file__).with_name("released_api").glob("*.txt"))
MODULES = "backends batch compaction conversation documents errors events live messages middleware results"
MODULES += " evaluation learning serve stores streams testing tools"
# Of these, users meet instances, and only the documented members are theirs.
PARTLY = {
    "Run": "id agent name input parent usage steps state messages warn resumed counts warnings middleware"
    " conversation_id notes message_notes emit hold_stream retrying consult",
    "AgentSpec": "name input_type output_type model settings mode reasks uncited preset tools middleware",
    "Tool": "from_schema",
    "Stream": "events result",
    "AsyncStream": "events result",
}


def signature(function):
    found = inspect.signature(function)
    bare = [p.replace(annotation=p.empty) for p in found.parameters.values() if not p.name.startswith("_")]
    return re.sub(r" at 0x\w+", "", str(found.replace(parameters=bare, return_annotation=found.empty)))


def describe(name, value):
    if not inspect.isclass(value):
        yield f"{name}{signature(value)}" if inspect.isfunction(value) else name
        return
    if value.__name__ in PARTLY:
        yield name
        members = PARTLY[value.__name__].split()
    else:
        made_by_users = value.__init__.__module__.startswith("axar") if inspect.isfunction(value.__init__) else False
        bases = [base.__name__ for base in value.__bases__ if issubclass(value, Exception)]
        yield (
            name
            + (signature(value) if made_by_users or hasattr(value, "_fields") else "")
            + "".join(f": {b}" for b in bases)
        )
        own = [base for base in value.__mro__ if base.__module__.startswith("axar")]
        own = [base for base in own if base is value or not issubclass(value, axar.middleware.Middleware)]
        members = {member for base in own for member in vars(base) if not member.startswith("_")}
        if issubclass(value, axar.middleware.Middleware) and value is not axar.middleware.Middleware:
            members -= {"run", "model", "tool", "output"}
    fields = {field.name for field in dataclasses.fields(value)} if dataclasses.is_dataclass(value) else set()
    for member in sorted(members):
        if member not in fields or value.__name__ in PARTLY:
            found = None if member in fields else getattr(value, member, None)
            yield f"{name}.{member}{signature(found) if inspect.isroutine(found) else ''}"


def public_api():
    seen = set()
    for module in ["axar", *(f"axar.{name}" for name in MODULES.split())]:
        loaded = importlib.import_module(module)
        for name in loaded.__all__:
            value = getattr(loaded, name)
            yield from [f"{module}.{name}"] if id(value) in seen else describe(f"{module}.{name}", value)
            seen.add(id(value))
    for label, options in {"setting": SettingArgs, "tool option": ToolOptions, "extractor": ExtractorArgs}.items():
        yield from (f"{label} {name}" for name in options.__annotations__)
    for name, found in command.commands.items():
        yield from (f"$ axar {name} {' '.join(parameter.opts)}" for parameter in found.params)


def test_the_public_api_is_as_pinned():
    assert list(public_api()) == PINNED.read_text().splitlines()


def parts(line):
    """A line's name, its positional and its keyword-only parameters, and its bases."""
    name, parameters, bases = re.fullmatch(r"([^(:]+)(?:\((.*)\))?((?:: \w+)*)", line).groups()
    positional, _, keywords = f", {parameters or ''}".partition(", *, ")
    return name, positional.split(", ")[1:], set(keywords.split(", ")) - {""}, bases.split(": ")[1:]


@pytest.mark.parametrize("release", RELEASED, ids=lambda release: release.stem)
def test_every_released_name_still_takes_what_it_took(release):
    today = {name: rest for name, *rest in map(parts, public_api())}
    for name, positional, keywords, bases in map(parts, release.read_text().splitlines()):
        new_positional, new_keywords, _ = today[name]
        positional = [parameter for parameter in positional if parameter]
        assert new_positional[: len(positional)] == positional, name
        assert keywords <= new_keywords, name
        added = [*filter(None, new_positional[len(positional) :]), *(new_keywords - keywords)]
        assert all("=" in parameter for parameter in added), name
        for base in bases:
            assert base in [cls.__name__ for cls in pkgutil.resolve_name(name).__mro__], name


def test_the_facade_is_small_and_whole():
    assert len(axar.__all__) <= 30
    assert set(axar.__all__) < set(dir(axar))
    with pytest.raises(AttributeError, match="no attribute 'Agnet'"):
        _ = axar.Agnet


if __name__ == "__main__":
    PINNED.write_text("".join(f"{line}\n" for line in public_api()))
