"""Inputs that are files."""

import asyncio
import sqlite3
import sys
import threading
from contextlib import closing
from functools import partial
from pathlib import Path

import pytest

from axar import Agent, Document, arun_batch, run_batch
from axar.documents import _scanning
from axar.errors import AuthError, InputError
from tests.support.scans import Pages, tiff
from tests.support.server import error

TEXTS = {10: "one", 20: "two", 30: "three", 40: "four"}


@pytest.fixture
def files(tmp_path):
    paths = [tmp_path / f"{shade}.tif" for shade in TEXTS]
    for shade, path in zip(TEXTS, paths, strict=True):
        path.write_bytes(tiff(shade))
    return paths


@pytest.fixture
def two_cores(monkeypatch):
    monkeypatch.setattr(_scanning, "cores", lambda: 2)
    _scanning._free_cores.cache_clear()
    yield
    _scanning._free_cores.cache_clear()


def loads(files, reader):
    return [partial(Document.load, file, reader=reader) for file in files]


def test_a_path_is_read_and_a_bad_file_fails_only_its_row(served, tmp_path, checkpoint):
    (tmp_path / "a.txt").write_text("hello")
    (tmp_path / "b.pdf").write_bytes(b"%PDF-1.7 nothing")
    inputs = [tmp_path / "b.pdf", tmp_path / "a.txt", tmp_path / "missing.txt", str(tmp_path / "a.txt")]
    batch = run_batch(Agent(), inputs, checkpoint=checkpoint)
    assert [row.output for row in batch] == [None, "HELLO", None, inputs[3].upper()]
    assert [type(row.error) for row in batch][::2] == [InputError, InputError]


def test_a_missing_extra_fails_only_the_files_that_need_it(served, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "docx", None)
    (tmp_path / "a.docx").write_bytes(b"PK")
    first, second = run_batch(Agent(), [tmp_path / "a.docx", "b"])
    assert "a.docx: cannot be read, since axar[docx] is not installed" in str(first.error)
    assert second.output == "B"


def test_an_agent_that_takes_a_path_gets_the_path(served):
    class Namer(Agent[Path, str]):
        pass

    assert run_batch(Namer(), [Path("a.txt")])[0].output == '"A.TXT"'


@pytest.mark.parametrize("as_generator", [False, True])
def test_a_resumed_job_repeats_no_ocr(served, files, path, as_generator):
    def job(reader):
        inputs = loads(files, reader)
        return run_batch(Agent(), (load() for load in inputs) if as_generator else inputs, checkpoint=path)

    first = Pages(TEXTS)
    second = Pages(TEXTS)
    assert [row.output for row in job(first)] == ["ONE", "TWO", "THREE", "FOUR"]
    assert job(second).reused == 4
    assert (sorted(first.read), second.read) == ([10, 20, 30, 40], [])


async def test_ocr_is_kept_when_an_async_generator_blocks_the_loop(served, files, path):
    reader = Pages(TEXTS)

    async def documents():
        yield Document.load(files[0], reader=reader)

    for _ in range(2):
        await arun_batch(Agent(), documents(), checkpoint=path)
    assert reader.read == [10]


def test_the_pages_of_a_row_that_failed_are_not_read_again(served, tmp_path, path):
    file = tmp_path / "long.tif"
    file.write_bytes(tiff(*TEXTS))
    reader = Pages(TEXTS)
    answer = served.handler
    served.handler = lambda request: error(401, "No such key")
    with pytest.raises(AuthError):
        run_batch(Agent(), loads([file], reader), checkpoint=path)
    served.handler = answer
    assert run_batch(Agent(), loads([file], reader), checkpoint=path)[0].output.split() == [
        "ONE",
        "TWO",
        "THREE",
        "FOUR",
    ]
    assert sorted(reader.read) == [10, 20, 30, 40]


def test_a_changed_file_another_reader_or_a_damaged_scan_is_read_again(served, files, path):
    class Other(Pages):
        pass

    def pages_read(reader):
        run_batch(Agent(), loads(files[:1], reader), checkpoint=path)
        return reader.read

    assert [pages_read(Pages(TEXTS)), pages_read(Other(TEXTS)), pages_read(Pages(TEXTS))] == [[10], [10], []]
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("UPDATE scans SET data = CAST('{}' AS BLOB)")
    assert pages_read(Pages(TEXTS)) == [10]
    files[0].write_bytes(tiff(20))
    assert pages_read(Pages(TEXTS)) == [20]


def test_pages_and_files_are_read_side_by_side(served, files, tmp_path, two_cores):
    pair = threading.Barrier(2, timeout=20)
    pages = Pages(TEXTS)

    def reader(png):
        pair.wait()
        return pages(png)

    assert run_batch(Agent(), loads(files, reader), concurrency=1).failed == 0
    assert len(Document.from_bytes(tiff(*TEXTS), "long.tif", reader=reader).pages) == 4


def test_files_are_read_while_a_request_waits_but_only_a_few_ahead(served, two_cores):
    opened = []
    ahead = threading.Event()
    seen_by_first_request = []

    def load(number):
        opened.append(number)
        if len(opened) == 5:
            ahead.set()
        return Document(str(number))

    def answer(request):
        if not seen_by_first_request:
            seen_by_first_request.append((ahead.wait(20), len(opened)))
        return "ok"

    served.handler = answer
    run_batch(Agent(), (partial(load, number) for number in range(30)), concurrency=1)
    assert seen_by_first_request == [(True, 5)]
    assert [request.body["messages"][-1]["content"] for request in served.requests] == list(map(str, range(30)))


async def test_a_stopped_job_stops_reading(served, two_cores):
    texts = dict.fromkeys(range(1, 41), "page")
    pages = Pages(texts)
    begun = threading.Event()
    stopped = threading.Event()
    ended = threading.Event()

    def reader(png):
        begun.set()
        stopped.wait(20)
        return pages(png)

    def load():
        try:
            return Document.from_bytes(tiff(*texts), "long.tif", reader=reader)
        finally:
            ended.set()

    job = asyncio.create_task(arun_batch(Agent(), [load]))
    await asyncio.to_thread(begun.wait, 20)
    job.cancel()
    await asyncio.wait([job])
    stopped.set()
    assert await asyncio.to_thread(ended.wait, 20)
    assert len(pages.read) <= 2
