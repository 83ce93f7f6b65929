import asyncio
import json
import re
from datetime import date
from decimal import Decimal
from itertools import pairwise
from typing import Literal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel, Field, field_validator, model_validator

from axar import Agent, Cited, Document, extractor, guard, model, use, using
from axar.backends import Backend, ModelInfo, Reply
from axar.errors import AuthError, ContextOverflowError, DefinitionError, ModelError, OutputError
from axar.extraction._chunking.split import split
from axar.messages import Message
from axar.middleware import Chunked
from axar.testing import ScriptedModel
from tests.support.server import error


class Line(BaseModel):
    name: str
    price: Cited[Decimal]


class Invoice(BaseModel):
    company: Cited[str] = Field(alias="Company")
    lines: list[Line] = Field(min_length=2)
    total: Cited[Decimal]
    note: str | None
    currency: str = "EUR"

    @model_validator(mode="after")
    def adds_up(self):
        assert sum(line.price for line in self.lines) == self.total
        return self


class Clerk(Backend):
    """Reads what an invoice's chunk holds, as a faultless model would."""

    def __init__(self, window=None, fault=lambda text: None):
        self.window, self.fault, self.texts, self.busy, self.most_busy = window, fault, [], 0, 0

    async def info(self):
        return ModelInfo("clerk", window=self.window, structured_output=True)

    async def complete(self, request):
        self.texts.append(text := request.messages[0].text)
        self.busy += 1
        self.most_busy = max(self.most_busy, self.busy)
        await asyncio.sleep(0)
        self.busy -= 1
        if isinstance(fault := self.fault(text), Exception):
            raise fault
        return fault or Reply(Message.assistant(json.dumps(read(text))))


def read(text):
    lines = [{"name": name, "price": price} for name, price in re.findall(r"(?m)^- (.+) (\S+)$", text)]
    return {**dict(re.findall(r"(?m)^(Company|total): (.+)$", text)), "lines": lines}


def invoice(rows):
    lines = "".join(f"- {name} {price}.00\n" for name, price in rows)
    return f"Company: Åcme 東京\n{lines}total: {sum(price for _, price in rows)}.00\n"


ROWS = [(f"part {n}", n % 7 + 1) for n in range(200)]
TEXT = invoice(ROWS)
SMALL = Chunked(max_tokens=190, overlap=60)


def rows_of(value):
    return [(line.name, line.price) for line in value.lines]


@settings(max_examples=30)
@given(st.lists(st.tuples(st.sampled_from(["tea", "bun", "green tea"]), st.integers(1, 2)), min_size=30, max_size=80))
def test_an_item_in_an_overlap_counts_once_and_equal_items_all_stay(rows):
    text = invoice(rows)
    result = extractor(Invoice, Clerk(), chunked=Chunked(max_tokens=45, overlap=30)).run_detailed(text)
    assert rows_of(result.output) == rows and result.usage.requests > 1
    assert [text.count("\n", 0, span.start) for span in result.sources.values()] == list(range(len(rows) + 2))
    assert all(text[span.start : span.end] == span.text for span in result.sources.values())


def test_a_known_window_splits_in_advance_and_chunks_run_together():
    clerk, document = Clerk(window=1000), Document(TEXT, page_starts=(0, 1000))
    result = extractor(Invoice, clerk).run_detailed(document)
    assert (rows_of(result.output), result.output.note, result.output.currency) == (ROWS, None, "EUR")
    assert TEXT not in clerk.texts and clerk.most_busy > 1 and all(text.endswith("\n") for text in clerk.texts)
    assert (result.sources["company"].page, result.sources["total"].page, result.warnings) == (1, 2, [])
    assert [message.role for message in result.messages] == ["user", "assistant"]


def test_a_text_that_fits_is_one_plain_request():
    clerk = Clerk(window=100_000, fault=lambda text: Reply(Message.assistant('{"a": 1}')))
    assert (extractor(dict[str, int], clerk).run(TEXT), clerk.texts) == ({"a": 1}, [TEXT])


@pytest.mark.parametrize("window", [None, 500])
def test_the_window_is_learned_from_an_overflow(window):
    clerk = Clerk(fault=lambda text: ContextOverflowError("long", window=window) if len(text) > 600 else None)
    with extractor(Invoice, clerk).stream(TEXT) as stream:
        last = list(stream)[-1]
    assert rows_of(stream.result.output) == ROWS and len(last.lines) == 200
    assert [message.role for message in stream.result.messages] == ["user", "assistant"]


@pytest.mark.parametrize("text", ["short", TEXT])
def test_an_overflow_that_no_split_mends_is_raised(text):
    with pytest.raises(ContextOverflowError):
        extractor(Invoice, Clerk(fault=lambda text: ContextOverflowError("long"))).run(text)


def test_a_chunk_whose_answer_is_cut_off_is_split():
    clerk = Clerk(fault=lambda text: Reply(Message.assistant("{"), "length") if len(text) > 500 else None)
    assert rows_of(extractor(Invoice, clerk, chunked=SMALL).run(TEXT)) == ROWS


def overloaded(times):
    errors = [ModelError("overloaded", status=503, retryable=True, retry_after=0)] * times
    return lambda text: errors.pop() if errors and "- part 130 " in text else None


def test_one_failed_chunk_is_retried_alone():
    clerk = Clerk(fault=overloaded(1))
    assert rows_of(extractor(Invoice, clerk, chunked=SMALL).run(TEXT)) == ROWS
    assert len(clerk.texts) == len(set(clerk.texts)) + 1 >= 6


def test_a_chunk_that_never_succeeds_leaves_the_rest_in_partial():
    with pytest.raises(OutputError, match=r"characters \d+ to \d+ were not read.*overloaded") as caught:
        extractor(Invoice, Clerk(fault=overloaded(99)), chunked=SMALL).run(TEXT)
    names = [line["name"] for line in caught.value.partial["lines"]]
    assert {"part 0", "part 199"} <= set(names) and "part 130" not in names
    assert caught.value.__cause__.status == 503


@pytest.mark.parametrize(
    ("failure", "raised", "requests"), [(AuthError(), AuthError, 1), (ModelError(), OutputError, 8)]
)
def test_a_failure_of_every_chunk_ends_the_run_early(failure, raised, requests):
    clerk = Clerk(fault=lambda text: failure)
    with pytest.raises(raised):
        extractor(Invoice, clerk, chunked=Chunked(max_tokens=50, concurrency=1)).run(TEXT)
    assert len(clerk.texts) == requests


def test_any_other_exception_stops_all_chunks():
    with pytest.raises(KeyError):
        extractor(Invoice, Clerk(fault=lambda text: KeyError()), chunked=SMALL).run(TEXT)


def test_a_field_that_no_chunk_has_is_an_error():
    with pytest.raises(OutputError, match="total: Field required") as caught:
        extractor(Invoice, Clerk(), chunked=SMALL).run(TEXT.replace("total", "sum"))
    assert len(caught.value.partial["lines"]) == 200


def test_guards_see_the_whole_answer_and_an_outer_chunked_has_the_say():
    seen = []

    @model(clerk := Clerk())
    @use(Chunked(max_tokens=20))
    class Reader(Agent[str, Invoice]):
        @guard("output")
        def note(self, value):
            seen.append(value)

    with using(SMALL):
        assert [Reader().run(TEXT)] == seen
    assert len(clerk.texts) < 10


def two_chunks(declared, first, second, *replies, between="", **options):
    filler = "- " * 60
    text = f"{first} {filler}\n{between or '-'}\n\n{filler} {second}"
    chunked = Chunked(max_tokens=len(text) * 18 // 100, overlap=max(1, len(between)), concurrency=1)
    script = ScriptedModel(json.dumps(reply) for reply in replies)
    result = extractor(declared, script, chunked=chunked, **options).run_detailed(text)
    script.assert_done()
    return result


class Place(BaseModel):
    city: Cited[str]
    at: tuple[int, int] | None = None


class Bill(BaseModel):
    total: Cited[Decimal]
    day: Cited[date] | None = None
    place: Place | None = None
    tags: list[str]


def test_a_conflict_is_settled_by_the_fields_name_and_reported():
    result = two_chunks(Bill, "Deposit 5.00", "Total 9.00", {"total": 5, "place": {}}, {"total": 9})
    assert result.output == Bill(total=9, tags=[]) and result.sources["total"].text == "9.00"
    assert result.warnings == ["total: conflict between chunks. Kept 9, and not 5."]


def test_nested_fields_are_gathered_and_equal_values_are_no_conflict():
    first = {"total": "9.00", "place": {"city": "Oslo", "at": [1, 2]}}
    second = {"total": 9, "day": "2024-07-09", "place": {"city": None, "at": [1, 2]}}
    result = two_chunks(Bill, "Oslo 9.00", "9 July 2024", first, second)
    assert result.output == Bill(total=9, day=date(2024, 7, 9), place=Place(city="Oslo", at=(1, 2)), tags=[])
    assert (result.sources["day"].text, result.warnings) == ("9 July 2024", [])


@pytest.mark.parametrize("bad", [{"total": 9}, {"total": "many"}, {"sum": 5}, {"tags": [{}]}])
def test_a_bad_chunk_is_asked_again_alone(bad):
    assert two_chunks(Bill, "Total 5", "9", bad, {"total": 5}, {}).output.total == 5


def test_flagged_values_are_named_by_their_path_in_the_whole():
    result = two_chunks(list[Cited[int]], "1", "2", [1], [2, 3], uncited="flag", reasks=0)
    assert (result.output, result.sources["2"]) == ([1, 2, 3], None)
    assert result.warnings == ["Kept, but not found in the source: 2"]


def test_spans_follow_a_validator_that_reorders():
    class Sorted(BaseModel):
        names: list[Cited[str]]
        _sort = field_validator("names")(lambda names: sorted(names))

    result = two_chunks(Sorted, "Zoe", "Abe", {"names": ["Zoe"]}, {"names": ["Abe"]})
    assert [span.text for span in result.sources.values()] == result.output.names == ["Abe", "Zoe"]


class Section(BaseModel):
    title: str
    mood: str | None = None
    words: list[Cited[str]] = []


def test_an_item_that_both_chunks_have_a_part_of_is_joined():
    first, second = {"title": "Fruit", "words": ["fig"]}, {"title": "Fruit", "mood": "ripe", "words": ["fig", "yam"]}
    result = two_chunks(list[Section], "", "yam", [first], [second], between="Fruit: fig")
    assert result.output == [Section(**second)] and result.sources["0.words.1"].text == "yam"


def test_different_items_that_share_a_place_both_stay():
    replies = [{"title": "Fruit", "mood": "fig"}], [{"title": "Fruit", "mood": "yam"}]
    assert len(two_chunks(list[Section], "", "", *replies, between="Fruit: fig yam").output) == 2


def test_equal_items_without_a_place_count_once_and_are_reported():
    result = two_chunks(list[str], "a", "b", ["paraphrase"], ["paraphrase", "other"])
    assert result.output == ["paraphrase", "other"] and "count as one" in result.warnings[0]


class Memo(BaseModel):
    kind: Literal["memo"]
    to: Cited[str]
    by: str


SCHEMA = {"type": "object", "properties": {"a": {"type": "integer"}, "b": True}, "required": ["a", "b"]}


@pytest.mark.parametrize(
    ("declared", "replies", "value"),
    [
        (Cited[int], [{"value": None}, {"value": 2}], 2),
        (SCHEMA, [{"a": 1}, {"b": 2}], {"a": 1, "b": 2}),
        (Memo | Bill, [{"kind": "memo", "to": "Ann"}, {"by": "Bo"}], Memo(kind="memo", to="Ann", by="Bo")),
        (dict[str, int], [{"a": 1}, {"b": 2}], {"a": 1, "b": 2}),
        (list[int], [[], []], []),
    ],
)
def test_any_type_can_be_read_in_chunks(declared, replies, value):
    assert two_chunks(declared, "Ann 1", "Bo 2", *replies).output == value


@given(st.text("ab .\n東。", min_size=1, max_size=300), st.integers(1, 60), st.integers(0, 40))
def test_chunks_cover_the_text_in_order(text, size, overlap):
    chunks = list(split(text, 0, len(text), lambda start: start + size, overlap))
    assert (chunks[0][0], chunks[-1][1]) == (0, len(text))
    assert all(0 < end - start <= size for start, end in chunks)
    assert all(one[0] < other[0] <= one[1] for one, other in pairwise(chunks))


@pytest.mark.parametrize("options", [{"max_tokens": 0}, {"overlap": -1}, {"concurrency": None}])
def test_bad_options_are_refused(options):
    with pytest.raises(DefinitionError, match=next(iter(options))):
        Chunked(**options)


@pytest.mark.parametrize("mode", ["native", "prompt"])
def test_a_providers_overflow_error_leads_to_chunks(server, mode):
    def answer(request):
        text = request.body["messages"][-1]["content"]
        if len(text) > 1000:
            return error(400, "This model's maximum context length is 900 tokens.", code="context_length_exceeded")
        return {"Company": None, "total": None, "note": None, "currency": None} | read(text)

    server.handler = answer
    assert rows_of(extractor(Invoice, "direct:gpt-4o-mini", mode=mode, **server.settings).run(TEXT)) == ROWS


class Sum(BaseModel):
    total: Cited[int]


def answering(answer):
    return Clerk(fault=lambda text: Reply(Message.assistant(json.dumps(answer(text)))))


def test_a_value_invented_for_one_chunk_gives_way_to_the_real_one():
    clerk = answering(lambda text: {"total": 4 if "Total" in text else 0})
    reader, filler = extractor(Sum, clerk, chunked=Chunked(max_tokens=100)), "Nothing of note.\n" * 50
    result = reader.run_detailed(filler + "Total 4")
    assert (result.output.total, result.sources["total"].start) == (4, len(filler) + 6)
    assert result.warnings == ["total: conflict between chunks. Kept 4, and not 0."]
    with pytest.raises(OutputError, match="total: not found"):
        reader.run(filler)


def test_an_item_in_an_overlap_counts_once_though_it_is_also_mentioned_before():
    filler = "Nothing of note happened.\n" * 20
    text = f"We like tea.\n{filler}Order tea\n\n{filler}Order bun"
    clerk = answering(lambda text: re.findall(r"Order (\w+)", text))
    result = extractor(list[Cited[str]], clerk, chunked=Chunked(max_tokens=200, overlap=40)).run_detailed(text)
    assert [chunk.count("Order tea") for chunk in clerk.texts] == [1, 1]
    assert result.output == ["tea", "bun"]
    assert result.warnings == ["value: items that end one chunk and begin the next count as the same."]
