"""Files that the first release wrote open whole, and nothing in them is paid for again. Never write them anew."""

import shutil
import subprocess
import sys

import pydantic
import pytest

from axar import Conversation, Span, run_batch, using
from axar.middleware import Cache
from axar.stores import SqliteStore
from axar.testing import ScriptedModel, call
from tests.formats import checkpoint_sample as sample
from tests.formats import pdf_sample
from tests.formats.cache_sample import sample_run
from tests.formats.jobs import JOBS
from tests.formats.record import CACHE, CHECKPOINT, RELEASED, run_job
from tests.support.shop import Desk, Shop, script


def test_conversations_open_and_resume(tmp_path):
    store = SqliteStore(shutil.copy(RELEASED / "conversations-1.db", tmp_path))
    assert store.list() == ["compacted", "killed", "nested", "parts", "paused"]

    parts = Conversation(Shop(), "parts", store).messages
    kinds = " ".join(type(part).__name__ for message in parts for part in message.parts)
    assert kinds == "Text Attachment Attachment Thought ToolCall ToolReturn ProviderActivity Text Citation"
    assert (parts[0].parts[1].data, parts[1].native, parts[2].parts[0].meta) == (b"\x89PNG", {"sig": "s"}, {"row": 1})

    shop = Shop()
    for agent, id, replies in [(shop, "paused", ["Done."]), (Desk(shop), "nested", ["Refunded.", "Done."])]:
        chat = Conversation(agent, id, store)
        with script(*replies):
            assert chat.resume(approve=[chat.pending[0].id]) == "Done."
    with script("Sorry.") as model:
        Conversation(shop, "killed", store).resume()
    assert model.requests[0].messages[-1].parts[0].status == "unknown"
    assert shop.ran == ["refund 12", "refund 13"]

    chat = Conversation(shop, "compacted", store)
    with script(call("look", order=1), "Late.") as model:
        chat.run("And now?")
    assert (chat.summary.entities, chat.usage.requests) == (["Ada"], 3)
    assert "Ada" in model.requests[0].messages[0].text
    assert len(model.requests[0].messages) < 10 < len(chat.messages)


@pytest.mark.parametrize("name", ["cache-1.db", "cache-1.json"])
def test_caches_still_hit(tmp_path, name):
    assert sample_run(Cache(shutil.copy(RELEASED / name, tmp_path), replay=True)).n == 7


def test_a_stopped_checkpoint_resumes(tmp_path):
    path = shutil.copy(RELEASED / "checkpoint-1.db", tmp_path)
    with using(model=(model := ScriptedModel([sample.REPLY]))):
        batch = run_batch(sample.Reader(), sample.INPUTS, checkpoint=path)
    assert [row.output for row in batch] == [sample.Receipt(**sample.REPLY)] * 2
    assert batch[0].reused and batch[0].sources == {"total": Span(4, 8, "1.10")}
    assert len(model.requests) == 1 and batch[1].usage.requests == 2


@pytest.mark.parametrize("name", JOBS)
def test_a_finished_job_is_reused_and_replayed(tmp_path, name):
    if name == "extractor, every type" and pydantic.VERSION.startswith("2.13."):
        pytest.skip("The file was written under pydantic 2.14, which gives a NamedTuple another key.")
    fresh, _ = run_job(name)
    reused, requests = run_job(name, checkpoint=shutil.copy(CHECKPOINT, tmp_path))
    assert (reused.reused, requests) == (True, 0)
    assert (reused.output, reused.sources, reused.usage) == (fresh.output, fresh.sources, fresh.usage)

    replayed, requests = run_job(name, Cache(shutil.copy(CACHE, tmp_path), replay=True))
    assert (replayed.error, requests) == (None, 0)
    assert (replayed.output, replayed.sources) == (fresh.output, fresh.sources)


def test_a_pickled_document_opens_in_a_new_process():
    code = "import pickle, sys; document = pickle.load(sys.stdin.buffer); print(document.name, document.pages)"
    pickled = (RELEASED / "document.pickle").read_bytes()
    assert subprocess.check_output([sys.executable, "-c", code], input=pickled) == b"a.pdf ['Total 5']\n"


def test_a_pdf_that_was_read_rightly_is_not_paid_for_again(tmp_path):
    pytest.importorskip("pypdfium2")  # This file also runs in an install with no extras.
    path = shutil.copy(RELEASED / "pdfs-checkpoint-1.db", tmp_path)
    documents = pdf_sample.documents()
    for replies in ([pdf_sample.REPLIES[0]], []):
        with using(model=ScriptedModel(replies)):
            batch = run_batch(pdf_sample.reader, documents, checkpoint=path)
        assert [row.reused for row in batch] == [True, True, not replies]
        for row, document in zip(batch, documents, strict=True):
            for span, text in zip(row.sources.values(), ["Acme Ltd", "29.99"], strict=True):
                assert span.text == document[span.start : span.end] == text
                assert span.boxes == document.span(span.start, span.end).boxes != ()


@pytest.mark.parametrize("name", ["pdfs-cache-1.db", "pdfs-cache-1.json"])
def test_a_cache_still_answers_for_a_pdf_that_was_read_rightly(tmp_path, name):
    pytest.importorskip("pypdfium2")
    model = ScriptedModel([pdf_sample.REPLIES[0]])
    with using(Cache(shutil.copy(RELEASED / name, tmp_path)), model=model):
        results = [pdf_sample.reader.run_detailed(document) for document in pdf_sample.documents()]
    assert [result.steps[0].cached for result in results] == [True, True, False]
    assert all(result.sources["total"].boxes for result in results)
