"""Patterns in a JSON Schema may be JavaScript's or Python's."""

import pytest

from axar._output.patterns import is_readable
from axar._output.shape import Shape
from axar.backends._wire import portable
from axar.errors import DefinitionError, Retry

ONLY_JAVASCRIPT = [
    (r"^\p{L}+$", "Größe", "a1"),
    (r"^\P{N}\p{Script=Greek}$", "aβ", "ab"),
    (r"^(?<year>\d{4})-\k<year>$", "2026-2026", "2026-2027"),
    (r"(?<=^a+)b", "aab", "cab"),
    (r"^\u{1F600}$", "😀", "u"),
    (r"^\uD83D\uDE00$", "😀", "x"),
    (r"^\cJ$", "\n", "J"),
    (r"^[^]$", "\n", "ab"),
    (r"^[^]*x[ab]$", "\nxa", "xc"),
    (r"^[\w-.]+$", "a-b.c", "a b"),
    (r"^[\p{L}--[a-z]]$", "A", "a"),
]
ONLY_PYTHON = [
    (r"^(?P<word>\w+) (?P=word)\Z", "é é", "a b"),
    (r"(?i)^abc$", "ABC", "abd"),
    (r"^\w$", "é", "-"),
    (r"^[^]]+$", "abc", "a]"),
]


@pytest.mark.parametrize(("pattern", "good", "bad"), ONLY_JAVASCRIPT + ONLY_PYTHON)
def test_a_pattern_for_a_value(pattern, good, bad):
    shape = Shape({"type": "object", "properties": {"a": {"type": "string", "pattern": pattern}}}, "Out")
    assert shape.validate({"a": good}) == {"a": good}
    with pytest.raises(Retry) as caught:
        shape.validate({"a": bad})
    assert str(caught.value) == f"a: {bad!r} does not match {pattern!r}"


@pytest.mark.parametrize(("pattern", "good", "bad"), ONLY_JAVASCRIPT)
@pytest.mark.parametrize("closed_by", ["additionalProperties", "unevaluatedProperties"])
def test_a_pattern_for_keys(pattern, good, bad, closed_by):
    shape = Shape({"type": "object", "patternProperties": {pattern: {"type": "integer"}}, closed_by: False}, "Out")
    shape.check({good: 1})
    with pytest.raises(Retry, match="is not of type 'integer'"):
        shape.check({good: "one"})
    with pytest.raises(Retry) as caught:
        shape.check({good: 1, bad: 1})
    assert repr(bad) in str(caught.value)
    assert closed_by == "unevaluatedProperties" or repr(pattern) in str(caught.value)


def test_two_patterns_that_find_the_same_key_both_apply():
    shape = Shape({"type": "object", "patternProperties": {r"\p{L}": {"minimum": 1}, r"\p{Ll}": {"maximum": 2}}}, "Out")
    shape.check({"a": 1})
    for wrong in (0, 3):
        with pytest.raises(Retry):
            shape.check({"a": wrong})


def test_a_pattern_holds_through_a_reference_to_the_root():
    properties = {"name": {"pattern": r"^\p{Lu}"}, "child": {"$ref": "#"}}
    shape = Shape({"$schema": "http://json-schema.org/draft-07/schema#", "properties": properties}, "Out")
    shape.check({"child": {"name": "Élise"}})
    with pytest.raises(Retry, match=r"child\.name"):
        shape.check({"child": {"name": "\ud800"}})


@pytest.mark.parametrize("pattern", [pattern for pattern, _, _ in ONLY_JAVASCRIPT])
def test_a_provider_is_not_sent_such_a_pattern(pattern):
    sent = portable({"properties": {"a": {"type": "string", "pattern": pattern}}}, "openai")
    assert sent["properties"]["a"] == {"type": "string"}


@pytest.mark.parametrize("pattern", ["(", r"^\pL+$", r"\Qa.b\E", r"\x{41}"])
def test_a_pattern_in_neither_dialect_is_refused_and_not_misread(pattern):
    assert not is_readable(pattern)
    with pytest.raises(DefinitionError, match="is not a 'regex'"):
        Shape({"type": "string", "pattern": pattern}, "Out")
