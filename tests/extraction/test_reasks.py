"""Asking again for only what failed, and doubting what is then dropped."""

import json
from dataclasses import replace
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel, Field, field_validator, model_validator

from axar import Cited, Retry, extractor, run_batch, using
from axar.errors import OutputError
from axar.middleware import Cache, Chunked, Middleware
from axar.testing import ScriptedModel
from tests.support.scripts import scripted


class Line(BaseModel):
    name: Cited[str]
    amount: Cited[Decimal] | None = Field(alias="Amount")


class Ledger(BaseModel):
    owner: Cited[str] | None
    lines: list[Line]
    notes: list[str] = []


ROWS = [{"name": f"Customer number {100 + index}", "Amount": f"{1000 + index}.50"} for index in range(60)]
TEXT = "Acme Ltd\n" + "\n".join(f"{row['name']} {row['Amount']}" for row in ROWS)


def answer(lines, owner="Acme Ltd", **more):
    return json.dumps({"owner": owner, "lines": lines, **more})


def wrong(indexes, amount="7777.77", rows=ROWS):
    return [{**row, "Amount": amount} if index in indexes else row for index, row in enumerate(rows)]


def rows_of(result):
    return result.output.model_dump(mode="json", by_alias=True)["lines"]


def read(*replies, output=Ledger, text=TEXT, middleware=(), **options):
    with scripted(*replies, middleware=middleware) as model:
        result = extractor(output, **options).run_detailed(text)
    return result, [request.messages[-1].text for request in model.requests]


@pytest.mark.parametrize("amount", ["7777.77", "a lot"])
def test_only_the_failed_items_are_asked_for(amount):
    failed = range(5, 60, 4)
    result, asked = read(answer(wrong(failed, amount)), answer([ROWS[index] for index in failed]))
    assert rows_of(result) == ROWS
    assert result.doubtful == {}
    assert all(f"lines.{index}.Amount" in asked[1] and ROWS[index]["name"] in asked[1] for index in failed)
    assert "give only the 14 above" in asked[1]
    assert ROWS[6]["name"] not in asked[1]


def test_the_history_holds_whole_answers_and_a_step_what_the_model_wrote():
    result, _ = read(answer(wrong({3})), answer([ROWS[3]]))
    assert json.loads(result.messages[-1].text)["lines"] == ROWS
    assert result.steps[-1].raw_text == answer([ROWS[3]])


def test_a_second_re_ask_is_about_what_still_fails_and_shows_one_draft():
    with scripted(answer(wrong({3, 9})), answer([ROWS[3], wrong({9}, "1.11")[9]]), answer([ROWS[9]])) as model:
        assert rows_of(extractor(Ledger).run_detailed(TEXT)) == ROWS
    assert [message.role for message in model.requests[2].messages] == ["user", "assistant", "user"]
    assert "lines.3." not in model.requests[2].messages[-1].text
    assert json.loads(model.requests[2].messages[1].text)["lines"] == [wrong({9}, "1.11")[9]]


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.sets(st.integers(0, 59), min_size=1, max_size=20), st.sets(st.integers(0, 59)), st.randoms())
def test_any_order_and_any_share_of_accepted_items_is_understood(failed, repeated, random):
    given = [ROWS[index] for index in sorted(failed | repeated)]
    if len(given) < 30:
        random.shuffle(given)
    elif len(given) < 60:
        given = ROWS
    result, _ = read(answer(wrong(failed)), answer(given))
    assert rows_of(result) == ROWS


def test_a_reply_with_most_items_loses_none_that_were_accepted():
    result, _ = read(answer(wrong({3})), answer(ROWS[:45]))
    assert rows_of(result) == ROWS
    assert result.doubtful == {}


@pytest.mark.parametrize(
    "reply",
    ["Sorry, here: Customer number 103", answer(wrong({0, 1, 2}, "1000.50")[:4]), json.dumps({"result": {}}), "[]"],
)
def test_a_reply_that_is_not_understood_is_never_taken_for_the_answer(reply):
    result, asked = read(answer(wrong({3})), reply, answer(ROWS))
    assert rows_of(result) == ROWS
    assert asked[2].endswith("Give the whole answer again, mended.")
    assert result.usage.requests == 3


def test_a_failed_field_is_asked_for_without_the_lists():
    result, asked = read(answer(ROWS, owner="Nobody", notes=["a"]), answer([], notes=[]))
    assert "Leave lines empty. Leave notes empty." in asked[1]
    assert (result.output.owner, rows_of(result), result.output.notes) == ("Acme Ltd", ROWS, ["a"])


def test_an_accepted_field_is_not_lost_by_leaving_it_out():
    result, _ = read(answer(wrong({3})), answer([ROWS[3]], owner=None))
    assert (result.output.owner, result.doubtful) == ("Acme Ltd", {})


@pytest.mark.parametrize("output", [list[Line], {"type": "array", "items": Line.model_json_schema()}])
def test_an_answer_that_is_a_list(output):
    first = [*ROWS[:7], {"name": ROWS[7]["name"]}, *ROWS[8:]]
    result, asked = read(json.dumps({"value": first}), json.dumps({"value": [ROWS[7]]}), output=output)
    assert len(result.output) == 60
    assert "give only the 1 above" in asked[1]


class Sorted(Ledger):
    @field_validator("lines")
    @classmethod
    def last_first(cls, lines):
        return lines[::-1]


class Summed(Ledger):
    @model_validator(mode="after")
    def adds_up(self):
        if len(self.lines) != 60:
            raise ValueError("some lines are missing")
        return self


@pytest.mark.parametrize(
    ("output", "first", "text"),
    [(Sorted, wrong({3}), TEXT), (Summed, ROWS[1:], TEXT), (Ledger, wrong(range(40)), TEXT)],
)
def test_the_whole_answer_is_asked_for_where_parts_will_not_do(output, first, text):
    _, asked = read(answer(first), answer(ROWS), output=output, text=text)
    assert asked[1].endswith("Give the whole answer again, mended.")


def test_the_question_never_brings_back_what_a_hook_took_out():
    class Redact(Middleware):
        async def model(self, run, request, next):
            hidden = [type(one).user(one.text.replace("Customer", "X")) for one in request.messages]
            return await next(run, replace(request, messages=hidden))

    with scripted(answer(wrong({3})), answer(ROWS), middleware=[Redact()]) as model:
        extractor(Ledger).run(TEXT)
    assert all("Customer" not in message.text for message in model.requests[1].messages)


def test_a_stream_never_shows_the_few_items_as_the_answer():
    with scripted(answer(wrong({40})), answer([ROWS[40]])), extractor(Ledger).stream(TEXT) as stream:
        partials = list(stream)
    first_names = {partial.lines[0].name for partial in partials if partial.lines and len(partial.lines) > 1}
    assert first_names == {ROWS[0]["name"]}
    assert all(partial.lines[0].name != ROWS[40]["name"] for partial in partials if partial.lines)
    assert rows_of(stream.result) == ROWS


def test_a_cache_gives_the_whole_answer_again(tmp_path):
    cache = Cache(tmp_path / "replies.json")
    read(answer(wrong({3})), answer([ROWS[3]]), middleware=[cache])
    result, asked = read(middleware=[cache])
    assert (rows_of(result), asked) == (ROWS, [])


def test_the_tries_are_counted_as_ever():
    with pytest.raises(OutputError, match="after 3 tries.*lines.3.amount"):
        read(answer(wrong({3})), *[answer(wrong({3})[3:4])] * 2)


@pytest.mark.parametrize("rows", [ROWS, ROWS[:4]], ids=["long", "short"])
def test_a_dropped_item_is_doubtful(rows):
    kept = [row for index, row in enumerate(rows) if index != 2]
    result, _ = read(answer(wrong({1, 2}, rows=rows)), answer([ROWS[1]] if rows is ROWS else kept))
    assert rows_of(result) == kept
    reason = 'The model dropped an item when it was asked again: "Customer number 102, 7777.77".'
    assert result.doubtful == {"lines": reason}


@pytest.mark.parametrize("amount", ["7777.77", "a lot"])
def test_a_dropped_value_is_doubtful_under_its_new_path(amount):
    first = answer(wrong({0, 2}, amount, ROWS[:4]), owner="Nobody")
    result, _ = read(first, answer(wrong({2}, None, ROWS[:4])[1:], owner=None))
    assert set(result.doubtful) == {"owner", "lines", "lines.1.amount"}
    assert result.doubtful["lines.1.amount"].startswith(f'The model first gave "{amount}", and dropped it')


def test_to_give_the_default_is_to_drop_the_value():
    class Bill(BaseModel):
        tax: Cited[Decimal] = Decimal(0)

    result, _ = read('{"tax": 77}', '{"tax": "0"}', output=Bill, text="Total 5")
    assert list(result.doubtful) == ["tax"]


def test_what_a_hook_had_taken_out_is_not_quoted():
    class NoOwner(Middleware):
        async def output(self, run, reply, next):
            value = await next(run, reply)
            if value.owner:
                raise Retry("Leave the owner out.")
            return value

    result, _ = read(answer(ROWS[:2]), answer(ROWS[:2], owner=None), middleware=[NoOwner()])
    assert result.doubtful == {}


def test_a_flagged_answer_that_is_kept_has_dropped_nothing():
    result, _ = read(answer(ROWS[:2], owner="Nobody"), answer("none", owner=None), uncited="flag", reasks=1)
    assert list(result.doubtful) == ["owner"]
    assert "dropped" not in result.doubtful["owner"]


def test_what_a_chunk_dropped_is_doubtful_in_the_merged_answer():
    text = "\n".join(TEXT.splitlines()[:9])
    replies = [
        answer(ROWS[:4]),
        answer(wrong({1, 2}, rows=ROWS[4:8]), owner="Nobody"),
        answer([ROWS[4], {**ROWS[5], "Amount": None}, ROWS[7]], owner=None),
    ]
    result, _ = read(*replies, text=text, chunked=Chunked(max_tokens=38, overlap=0, concurrency=1))
    assert result.output.owner == "Acme Ltd"
    assert set(result.doubtful) == {"lines", "lines.5.amount"}


def test_a_row_keeps_its_doubts_in_a_checkpoint(tmp_path):
    for replies in ([answer([], owner="Nobody"), answer([], owner=None)], []):
        with using(model=ScriptedModel(replies)):
            (row,) = run_batch(extractor(Ledger), [TEXT], checkpoint=tmp_path / "job.db")
        assert (list(row.doubtful), row.reused) == (["owner"], not replies)
