"""A declared type or JSON Schema, and the reading of a model's text as one of its values."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from pydantic import ValidationError

from axar._output import lenient
from axar._output.fit import Fit, path_text
from axar._output.guide import KINDS, Guide
from axar._output.pydantic_schemas import marked_schema
from axar._output.scan import Found, Scan
from axar._output.schema import WRAPPER, Schema, is_object, nodes, normalised, tidied, without
from axar._output.validators import adapter_for, explain, schema_checker
from axar.errors import DefinitionError, Retry

__all__ = ["Parsed", "Shape", "adapter_for", "explain"]

MAX_CHARACTERS = 10_000_000

_KEYS = re.compile(r"""[{,]\s*+["']?([^"':,{}]{1,80}+)["']?\s*+:""")
_NO_ANSWER = {"error", "errors", "example", "examples", "draft", "required", "enum"}
_ENVELOPES = {WRAPPER, "result", "results", "data", "output", "answer", "response", "json"}
_KEYWORDS = {"$schema", "$defs", "type", "title", "description", "properties", "required", "additionalProperties"}
_ECHO = "That is the schema. Send a value that fits it."
_TWO = "The reply has more than one answer. Send exactly one JSON value."


class Parsed(NamedTuple):
    value: Any
    repairs: tuple[str, ...] = ()


class Shape:
    """What a model's text must be read as: anything that pydantic validates, or a JSON Schema dict.

    A subclass may override `from_type` and `from_schema`, which give the schema, and `validated`.

    Attributes:
        object_schema: `schema` with an object at its root, for an `OutputFormat` or a tool's parameters.
        wrapped: Whether `object_schema` holds the value under the key `value`.
    """

    def __init__(self, declared: Any, where: str) -> None:
        """Raise `DefinitionError`, starting with `where`, if a model cannot be asked for `declared`."""
        self.declared, self.where = declared, where
        self.is_text = declared is str
        self.typed = not isinstance(declared, Mapping)
        marked = self.from_type() if self.typed else self.from_schema()
        self.schema = tidied(marked) if self.typed else marked
        self.guide = Guide.of(marked)
        name = getattr(declared, "__name__", None) if isinstance(declared, type) else marked.get("title")
        self.name = re.sub(r"[^A-Za-z0-9_-]+", "_", name or "").strip("_")[:64] or "Output"
        self.wrapped = not is_object(self.schema)
        self.object_schema: Schema = {"type": "object", **self.schema}
        if self.wrapped:
            fields = {WRAPPER: without(self.schema, "$defs")}
            self.object_schema = {"type": "object", "properties": fields, "required": [WRAPPER]}
            if "$defs" in self.schema:
                self.object_schema["$defs"] = self.schema["$defs"]
        self.keys = {key for node in nodes(self.object_schema) for key in node.get("properties", ())}

    def __reduce__(self) -> tuple[Any, ...]:
        return Shape, (self.declared, self.where)

    def from_type(self) -> Schema:
        try:
            self.adapter = adapter_for(self.declared)
            return normalised(marked_schema(self.adapter))
        except Exception as error:
            reason = str(error).partition("\n")[0].rstrip(".")
            raise DefinitionError(
                f"{self.where}: a model cannot be asked for {self.declared!r} ({reason}). "
                "Use types that pydantic can read from JSON."
            ) from error

    def from_schema(self) -> Schema:
        try:
            schema = json.loads(json.dumps(dict(self.declared)))
            self.check = schema_checker(schema)
            for node in nodes(schema):
                if not node.get("$dynamicRef", "#").startswith("#"):
                    raise LookupError(node["$dynamicRef"])
            return normalised(schema)
        except LookupError as error:
            raise DefinitionError(
                f"{self.where}: the $ref {error} points to nothing in this schema, and no other is ever fetched. "
                "Put its target in $defs and refer to it as '#/$defs/Name'."
            ) from None
        except (TypeError, ValueError) as error:
            raise DefinitionError(f"{self.where}: the JSON Schema is invalid ({error}). Correct it.") from None

    def parse(self, text: str) -> Parsed:
        """The value in `text`, written to `schema` or to `object_schema`. Raise `Retry` with what is wrong."""
        if self.is_text:
            return Parsed(text)
        if len(text) > MAX_CHARACTERS:
            raise Retry(f"The reply is longer than {MAX_CHARACTERS:,} characters.")
        return self._parse(text)

    def _parse(self, text: str) -> Parsed:
        try:
            data = lenient.strict(text)
        except RecursionError:
            raise Retry(lenient.TOO_DEEP) from None
        except (ValueError, ArithmeticError):
            return self._search(text)
        return self._read(data, text)

    def validate(self, data: Any) -> Any:
        """The value of plain JSON data, as `parse` would give it. Raise `Retry` with what is wrong."""
        return data if self.is_text else self._parse(self._text(data)).value

    def dump(self, value: Any) -> str:
        """The text that `parse` reads back as `value`."""
        if self.is_text:
            return str(value)
        if self.typed:
            plain = self.adapter.dump_python(value, mode="json", by_alias=False, round_trip=True, warnings=False)
            value = _aliased(plain, self.guide)
        return self._text(value)

    def _text(self, data: Any) -> str:
        data = {WRAPPER: data} if self._is_wrapper(data) and "object" in self.guide.kinds else data
        return json.dumps(data, ensure_ascii=False, separators=(",", ":"), default=str)

    def _is_wrapper(self, data: Any) -> bool:
        return self.wrapped and isinstance(data, dict) and len(data) == 1 and WRAPPER in data

    def _search(self, text: str) -> Parsed:
        """The one answer in a text that is not JSON."""
        scan = Scan(text, lists="array" in self.guide.kinds)
        found = self._scalar(scan.whole()) or scan.found
        if any(item.apart and not item.slight for item in found):
            found = [item for item in found if not item.slight]
        answers: list[tuple[Found, Parsed]] = []
        rivals: list[str] = []
        problem = "The reply has no JSON value. Send one."
        for item in found:
            if answers and not item.problem and lenient.same(item.data, answers[0][0].data):
                answers.append((item, answers[0][1]))
                continue
            try:
                if item.problem:
                    raise Retry(item.problem)
                answers.append((item, self._read(item.data)))
            except Retry as error:
                problem = str(error)
                if problem != _ECHO and self._resembles(item):
                    rivals.append(problem)
        if all(item.slight for item, _ in answers):
            raise Retry(rivals[-1] if rivals else problem)
        first, answer = answers[0]
        if rivals or any(
            other is not answer and self.dump(other.value) != self.dump(answer.value) for _, other in answers
        ):
            raise Retry(_TWO)
        repairs = [*scan.repairs(first.source, len(answers)), *first.repairs, *answer.repairs]
        return Parsed(answer.value, tuple(dict.fromkeys(repairs)) or ("read text that is not strict JSON",))

    def _scalar(self, text: str) -> list[Found]:
        """`text` as a value, if all of it is a string, a number or a word."""
        if not text or text[0] in "{[":
            return []
        reader = lenient.Reader(text)
        with suppress(lenient.Unreadable):
            data = reader.value()
            if reader.at == len(text) and not (
                data is None and text.casefold() in map(str.casefold, self.guide.choices)
            ):
                return [Found(text, data, tuple(reader.repairs))]
        if "string" in self.guide.kinds and not self.guide.free_text and not re.search(r'[{\["`\n]', text):
            return [Found(text, text, ("quoted a bare value",))]
        return []

    def _resembles(self, item: Found) -> bool:
        """Whether something invalid looks like an attempt at the answer, and not like a part of the prose."""
        if not self.keys.isdisjoint(_KEYS.findall(item.source)):
            return True
        if item.source.startswith("{"):
            return self.guide.open and item.data != {}
        if "array" not in self.guide.kinds or item.slight:
            return False
        kinds = {KINDS[type(entry)] for entry in item.data} if isinstance(item.data, list) else None
        items = self.guide.item(0)
        numeric = {"integer", "number"} if items.decimal or items.kinds & {"integer", "number"} else set()
        return kinds is None or not kinds.isdisjoint(items.kinds | numeric)

    def _read(self, data: Any, text: str | None = None, *, peel: bool = True) -> Parsed:
        """The value of parsed data: as it stands if that is valid, or else repaired. `text` is its strict JSON."""
        if self._is_echo(data):
            raise Retry(_ECHO)
        readings = [(data, text)]
        if self._is_wrapper(data):
            readings = [(data[WRAPPER], None), *(readings if "object" in self.guide.kinds else ())]
        problems = []
        for repair in (False, True):
            for reading, source in readings:
                try:
                    fit = Fit(reading, self.guide, repair=repair, typed=self.typed)
                    if fit.repairs or not repair:
                        return Parsed(self.validated(fit, source), tuple(fit.repairs))
                except Retry as error:
                    if reading is readings[0][0]:
                        problems.append(str(error))
        data = readings[0][0]
        if isinstance(data, str) and re.match(r"""\s*(?:[{"]|```)""", data) and not self.guide.free_text:
            value, repairs = self.parse(data)
            return Parsed(value, ("decoded the value from a string", *repairs))
        if peel and (key := self._needless_key(data)) is not None:
            try:
                value, repairs = self._read(data[key], peel=False)
                return Parsed(value, (f"removed the wrapper key {key[:40]!r}", *repairs))
            except Retry:
                if isinstance(data[key], (dict, list)) and KINDS[type(data[key])] in self.guide.kinds:
                    raise
        raise Retry(problems[-1])

    def _needless_key(self, data: Any) -> str | None:
        if not isinstance(data, dict) or len(data) != 1:
            return None
        key: str = next(iter(data))
        if key in self.guide.fields:  # It is a wrapper only around an object that the field could not hold.
            misfit = isinstance(data[key], dict) and key in data[key] and "object" not in self.guide.child(key).kinds
            return key if misfit else None
        if key.casefold() in _NO_ANSWER:
            return None
        doubtful = (
            (self.guide.open and not self.guide.fields)  # In a mapping, any key may be data.
            or (self.guide.free_text and isinstance(data[key], str))  # Any remark fits a string.
            or data[key] is None
            or (key in self.keys and not data[key])
        )
        return None if doubtful and key.casefold() not in _ENVELOPES else key

    def _is_echo(self, data: Any) -> bool:
        if not isinstance(data, dict):
            return False
        fields, declared = data.get("properties"), self.object_schema.get("properties", {}).keys()
        if not (fields and isinstance(fields, dict)):
            if data.get("type") != "object" or not data.keys() <= _KEYWORDS:
                return False
            telling = data.keys() - self.guide.fields or data.get("title") == self.name
            return bool(self.guide.fields and telling) or without(data, "properties") == self.object_schema
        named = fields.keys() == declared if "properties" in declared else not declared.isdisjoint(fields)
        schemas = (f for f in fields.values() if isinstance(f, dict))
        return named and any(isinstance(f.get("type"), (str, list)) or f.keys() & {"$ref", "anyOf"} for f in schemas)

    def validated(self, fit: Fit, text: str | None) -> Any:
        if not self.typed:
            self.check(fit.data)
            return fit.data
        if text is None or fit.changed:
            text = json.dumps(fit.data, default=str)
        try:
            value = (
                self.adapter.validate_python(fit.data, strict=False) if fit.exact else self.adapter.validate_json(text)
            )
        except ValidationError as error:
            raise Retry(explain(error)) from None
        if fit.strays:
            # Only pydantic knows whether an alias or a validator made use of such a key.
            try:
                self.adapter.validate_json(text, extra="forbid")
            except ValidationError as error:
                for problem in error.errors():
                    if problem["loc"] and (path := fit.strays.get(str(problem["loc"][-1]))):
                        raise Retry(f"{path_text(path)}: There is no such field. Use the declared names") from None
        return value


def _aliased(data: Any, guide: Guide) -> Any:
    """Data keyed by field names, with the keys that validation wants. Serialisation aliases may be others."""
    if isinstance(data, list):
        return [_aliased(item, guide.item(index)) for index, item in enumerate(data)]
    if not isinstance(data, dict):
        return data
    guide = guide.narrowed(data)
    return {guide.aliases.get(name, name): _aliased(item, guide.child(name)) for name, item in data.items()}
