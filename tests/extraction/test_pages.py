"""Boxes, warnings and pictures of pages, through every way of running."""

import json
import re
from decimal import Decimal

import pytest
from pydantic import BaseModel

from axar import Agent, Attachment, Cited, Conversation, Document, extractor, run_batch, tool, using
from axar.backends import Backend, ModelInfo, Reply
from axar.errors import ApprovalRequired, DefinitionError, TruncatedError
from axar.messages import Message
from axar.middleware import Chunked
from axar.results import Box
from axar.stores import SqliteStore
from axar.testing import call
from tests.support.scans import Pages, scan, shade_of, tiff
from tests.support.scripts import scripted


class Bill(BaseModel):
    total: Cited[Decimal]


class Amounts(BaseModel):
    amounts: list[Cited[Decimal]]


class Lister(Backend):
    """Lists the amounts in its text, and is cut off after `most` of them."""

    def __init__(self, window=None, most=None):
        self.window = window
        self.most = most
        self.requests = []

    async def info(self):
        return ModelInfo("lister", window=self.window)

    async def complete(self, request):
        self.requests.append(request)
        amounts = re.findall(r"\d+\.\d\d", request.messages[0].text)
        if self.most and len(amounts) > self.most:
            return Reply(Message.assistant(json.dumps({"amounts": amounts[: self.most]})[:-3]), finish="length")
        return Reply(Message.assistant(json.dumps({"amounts": amounts})))


def pages(count):
    return [f"Page of goods\nPaid {number}01.50\nAnd so the page comes to its end" for number in range(1, count + 1)]


def shades(request):
    parts = [part for message in request.messages for part in message.parts]
    return [round(shade_of(part.data), -1) for part in parts if isinstance(part, Attachment)]


TOTAL_BOX = Box(2, 0.16, 0.1, 0.2, 0.11)


def test_a_cited_value_has_its_box():
    with scripted('{"total": 9}'):
        result = extractor(Bill).run_detailed(scan("Acme", "Total 9.00"))
    assert result.sources["total"].boxes == (TOTAL_BOX,)
    assert result.doubtful == {}


def test_boxes_come_through_chunks():
    model = Lister()
    result = extractor(Amounts, model, chunked=Chunked(max_tokens=30, overlap=20)).run_detailed(scan(*pages(6)))
    assert len(model.requests) > 2
    assert [span.boxes for span in result.sources.values()] == [(Box(n, 0.15, 0.12, 0.21, 0.13),) for n in range(1, 7)]


def test_a_reused_row_has_the_boxes_of_the_file_that_is_given_now(tmp_path):
    with scripted('{"total": 9}'):
        for left, box in [(0.1, TOTAL_BOX), (0.1, TOTAL_BOX), (0.5, TOTAL_BOX._replace(left=0.56, right=0.6))]:
            document = scan("Acme", "Total 9.00", left=left)
            (row,) = run_batch(extractor(Bill), [document], checkpoint=tmp_path / "job.db")
            assert row.sources["total"].boxes == (box,)


def test_boxes_and_warnings_outlast_a_pause(tmp_path):
    class Payer(Agent[str, Bill]):
        @tool(approval=True)
        def pay(self) -> str:
            """Pay the bill."""
            return "Paid."

    def chat():
        return Conversation(Payer(), "a", SqliteStore(tmp_path / "chats.db"))

    def after_a_pause(document):
        with scripted(call("pay"), '{"total": 9}'):
            with pytest.raises(ApprovalRequired):
                chat().run(document)
            with chat().stream_resume(approve=[chat().pending[0].id]) as stream:
                list(stream)
        return stream.result

    document = scan("Acme", "Total 9.00", "")
    result = after_a_pause(document)
    assert (result.sources["total"].page, result.sources["total"].boxes) == (2, (TOTAL_BOX,))
    assert result.warnings == list(document.warnings) != []

    later = after_a_pause(document.text)
    assert (later.sources["total"].page, later.sources["total"].boxes, later.warnings) == (None, (), [])


def test_every_agent_passes_on_the_warnings_of_its_documents():
    class Claim(BaseModel):
        papers: list[Document]

    class Typed(Agent[Claim, str]):
        pass

    one = Document("a", warnings=("First.",))
    with scripted("x", "y"):
        assert Agent().run_detailed(one).warnings == ["First."]
        claim = Claim(papers=[one, Document("b", warnings=("Second.",))])
        assert Typed().run_detailed(claim).warnings == ["First.", "Second."]


def test_the_model_sees_the_pages_on_every_try_and_the_history_does_not():
    examples = [("Total 1", {"total": 1})]
    with scripted('{"total": 7}', '{"total": 9}') as model:
        result = extractor(Bill, images=True, examples=examples).run_detailed(scan("Acme", "Total 9.00"))
    assert [shades(request) for request in model.requests] == [[10, 20], [10, 20]]
    assert len(model.requests[1].messages[2].parts) == 3
    assert shades(result) == []


def test_there_are_no_pictures_unless_asked_for_or_of_a_text():
    with scripted('{"total": 9}', '{"total": 9}') as model:
        extractor(Bill).run(scan("Total 9.00"))
        extractor(Bill, images=True).run("Total 9.00")
    assert [shades(request) for request in model.requests] == [[], []]
    with pytest.raises(DefinitionError, match="images='yes' is not allowed"):
        extractor(Bill, images="yes")


@pytest.mark.parametrize(("window", "count", "most"), [(None, 24, 20), (14_000, 9, 3), (4000, 5, 2)])
def test_each_chunk_gets_only_its_own_pages_and_no_more_than_fit(window, count, most):
    model = Lister(window)
    document = scan(*pages(count))
    assert len(extractor(Amounts, model, images=True).run(document).amounts) == count
    for request in model.requests:
        own = [10 * int(number) for number in re.findall(r"(\d+)01\.50", request.messages[0].text)]
        assert set(own) <= set(shades(request))
        assert len(shades(request)) <= min(most, len(own) + 2)
    assert len(model.requests) <= count


def test_a_row_with_pictures_is_not_reused_for_other_pictures(tmp_path):
    reader = Pages({10: "Total 9.00", 90: "Total 9.00"})
    with scripted(*['{"total": 9}'] * 3):
        for shade, images, reused in [(10, False, 0), (10, True, 0), (10, True, 1), (90, True, 0), (90, False, 1)]:
            document = Document.from_bytes(tiff(shade), "a.tif", reader=reader)
            batch = run_batch(extractor(Bill, images=images), [document], checkpoint=tmp_path / "job.db")
            assert batch.reused == reused


def test_a_text_whose_answer_passes_the_output_limit_is_split():
    amounts = [f"{10_000 + number}.25" for number in range(400)]
    model = Lister(most=50)
    result = extractor(Amounts, model).run("\n".join(f"Paid {amount}" for amount in amounts))
    assert list(map(str, result.amounts)) == amounts
    assert sum(len(re.findall(r"\.25", request.messages[0].text)) > 50 for request in model.requests) == 1


def test_an_answer_that_no_split_would_shorten_is_still_cut_off():
    cut_off = Reply(Message.assistant('{"total": '), finish="length")
    with scripted(cut_off), pytest.raises(TruncatedError):
        extractor(Bill).run("Total 9.00\n" * 100)
    with using(model=Lister(most=1)), pytest.raises(TruncatedError):
        extractor(Amounts).run("1.00 2.00 3.00\n" * 100)
