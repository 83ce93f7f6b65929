"""Scans, mails and workbooks together with the features that are older than they are."""

import copy
import json
import pickle
import re
from decimal import Decimal
from email.message import EmailMessage

import openpyxl
import pytest
from pydantic import BaseModel

from axar import Agent, Attachment, Cited, Conversation, Document, extractor, guard, subagent, tool, use, using
from axar.backends import Backend, ModelInfo, Reply
from axar.errors import ApprovalRequired, GuardError
from axar.messages import Message
from axar.middleware import Cache, Chunked, Compaction, TextTools
from axar.stores import SqliteStore
from axar.testing import call
from tests.support.office import saved
from tests.support.scans import Pages, scan, shade_of, tiff
from tests.support.scripts import returns, scripted


class Bill(BaseModel):
    total: Cited[Decimal]


class Amounts(BaseModel):
    amounts: list[Cited[Decimal]]
    tip: Cited[Decimal] = Decimal(0)


class Lister(Backend):
    """Lists the amounts in the last message, and says that there was no tip."""

    def __init__(self):
        self.requests = []

    async def info(self):
        return ModelInfo("lister")

    async def complete(self, request):
        self.requests.append(request)
        amounts = re.findall(r"\d+\.\d\d", request.messages[-1].text)
        return Reply(Message.assistant(json.dumps({"amounts": amounts, "tip": "0.00"})))


def shades(message):
    return [round(shade_of(part.data), -1) for part in message.parts if isinstance(part, Attachment)]


@pytest.fixture(scope="module")
def mail():
    """Its own text and a workbook have no pages, and a scan has two."""
    book = openpyxl.Workbook()
    book.active.append(["Tea", 2.25])
    message = EmailMessage()
    message.set_content("Paid 1.25 by hand.\n" + "Some words here.\n" * 20)
    message.add_attachment(tiff(10, 20), "image", "tiff", filename="scan.tif")
    message.add_attachment(saved(book), "application", "octet-stream", filename="costs.xlsx")
    filler = "More words here.\n" * 8
    reader = Pages({10: f"Paid 3.25\n{filler}", 20: f"Paid 4.25\n{filler}"})
    return Document.from_bytes(bytes(message), "a.eml", reader=reader)


def test_a_mail_in_chunks_has_boxes_and_pictures_only_where_it_has_pages(mail, drive):
    model = Lister()
    result = drive(extractor(Amounts, model, images=True, chunked=Chunked(max_tokens=50, overlap=20)), mail)
    places = [(span.text, span.page, len(span.boxes)) for span in result.sources.values()]
    assert places == [("1.25", None, 0), ("2.25", None, 0), ("3.25", 1, 1), ("4.25", 2, 1)]
    for request in model.requests:
        (message,) = request.messages  # No chunk is asked again for a tip that is its default.
        assert "1.25" not in message.text or shades(message) == []
        assert "4.25" not in message.text or 20 in shades(message)


@pytest.mark.parametrize("copied", [copy.copy, copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))])
def test_a_copy_keeps_its_boxes_and_pictures(mail, copied):
    start = mail.text.index("4.25")
    assert copied(mail).span(start, start + 4).boxes == mail.span(start, start + 4).boxes != ()
    assert shade_of(copied(mail).image(2)) == 20


def test_a_tool_returns_a_scan_and_a_subagent_reads_it():
    class Clerk(Agent):
        @tool
        def fetch(self) -> Document:
            return scan("Total 9.00")

        @subagent
        def read(self):
            return extractor(Bill)

    with scripted(call("fetch"), call("read", input="Total 9.00"), '{"total": 9}', "Done."):
        fetched, read = returns(Clerk().run_detailed("Go"))
    assert json.loads(fetched.content) == {"text": "Total 9.00", "name": "scan.tif", "page_starts": [0], "warnings": []}
    assert json.loads(read.content) == {"total": "9"}


def test_a_cached_answer_has_the_boxes_of_the_scan_at_hand_and_other_pictures_miss_the_cache():
    model = Lister()
    reader = extractor(Amounts, model, images=True)
    with using(Cache()):
        for shade, left, requests in [(10, 0.1, 1), (10, 0.5, 1), (90, 0.1, 2)]:
            document = Document.from_bytes(tiff(shade), "a.tif", reader=Pages({shade: "1.25"}, left=left))
            (box,) = reader.run_detailed(document).sources["amounts.0"].boxes
            assert (box.left, len(model.requests)) == (left, requests)


def test_each_turn_of_a_stored_conversation_shows_only_its_own_pages(tmp_path):
    model = Lister()
    for document in (scan("Paid 1.25"), scan("Acme", "Paid 2.25")):
        chat = Conversation(extractor(Amounts, model, images=True), "a", SqliteStore(tmp_path / "chats.db"))
        result = chat.run_detailed(document)
    assert result.sources["amounts.0"].page == 2
    assert [shades(message) for message in model.requests[-1].messages] == [[], [], [10, 20]]


def test_boxes_outlast_text_tools_compaction_and_a_pause(tmp_path):
    @use(TextTools(guidance="minimal"), Compaction(900, "drop_oldest"))
    class Payer(Agent[str, Bill]):
        @tool(approval=True)
        def pay(self) -> str:
            return "Paid."

    def chat(**options):
        return Conversation(Payer(), "a", SqliteStore(tmp_path / "chats.db"), **options)

    history = [Message.user("Old words. " * 500), Message.assistant("Yes.")]
    document = scan("Acme", "Total 9.00")
    with scripted('<tool_call>{"name": "pay", "arguments": {}}</tool_call>', '{"total": 9}') as model:
        with pytest.raises(ApprovalRequired):
            chat(history=history).run(document)
        with chat().stream_resume(approve=[chat().pending[0].id]) as stream:
            list(stream)
    assert stream.result.sources["total"].boxes == document.span(12, 16).boxes != ()
    assert "Old words" not in model.requests[-1].messages[0].text


def test_an_input_guard_sees_the_whole_mail_before_any_chunk_is_sent(mail):
    @use(Chunked(max_tokens=50))
    class Careful(Agent[Document, Amounts]):
        @guard("input")
        def no_scans(self, document):
            return not document.pages

    with scripted(), pytest.raises(GuardError):
        Careful().run(mail)
