import copy
import json
import pickle
from decimal import Decimal
from typing import Annotated, Literal, TypedDict

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel, Field

from axar._output.partial import Partials
from axar._output.shape import Shape
from tests.output.damaged import GOOD, OTHER, RECOVERABLE, REFUSED, Item, Order, Out
from tests.output.test_repair import TRICKY, objects, writers


def snapshots(declared, chunks):
    partials = Partials(Shape(declared, "Out"))
    return [value for value in [*map(partials.feed, chunks), partials.finish()] if value is not None]


def test_numbers_and_literals_wait_until_they_are_finished():
    class Ticket(BaseModel):
        risk: int
        status: Literal["resolved", "open"]

    seen = snapshots(Ticket, ['{"risk":1', '25,"status":"res', 'olved"}'])
    assert [(p.risk, p.status) for p in seen] == [(125, None), (125, "resolved")]


def test_strings_grow_before_required_fields_arrive():
    seen = snapshots(Out, '{"title": "ab", "n": 12}')
    assert [(p.title, p.n) for p in seen] == [("", None), ("a", None), ("ab", None), ("ab", 12)]


def test_escapes_are_never_shown_in_halves():
    seen = snapshots(Out, json.dumps({"title": "é\n😀\\"}))
    assert [p.title for p in seen] == ["", "é", "é\n", "é\n😀", "é\n😀\\"]


def test_a_partial_reads_like_the_type_and_like_data():
    last = snapshots(Order, '{"items": [{"qty": 1}], "counts": {"a": 1}, "total": 1.10, "weight": 1.5, "at": "20')[-1]
    assert (last.items[0].qty, last["items"][0]["qty"], last.counts.get("a"), last.at) == (1, 1, 1, None)
    assert last == {"items": [{"qty": 1}], "counts": {"a": 1}, "total": Decimal("1.10"), "weight": 1.5} == dict(last)
    assert repr(last) == "Partial(items=[Partial(qty=1)], counts={'a': 1}, total=Decimal('1.10'), weight=1.5)"
    assert "items" in last and "at" not in last
    assert pickle.loads(pickle.dumps(last)) == last
    with pytest.raises(AttributeError, match="no field 'itmes'"):
        _ = last.itmes


def test_an_aliased_field_has_its_own_name():
    class Person(BaseModel):
        full_name: str = Field(alias="fullName")

    assert snapshots(Person, ['{"fullName": "A'])[0].full_name == "A"


@pytest.mark.parametrize(
    "frame",
    [
        "```json\n@\n```",
        "See [1], {this}, {a: b} and {{: @ or {'title': 'later'}",
        f"<think>{OTHER}</think>@",
        f"[THINK]{OTHER}[/THINK]@",
        '{"result": @}',
        '{"meta": 1} @',
    ],
)
def test_only_the_answer_is_shown(frame):
    seen = snapshots(Out, frame.replace("@", GOOD))
    assert seen == [{"title": ""}, {"title": "t"}, {"title": "t", "n": 1}]


def test_a_draft_gives_way_when_its_reasoning_closes():
    assert snapshots(Out, f"{OTHER} no</think>{GOOD}")[-1] == {"title": "t", "n": 1}


def test_nothing_is_shown_from_inside_a_broken_value():
    assert snapshots(Out, f'{{"title": "a", "n": oops, "x": {GOOD}}}')[-1] == {"title": "a"}


@pytest.mark.parametrize("text", ['{"value": [{"qty": 1}, {"qty": 2}]}', "[x] [{qty: 1}, /* b */ {'qty': 2,}]"])
def test_a_list_is_shown_with_or_without_its_wrapper(text):
    seen = snapshots(list[Item], text)
    assert seen[-1] == [{"qty": 1}, {"qty": 2}]
    assert all(isinstance(value, list) for value in seen)


def test_wrapped_scalars():
    assert snapshots(int, '{"value": 120}') == [120]
    assert snapshots(str | None, '{"value": "ab"}') == ["", "a", "ab"]
    assert snapshots(Decimal, '{"value": "1.50"}') == [Decimal("1.50")]


ANY_OBJECT = Shape({"type": "object"}, "Out")


@given(objects, writers, st.integers(1, 9))
def test_snapshots_never_change_and_end_at_the_value(data, write, size):
    text, partials, seen = write(data), Partials(ANY_OBJECT), []
    for at in range(0, len(text), size):
        if (value := partials.feed(text[at : at + size])) is not None:
            seen.append((value, copy.deepcopy(value)))
    assert seen[-1][0] == data
    assert all(value == then for value, then in seen)


@given(st.lists(st.sampled_from([*TRICKY, *"]:,1-e/", "\\u", "\\x", '{"title":', '{"total":', "1e9999999999"])))
def test_noise_never_raises(chunks):
    assert all(dict(value) for value in snapshots(Order, chunks))


def test_damaged_replies_never_raise():
    assert sum(bool(snapshots(declared, text)) for declared, text, _ in RECOVERABLE + REFUSED) > 80


@pytest.mark.parametrize("data", [list(range(40_000)), ["x" * 400_000]])
def test_copying_is_linear_in_the_reply(data):
    text, partials = json.dumps(data), Partials(Shape(list[int | str], "Out"))
    copied, last = [], None
    for at in range(0, len(text), 16):
        if value := partials.feed(text[at : at + 16]):
            last = value
            copied.append(len(value) + len(str(value[-1])) // 64)
    assert (partials.finish() or last) == data
    assert len(copied) > 100
    assert sum(copied) < 32 * len(text)


class Row(TypedDict):
    name: str
    size: Annotated[int, Field(alias="Size")]


def test_a_typed_dict_arrives_as_a_dict():
    seen = snapshots(list[Row], '[{"name": "a", "Size": 1}, {"name": "b"')
    assert [json.dumps(rows) for rows in seen[:3]] == [
        '[{"name": ""}]',
        '[{"name": "a"}]',
        '[{"name": "a", "size": 1}]',
    ]
    last = seen[-1][-1]
    assert (last.get("name"), last.get("size", 0), list(last), {**last}) == ("b", 0, ["name"], {"name": "b"})
    assert (last.name, last["size"], seen[-1][0]["Size"]) == ("b", None, 1)
    assert pickle.loads(pickle.dumps(last)).size is None
    with pytest.raises(KeyError):
        last["nmae"]


def test_an_object_of_a_json_schema_arrives_as_a_dict():
    assert snapshots({"properties": {"a": {"type": "integer"}}}, '{"a": 1}')[-1].get("a") == 1


def test_a_union_of_a_model_and_a_typed_dict_gives_each_its_form():
    order, row = snapshots(list[Order | Row], '[{"items": []}, {"name": "a"}]')[-1]
    assert (order.items, list(row.items())) == ([], [("name", "a")])


@pytest.mark.parametrize("declared", [list[Item], list[dict[str, int]]])
def test_an_item_appears_with_its_first_value(declared):
    seen = snapshots(declared, '{"value": [{"qty": 1}, {"qty": 2}, {}]}')
    assert seen == [[], [{"qty": 1}], [{"qty": 1}, {"qty": 2}], [{"qty": 1}, {"qty": 2}, {}]]


def test_plain_text_grows_where_a_union_takes_it():
    assert snapshots(str | Item, ["Whi", "ch?"]) == ["Whi", "Which?"]
    assert snapshots(str | Item, ["See ", "[1]", " first"]) == ["See ", "See [1] first"]
    assert snapshots(str | Item, ["Here: ", '{"qty": 1}']) == ["Here: ", {"qty": 1}]


def test_infinity_is_never_shown():
    assert snapshots(list[float], "[1.5, 1e400]") == [[1.5]]
