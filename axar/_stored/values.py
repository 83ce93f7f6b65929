"""A row's output or error as JSON, and back as the same value.

Dumping a value and validating it again would not do: validators would run twice, and a union could pick another member.
So each value is written with the name of its class, and rebuilt without running the class's code. A name in a file
never causes an import, except for axar's own classes.
"""

from __future__ import annotations

import base64
import dataclasses
import sys
import traceback
from collections import Counter, OrderedDict, deque
from collections.abc import Mapping
from contextlib import suppress
from datetime import date
from decimal import Decimal
from enum import Enum
from functools import cache, reduce
from pkgutil import resolve_name
from typing import Any

from pydantic import BaseModel, TypeAdapter

from axar._output.pydantic_schemas import classes_in
from axar.documents._document import Document
from axar.errors import AxarError
from axar.results import Span, Usage

_PLAIN = frozenset({type(None), bool, int, float, str})
_MAPPINGS = (dict, OrderedDict, Counter)
_COLLECTIONS = (tuple, set, frozenset, deque)
# The modules whose classes pydantic writes and reads for us.
_SCALARS = ("builtins", "datetime", "fractions", "ipaddress", "pathlib", "pydantic.networks", "re", "uuid", "zoneinfo")
# Public classes that are defined in private modules: the name that each is stored under, and where users import it.
_OUR_CLASSES = {
    "axar._attachment:Attachment": "axar:Attachment",
    "axar._sources.document:Document": "axar:Document",
    "axar.compaction._budget:Summary": "axar.compaction:Summary",
    "axar._request:ModelInfo": "axar.backends:ModelInfo",
    "axar._request:Reply": "axar.backends:Reply",
    "axar.tools._tool:ToolResult": "axar.tools:ToolResult",
}


def declared_classes(output_type: Any) -> dict[str, type]:
    """The classes in an answer's type, by names that do not depend on how their module was loaded."""
    found: dict[str, type] = {}
    if not isinstance(output_type, Mapping):
        for cls in classes_in(output_type):
            name = f"{cls.__name__}{len(found)}" if cls.__name__ in found else cls.__name__
            found[name] = cls
    return found


class Values:
    """Packs and unpacks the outputs of an agent whose answer is of `output_type`, and its errors."""

    def __init__(self, output_type: Any) -> None:
        standard = (*_MAPPINGS, *_COLLECTIONS, bytes, Decimal, date)
        self._classes: dict[str, type] = {cls.__name__: cls for cls in standard}
        self._classes |= {f".{name}": cls for name, cls in declared_classes(output_type).items()}
        self._names = {cls: name for name, cls in self._classes.items()}

    def pack(self, value: Any) -> Any:
        """`value` as JSON data. It raises if the value holds an object that cannot be rebuilt."""
        cls = type(value)
        if cls in _PLAIN:
            return value
        if cls is list:
            return [self.pack(item) for item in value]
        content = self._content_of(value)
        return {self._name(cls): content}

    def _content_of(self, value: Any) -> Any:
        cls: type = type(value)
        pack = self.pack
        if cls is Decimal or cls is date:
            return str(value)
        if cls in _MAPPINGS:
            return [[pack(key), pack(item)] for key, item in value.items()]
        if isinstance(value, BaseModel):
            # Most fields are plain, and saving the call for those speeds a batch up.
            fields = {name: item if type(item) in _PLAIN else pack(item) for name, item in vars(value).items()}
            return [fields, list(value.model_fields_set), pack(value.model_extra), pack(value.__pydantic_private__)]
        if isinstance(value, Enum):
            return pack(value.value)
        if cls in _COLLECTIONS or (isinstance(value, tuple) and hasattr(cls, "_make")):
            return [pack(item) for item in value]
        if dataclasses.is_dataclass(value):
            names = [*getattr(value, "__dict__", ()), *(field.name for field in dataclasses.fields(value))]
            return {name: pack(getattr(value, name)) for name in dict.fromkeys(names) if _is_kept(value, name)}
        if cls is bytes:
            return base64.b64encode(value).decode()
        return _scalar_adapter(cls).dump_python(value, mode="json")

    def unpack(self, data: Any) -> Any:
        unpack = self.unpack
        if type(data) is list:
            return [unpack(item) for item in data]
        if type(data) is not dict:
            return data
        ((name, content),) = data.items()
        cls: Any = self._class(name)
        if cls is Decimal:
            return Decimal(content)
        if issubclass(cls, BaseModel):
            return self._model(cls, *content)
        if cls in _MAPPINGS:
            return cls(dict(unpack(content)))
        if cls in _COLLECTIONS or issubclass(cls, Enum):
            return cls(unpack(content))
        if issubclass(cls, tuple):
            return tuple.__new__(cls, unpack(content))
        if cls is bytes:
            return base64.b64decode(content)
        if dataclasses.is_dataclass(cls):
            return self._dataclass(cls, content)
        return _scalar_adapter(cls).validate_python(content)

    def _model(self, cls: Any, fields: dict[str, Any], given: list[str], extra: Any, private: Any) -> Any:
        model = object.__new__(cls)
        state = {
            "__dict__": {name: self.unpack(item) for name, item in fields.items()},
            "__pydantic_extra__": self.unpack(extra),
            "__pydantic_private__": self.unpack(private),
            "__pydantic_fields_set__": set(given),
        }
        model.__setstate__(state)
        return model

    def _dataclass(self, cls: Any, fields: dict[str, Any]) -> Any:
        instance = object.__new__(cls)
        for name, item in fields.items():
            object.__setattr__(instance, name, self.unpack(item))
        return instance

    def pack_error(self, error: Exception) -> dict[str, Any]:
        state: dict[str, Any] = {}
        for name, value in {**vars(error), "args": error.__reduce__()[1]}.items():
            with suppress(Exception):
                state[name] = self.pack(value)
        if error.__traceback__ and not isinstance(error, AxarError):
            trace = "".join(traceback.format_tb(error.__traceback__, limit=-5))
            state["__notes__"] = [*getattr(error, "__notes__", ()), f"It was raised here:\n{trace}"]
        base = next(cls.__name__ for cls in type(error).__mro__ if cls.__module__ == "builtins")
        return {"name": self._name(type(error)), "base": base, "message": str(error), "state": state}

    def unpack_error(self, name: str, base: str, message: str, state: dict[str, Any]) -> Exception:
        with suppress(Exception):
            cls: Any = self._class(name)
            values = {name: self.unpack(value) for name, value in state.items()}
            error: Exception = cls.__new__(cls, *values.pop("args", [message]))
            vars(error).update(values)
            if isinstance(error, Exception) and str(error) == message:
                return error
        # Its class is unknown here, or needs more than we kept: give one with the same name, text and built-in base.
        built_in = self._class(f"builtins:{base.replace('ExceptionGroup', 'Exception')}")
        short_name = name.replace(":", ".").rpartition(".")[2]
        look_alike: Any = type(short_name, (built_in,), {"__str__": lambda _: message})
        stand_in: Exception = look_alike.__new__(look_alike, message)
        return stand_in

    def _name(self, cls: type) -> str:
        if cls not in self._names:
            name = _our_name(cls) or f"{cls.__module__}:{cls.__qualname__}"
            self._names[cls] = name
            self._classes[name] = cls
        return self._names[cls]

    def _class(self, name: str) -> type:
        if name in self._classes:
            return self._classes[name]
        if name in _OUR_CLASSES:
            found = resolve_name(_OUR_CLASSES[name])
        else:
            module, _, path = name.partition(":")
            found = reduce(getattr, path.split("."), sys.modules[module])
        if not isinstance(found, type):
            raise TypeError(f"{name} is not a class")
        return found


def _is_kept(value: Any, attribute: str) -> bool:
    if isinstance(value, Span) and attribute == "boxes":
        return bool(value.boxes)
    if isinstance(value, Usage) and attribute == "cache_write_tokens":
        return bool(value.cache_write_tokens)
    # A document's geometry holds its whole file.
    return attribute != "_memo" and not (isinstance(value, Document) and attribute == "_geometry")


def _our_name(cls: type) -> str | None:
    for name, public in _OUR_CLASSES.items():
        if public.endswith(f":{cls.__name__}") and resolve_name(public) is cls:
            return name
    return None


@cache
def _scalar_adapter(cls: type) -> TypeAdapter[Any]:
    if cls.__module__.partition("._")[0] not in _SCALARS or cls is type:
        raise TypeError(f"it holds a {cls.__name__}")
    return TypeAdapter(cls)
