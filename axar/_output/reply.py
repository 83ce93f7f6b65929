"""Finding the one answer in a model's text.

The text of each `Retry` goes to the model, and so into the keys of caches. Do not reword it.
"""

from __future__ import annotations

import re
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

from axar._output import lenient
from axar._output.expected import KINDS
from axar._output.prepare import Prepared
from axar._output.scan import Found, Scan
from axar._output.schema import WRAPPER, without
from axar.errors import Retry

if TYPE_CHECKING:
    from axar._output.shape import Shape

_KEYS = re.compile(r"""[{,]\s*+["']?([^"':,{}]{1,80}+)["']?\s*+:""")
_ENCODED = re.compile(r"""\s*(?:[{"]|```)""")
_NOT_BARE = re.compile(r'[{\["`\n]')
_STARTS_AS_JSON = re.compile(r"""(?:```|~~~)(?i:json)|(?:(?:```|~~~)\s*+)?(?:\{|\[\s*+[{\["'\]])|null\Z""")
_OBJECT_START = re.compile(r"""\{\s*+["']""")
_LIST_START = re.compile(r"""\[\s*+(?:[{\["']|[-\d.]++\s*+(?:,|\Z))""")
_REASONING_START = re.compile(rf"\s*+(?:{lenient.THINK_START.pattern})")

# A lone key with one of these names holds something other than the answer.
_NOT_ANSWERS = {"error", "errors", "example", "examples", "draft", "required", "enum"}
# A lone key with one of these names is a wrapper, even where it could be data.
_ENVELOPES = {WRAPPER, "result", "results", "data", "output", "answer", "response", "json"}
_KEYWORDS = {"$schema", "$defs", "type", "title", "description", "properties", "required", "additionalProperties"}

_ECHO = "That is the schema. Send a value that fits it."
_TWO_ANSWERS = "The reply has more than one answer. Send exactly one JSON value."


class Parsed(NamedTuple):
    """A value, with a line for each repair that it took and for each thing that it leaves out of the reply."""

    value: Any
    repairs: tuple[str, ...] = ()


class ReplyReader:
    """Reads replies as values of one shape, or as plain data if it `validates` nothing."""

    def __init__(self, shape: Shape, *, validates: bool = True) -> None:
        self._shape = shape
        self._validates = validates
        self._expected = shape.expected

    def read(self, text: str) -> Parsed:
        """The value in `text`. Raise `Retry` with what is wrong."""
        try:
            return self.read_json(text)
        except Retry:
            if answer := self.plain_text(text):
                return answer
            raise

    def read_json(self, text: str) -> Parsed:
        """The JSON value in `text`, strict or not."""
        try:
            data = lenient.strict(text)
        except RecursionError:
            raise Retry(lenient.TOO_DEEP) from None
        except (ValueError, ArithmeticError):
            return self._search(text)
        return self._read_data(data, text)

    def plain_text(self, text: str) -> Parsed | None:
        """`text` as the `str` of a union such as `str | Order`, unless it is an attempt at another member."""
        if not self._shape.takes_plain_text:
            return None
        repairs: tuple[str, ...] = ()
        if end := lenient.THINK_END.search(text):
            text = text[end.end() :].lstrip()
            repairs = ("removed reasoning",)
        if not text.strip() or _REASONING_START.match(text) or self._attempts_json(text.strip()):
            return None
        try:
            return Parsed(self._read_data({WRAPPER: text}).value, repairs)
        except Retry:
            return None

    def _attempts_json(self, text: str) -> bool:
        if _STARTS_AS_JSON.match(text):
            return True
        if "{" in text and not self._shape.keys.isdisjoint(_KEYS.findall(text, text.index("{"))):
            return True
        if self._expected.open and _OBJECT_START.search(text):
            return True
        if "array" in self._expected.kinds and _LIST_START.search(text):
            return True
        # A bare number that is out of bounds for `str | PositiveInt` was not meant as text.
        return self._expected.numbers and bool(lenient.NUMBER.fullmatch(text))

    def _search(self, text: str) -> Parsed:
        """The one answer in a text that is not JSON."""
        scan = Scan(text, lists="array" in self._expected.kinds)
        candidates = self._scalar(scan.whole()) or scan.found
        if any(found.starts_line and not found.incidental for found in candidates):
            candidates = [found for found in candidates if not found.incidental]

        answers: list[tuple[Found, Parsed]] = []
        failed_attempts: list[Retry] = []
        problem = Retry("The reply has no JSON value. Send one.")
        for found in candidates:
            if answers and not found.problem and lenient.same(found.data, answers[0][0].data):
                answers.append((found, answers[0][1]))
                continue
            try:
                if found.problem:
                    raise Retry(found.problem)
                answers.append((found, self._read_data(found.data)))
            except Retry as error:
                problem = error
                if str(problem) != _ECHO and self._resembles_answer(found):
                    failed_attempts.append(problem)

        if all(found.incidental for found, _ in answers):
            raise failed_attempts[-1] if failed_attempts else problem
        first, answer = answers[0]
        if failed_attempts or any(self._differ(answer, other) for _, other in answers):
            raise Retry(_TWO_ANSWERS)
        repairs = [*scan.repairs(first.source, len(answers)), *first.repairs]
        for _, parsed in answers:
            repairs += parsed.repairs
        return Parsed(answer.value, tuple(dict.fromkeys(repairs)) or ("read text that is not strict JSON",))

    def _differ(self, one: Parsed, other: Parsed) -> bool:
        write = self._shape.dump if self._validates else self._shape.write_data
        return one is not other and write(one.value) != write(other.value)

    def _scalar(self, text: str) -> list[Found]:
        """`text` as a value, if all of it is a string, a number or a word."""
        if not text or text[0] in "{[":
            return []
        expected = self._expected
        reader = lenient.Reader(text)
        with suppress(lenient.Unreadable):
            data = reader.value()
            # A bare None may be the choice "none" of an enum.
            is_choice = data is None and text.casefold() in map(str.casefold, expected.choices)
            if reader.at == len(text) and not is_choice:
                return [Found(text, data, tuple(reader.repairs))]
        if "string" in expected.kinds and not expected.free_text and not _NOT_BARE.search(text):
            return [Found(text, text, ("quoted a bare value",))]
        return []

    def _resembles_answer(self, found: Found) -> bool:
        """Whether something invalid looks like an attempt at the answer, and not like a part of the prose."""
        if not self._shape.keys.isdisjoint(_KEYS.findall(found.source)):
            return True
        if found.source.startswith("{"):
            return self._expected.open and found.data != {}
        if "array" not in self._expected.kinds or found.incidental:
            return False
        if not isinstance(found.data, list):
            return True
        item = self._expected.item(0)
        wanted = set(item.kinds)
        if item.numbers:
            wanted |= {"integer", "number"}
        return any(KINDS[type(entry)] in wanted for entry in found.data)

    def _read_data(self, data: Any, text: str | None = None, *, unwrap: bool = True) -> Parsed:
        """The value of parsed data: as it stands if that is valid, or else repaired. `text` is its strict JSON."""
        if self._is_echo(data):
            raise Retry(_ECHO)
        readings = [(data, text)]
        if self._shape.is_wrapper(data):
            # If an object is allowed, `value` may also be one of its own keys.
            as_object = readings if "object" in self._expected.kinds else []
            data = data[WRAPPER]
            readings = [(data, None), *as_object]
        if not self._validates:
            return Parsed(data)

        problem: Retry | None = None
        for repair in (False, True):
            for reading, source in readings:
                try:
                    prepared = Prepared(reading, self._expected, repair=repair, typed=self._shape.typed)
                    if prepared.repairs or not repair:
                        value = self._shape.validated(prepared, source)
                        return Parsed(value, (*prepared.repairs, *prepared.losses))
                except Retry as error:
                    if reading is data:
                        problem = error

        if isinstance(data, str) and _ENCODED.match(data) and not self._expected.free_text:
            value, repairs = self.read_json(data)
            return Parsed(value, ("decoded the value from a string", *repairs))
        if unwrap and (key := self._needless_key(data)) is not None:
            inner = data[key]
            try:
                value, repairs = self._read_data(inner, unwrap=False)
                return Parsed(value, (f"removed the wrapper key {key[:40]!r}", *repairs))
            except Retry:
                # If the wrapper holds the right kind of value, what is wrong with that is the more useful to know.
                if isinstance(inner, (dict, list)) and KINDS[type(inner)] in self._expected.kinds:
                    raise
        assert problem  # `data` itself was validated, and failed.
        raise problem

    def _needless_key(self, data: Any) -> str | None:
        """The only key of `data`, if it may be a wrapper around the answer."""
        if not isinstance(data, dict) or len(data) != 1:
            return None
        expected = self._expected
        key: str = next(iter(data))
        inner = data[key]
        if key in expected.fields:
            # A declared key is a wrapper only around an object that its field could not hold.
            repeats_key = isinstance(inner, dict) and key in inner
            return key if repeats_key and "object" not in expected.child(key).kinds else None
        if key.casefold() in _NOT_ANSWERS:
            return None
        if key.casefold() in _ENVELOPES:
            return key
        may_be_data = (
            (expected.open and not expected.fields)  # In a mapping, any key may be data.
            or (expected.free_text and isinstance(inner, str))  # Any remark fits a string.
            or inner is None
            or (key in self._shape.keys and not inner)
        )
        return None if may_be_data else key

    def _is_echo(self, data: Any) -> bool:
        """Whether `data` is the schema that the model was given."""
        if not isinstance(data, dict):
            return False
        fields = data.get("properties")
        if not (fields and isinstance(fields, dict)):
            return data.get("type") == "object" and self._is_echo_without_fields(data)
        declared = self._shape.object_schema.get("properties", {}).keys()
        # If the type has a field called `properties`, it takes more to tell its value from a schema.
        has_our_names = fields.keys() == declared if "properties" in declared else not declared.isdisjoint(fields)
        return has_our_names and any(map(_looks_like_schema, fields.values()))

    def _is_echo_without_fields(self, data: dict[str, Any]) -> bool:
        if not data.keys() <= _KEYWORDS:
            return False
        fields = self._expected.fields
        if fields and (data.keys() - fields or data.get("title") == self._shape.name):
            return True
        return without(data, "properties") == self._shape.object_schema


def _looks_like_schema(data: Any) -> bool:
    if not isinstance(data, dict):
        return False
    return isinstance(data.get("type"), (str, list)) or "$ref" in data or "anyOf" in data
