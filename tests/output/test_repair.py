import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from axar._output.shape import MAX_CHARACTERS, Shape
from axar.errors import Retry
from tests.output import second_set
from tests.output.damaged import GOOD, RECOVERABLE, REFUSED, SMALL_MODEL_TYPES, Item, Loose, Out, T
from tests.support.shared import rows

OUT, ANY_OBJECT = Shape(Out, "Out"), Shape({"type": "object"}, "object")


@pytest.mark.parametrize(("declared", "text", "expected"), RECOVERABLE)
def test_a_reply_with_one_meaning_is_recovered_and_the_repair_named(declared, text, expected):
    value, repairs = Shape(declared, "Out").parse(text)
    assert repr(value) == repr(expected)
    assert repairs


@pytest.mark.parametrize(("declared", "text", "reason"), REFUSED)
def test_any_other_reply_is_refused_with_the_reason(declared, text, reason):
    with pytest.raises(Retry, match=reason):
        Shape(declared, "Out").parse(text)


@pytest.mark.parametrize("name", second_set.RECOVERABLE)
def test_the_second_set_is_recovered(name):
    declared, text, expected = second_set.RECOVERABLE[name]
    if name == "wrapper on a mapping":  # It has the form of {"apples": {"count": 3}}, whose outer key is data.
        with pytest.raises(Retry, match="counts: "):
            Shape(declared, "Out").parse(text)
    else:
        assert repr(Shape(declared, "Out").parse(text).value) == repr(expected)


@pytest.mark.parametrize("name", second_set.REFUSED)
def test_the_second_set_is_refused(name):
    declared, text = second_set.REFUSED[name]
    shape = Shape(declared, "Out")
    with pytest.raises(Retry):
        shape.parse(text)


def test_fields_named_like_schema_keywords_are_no_echo():
    text = '{"title": "Vase", "type": "object"}'
    assert Shape(second_set.Options, "Out").parse(text).value == second_set.Options(title="Vase", type="object")
    assert ANY_OBJECT.parse(text).value == json.loads(text)


def test_each_repair_is_listed():
    text = "<think>x</think>Here:\n```json\n{out: {'title': 't', n: 1, tags: '[]', /* c */},}\n```"
    assert set(OUT.parse(text).repairs) == {
        "removed reasoning",
        "removed a code fence",
        "removed text around the value",
        "quoted bare keys",
        "read single quotes",
        "removed comments",
        "removed a trailing comma",
        "removed the wrapper key 'out'",
        "decoded tags from a string",
    }


@pytest.mark.parametrize("text", [GOOD, f" {GOOD}\n", '{"title":"t","n":1,"n":1}'])
def test_a_valid_reply_has_no_repairs(text):
    assert OUT.parse(text) == (T, ())


def test_an_empty_object_is_a_valid_answer():
    assert Shape(Loose, "Out").parse("{}").value == Loose()


def test_errors_are_short_and_hold_no_values():
    with pytest.raises(Retry) as caught:
        Shape(list[Item], "Out").parse(json.dumps([{"qty": "secret" * 1000}] * 500))
    assert "secret" not in str(caught.value)
    assert len(str(caught.value)) < 1500


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("[" * 100_000, "levels deep"),
        ('{"a":' * 150 + "1" + "}" * 150, "levels deep"),
        ("x" + '{"a":' * 101, "levels deep"),
        ("x [//" * 20_000 + "\n!", "too many brackets"),
        ("{} " * 5001, "too many brackets"),
        (" " * (MAX_CHARACTERS + 1), "longer than"),
        ('{"title": "t", "n": 1' + "0" * 5000 + "}", "invalid"),
        ('{"title": "t", "n": 1e99999999999999999999999}', "invalid"),
        ('{"title": "\\ud800", "n": 1}', "Invalid JSON"),
    ],
    ids=range(9),
)
def test_limits(text, reason):
    with pytest.raises(Retry, match=reason):
        OUT.parse(text)


TRICKY = ["```", "<think>", "</think>", "//", "/*", "#", ",]", ",}", "'", '"', "\\", "\n", "{", "}", "[", "...", "True"]
strings = st.lists(st.sampled_from(TRICKY) | st.text(max_size=3), max_size=5).map("".join)
scalars = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | strings
values = st.recursive(
    scalars, lambda x: st.lists(x, max_size=3) | st.dictionaries(strings, x, max_size=3), max_leaves=8
)
objects = st.dictionaries(strings, values, min_size=1, max_size=3)
writers = st.sampled_from([json.dumps, repr, lambda x: json.dumps(x, indent=1, ensure_ascii=False)[:-2] + ",\n}"])
frames = st.sampled_from(
    ["@", "```json\n@\n```", "See [a] {b}: @ ok [1]", '<think>{"x": 1}</think>@', "{x: 1}</think>@"]
)


@given(objects, writers, frames)
def test_any_value_survives_any_damage(data, write, frame):
    assert repr(ANY_OBJECT.parse(frame.replace("@", write(data))).value) == repr(data)


@given(objects, writers, frames, st.data())
def test_a_cut_value_is_never_returned(data, write, frame, draw):
    text = write(data)
    cut = text[: draw.draw(st.integers(1, len(text) - 1))]
    with pytest.raises(Retry):
        ANY_OBJECT.parse(frame.partition("@")[0] + cut)


@given(st.lists(st.sampled_from([*TRICKY, GOOD, "]", ":", ",", "(", "1", "title", " ", '"n"'])).map("".join))
def test_noise_gives_the_value_in_it_or_a_retry(text):
    with suppress(Retry):
        assert OUT.parse(text).value == T
        assert GOOD in text


def test_small_model_replies_give_no_value_that_they_do_not_contain():
    recovered = 0
    for row in rows("small_model_replies"):
        declared = SMALL_MODEL_TYPES[row["schema"]["title"]]
        try:
            value = Shape(declared, "Out").parse(row["reply"]).value
        except Retry:
            assert not row["valid"]
            continue
        reply = row["reply"]
        assert value == declared.model_validate_json(
            reply[reply.index("{") : reply.index("}") + 1].replace(",\n}", "}")
        )
        recovered += not row["valid"]
    assert recovered >= 15
