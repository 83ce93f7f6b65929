"""Rows as JSON, and back as the same values.

Dumping a value and validating it again would not do: validators would run twice, and a union could pick another member.
So each value is written with the name of its class, and rebuilt without running the class's code. No name is imported.
"""

from __future__ import annotations

import base64
import dataclasses
import json
import sys
import traceback
from collections import Counter, OrderedDict, deque
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import date
from decimal import Decimal
from enum import Enum
from functools import cache, reduce
from typing import Any

from pydantic import BaseModel, TypeAdapter

from axar._output.shape import Shape, adapter_for
from axar.batch._rows import Row
from axar.documents._document import Document
from axar.errors import AxarError, StoreError
from axar.results import Span, Usage

_PLAIN = frozenset({type(None), bool, int, float, str})
_MAPPINGS, _COLLECTIONS = (dict, OrderedDict, Counter), (tuple, set, frozenset, deque)
# The modules whose classes pydantic writes and reads for us.
_SCALARS = ("builtins", "datetime", "fractions", "ipaddress", "pathlib", "pydantic.networks", "re", "uuid", "zoneinfo")
_OURS: dict[str, type] = {"axar._sources.document:Document": Document}
_json = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


class Codec:
    """Writes and reads the rows of an agent whose answer has `shape`.

    Attributes:
        declared: The classes in the answer's type, by names that do not depend on how their module was loaded.
    """

    def __init__(self, shape: Shape) -> None:
        self._shape = shape
        self.declared: dict[str, type] = {}
        if not isinstance(shape.declared, Mapping):
            for cls in dict.fromkeys(_classes(adapter_for(shape.declared).core_schema)):
                self.declared[cls.__name__ + str(len(self.declared)) * (cls.__name__ in self.declared)] = cls
        self._classes: dict[str, type] = {
            cls.__name__: cls for cls in (*_MAPPINGS, *_COLLECTIONS, bytes, Decimal, date)
        }
        self._classes |= _OURS
        self._classes |= {f".{name}": cls for name, cls in self.declared.items()}
        self._names = {cls: name for name, cls in self._classes.items()}

    def write(self, row: Row[Any], text: str | None = None) -> tuple[Row[Any], bytes]:
        """The row, failed if it cannot be stored, and its JSON. `text` is the reply that its output was read from."""
        sources = {path: span and [span.start, span.end, span.text, span.page] for path, span in row.sources.items()}
        data: dict[str, Any] = {"usage": vars(row.usage), "sources": sources, "warnings": row.warnings}
        if row.error is not None:
            return row, _json(data | {"error": self._pack_error(row.error)}).encode()
        try:
            data["output"] = self._pack(row.output)
        except Exception as reason:
            if text is None:
                error = StoreError(f"run_batch: the answer cannot be stored ({reason}). Use types that pydantic reads.")
                return self.write(dataclasses.replace(row, output=None, error=error))
            data["text"] = text
        return row, _json(data).encode()

    def read(self, index: int, written: bytes, reused: bool = False) -> Row[Any]:
        data = json.loads(written)
        output = self._shape.parse(data["text"]).value if "text" in data else self._unpack(data.get("output"))
        error = self._unpack_error(**data["error"]) if "error" in data else None
        sources = {path: span and Span(*span) for path, span in data["sources"].items()}
        return Row(index, output, error, sources, Usage(**data["usage"]), data["warnings"], reused)

    def _pack(self, value: Any) -> Any:
        cls: type = type(value)
        pack = self._pack
        if cls in _PLAIN:
            return value
        if cls is list:
            return [pack(item) for item in value]
        data: Any
        if cls is Decimal or cls is date:
            data = str(value)
        elif cls in _MAPPINGS:
            data = [[pack(key), pack(item)] for key, item in value.items()]
        elif isinstance(value, BaseModel):
            fields = {name: item if type(item) in _PLAIN else pack(item) for name, item in vars(value).items()}
            extra, private = value.__pydantic_extra__, value.__pydantic_private__
            data = [fields, list(value.__pydantic_fields_set__), pack(extra), pack(private)]
        elif isinstance(value, Enum):
            data = pack(value.value)
        elif cls in _COLLECTIONS or (isinstance(value, tuple) and hasattr(cls, "_make")):
            data = [pack(item) for item in value]
        elif dataclasses.is_dataclass(value):
            names = [*getattr(value, "__dict__", ()), *(item.name for item in dataclasses.fields(value))]
            data = {name: pack(getattr(value, name)) for name in dict.fromkeys(names) if name != "_memo"}
        elif cls is bytes:
            data = base64.b64encode(value).decode()
        else:
            data = _scalar(cls).dump_python(value, mode="json")
        return {self._name(cls): data}

    def _unpack(self, data: Any) -> Any:
        unpack = self._unpack
        if type(data) is list:
            return [unpack(item) for item in data]
        if type(data) is not dict:
            return data
        ((name, data),) = data.items()
        cls: Any = self._class(name)
        if cls is Decimal:
            return Decimal(data)
        if issubclass(cls, BaseModel):
            value, (fields, given, extra, private) = object.__new__(cls), data
            state = {"__dict__": {name: unpack(item) for name, item in fields.items()}}
            rest = {"__pydantic_extra__": unpack(extra), "__pydantic_private__": unpack(private)}
            value.__setstate__({**state, **rest, "__pydantic_fields_set__": set(given)})
            return value
        if cls in _MAPPINGS:
            return cls(dict(unpack(data)))
        if cls in _COLLECTIONS or issubclass(cls, Enum):
            return cls(unpack(data))
        if issubclass(cls, tuple):
            return tuple.__new__(cls, unpack(data))
        if dataclasses.is_dataclass(cls):
            instance: Any = object.__new__(self._class(name))
            for field, item in data.items():
                object.__setattr__(instance, field, unpack(item))
            return instance
        return base64.b64decode(data) if cls is bytes else _scalar(cls).validate_python(data)

    def _pack_error(self, error: Exception) -> dict[str, Any]:
        state: dict[str, Any] = {}
        for name, value in {**vars(error), "args": error.__reduce__()[1]}.items():
            with suppress(Exception):
                state[name] = self._pack(value)
        if error.__traceback__ and not isinstance(error, AxarError):
            trace = "".join(traceback.format_tb(error.__traceback__, limit=-5))
            state["__notes__"] = [*getattr(error, "__notes__", ()), f"It was raised here:\n{trace}"]
        base = next(cls.__name__ for cls in type(error).__mro__ if cls.__module__ == "builtins")
        return {"name": self._name(type(error)), "base": base, "message": str(error), "state": state}

    def _unpack_error(self, name: str, base: str, message: str, state: dict[str, Any]) -> Exception:
        with suppress(Exception):
            cls: Any = self._class(name)
            values = {name: self._unpack(value) for name, value in state.items()}
            error: Exception = cls.__new__(cls, *values.pop("args", [message]))
            vars(error).update(values)
            if isinstance(error, Exception) and str(error) == message:
                return error
        # Its class is unknown here, or needs more than we kept: give one with the same name, text and built-in base.
        kind = self._class(f"builtins:{base.replace('ExceptionGroup', 'Exception')}")
        like: Any = type(name.replace(":", ".").rpartition(".")[2], (kind,), {"__str__": lambda _: message})
        stand_in: Exception = like.__new__(like, message)
        return stand_in

    def _name(self, cls: type) -> str:
        if cls not in self._names:
            name = f"{cls.__module__}:{cls.__qualname__}"
            self._names[cls], self._classes[name] = name, cls
        return self._names[cls]

    def _class(self, name: str) -> type:
        module, _, path = name.partition(":")
        found: Any = self._classes.get(name) or reduce(getattr, path.split("."), sys.modules[module])
        if not isinstance(found, type):
            raise TypeError(f"{name} is no class")
        return found


@cache
def _scalar(cls: type) -> TypeAdapter[Any]:
    if cls.__module__.partition("._")[0] not in _SCALARS or cls is type:
        raise TypeError(f"it holds a {cls.__name__}")
    return TypeAdapter(cls)


def _classes(schema: Any) -> Iterator[type]:
    if isinstance(schema, dict) and isinstance(schema.get("cls"), type):
        yield schema["cls"]
    if isinstance(schema, (dict, list, tuple)):
        for item in schema.values() if isinstance(schema, dict) else schema:
            yield from _classes(item)
