"""A change of `uncited` pays only for the rows that it affects."""

import shutil
from dataclasses import replace

import pytest
from pydantic import BaseModel

from axar import Cited, extractor, run_batch
from axar.errors import AuthError
from tests.formats.jobs import JOBS, reading
from tests.formats.record import CHECKPOINT, run_job
from tests.support.server import error


class Bill(BaseModel):
    shop: Cited[str]


@pytest.fixture
def job(served, path):
    """The model always says Aldi. A job gives its rows, and the texts that it has paid for."""
    served.handler = lambda request: {"shop": "Aldi"}

    def run(uncited, texts=("Aldi", "Lidl", "Aldi")):
        served.requests.clear()
        batch = run_batch(extractor(Bill, uncited=uncited, reasks=1), texts, checkpoint=path)
        states = ["failed" if row.error else "flagged" if row.doubtful else "clean" for row in batch]
        return states, [request.body["messages"][1]["content"] for request in served.requests]

    return run


def test_from_error_to_flag(job):
    job("error")
    assert job("flag") == (["clean", "flagged", "clean"], ["Lidl", "Lidl"])
    assert job("flag") == (["clean", "flagged", "clean"], [])


def test_from_flag_to_error_and_back(job):
    job("flag")
    for _ in range(2):
        assert job("error") == (["clean", "failed", "clean"], ["Lidl", "Lidl"])
    assert job("flag") == (["clean", "flagged", "clean"], [])


def test_a_row_that_once_failed_is_found_where_it_later_succeeded(job, served):
    job("error", ["Lidl"])
    served.queue({"shop": "Lidl"})
    job("flag", ["Lidl"])
    assert job("error", ["Lidl"]) == (["clean"], [])


def test_the_replies_of_an_unfinished_row_are_kept_too(job, served):
    served.queue({"shop": "Aldi"}, error(401))
    with pytest.raises(AuthError):
        job("error", ["Lidl"])
    assert job("flag", ["Lidl"]) == (["flagged"], ["Lidl"])
    assert job("error", ["Lidl"]) == (["failed"], ["Lidl", "Lidl"])


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("extractor", {"uncited": "flag"}),
        ("extractor, options", {"uncited": "error", "instructions": "Be exact.", "mode": "prompt", "chunked": False}),
    ],
)
def test_so_are_the_rows_of_the_first_release(monkeypatch, tmp_path, name, options):
    fresh, _ = run_job(name)
    monkeypatch.setitem(JOBS, name, replace(JOBS[name], make=reading(**options)))
    row, requests = run_job(name, checkpoint=shutil.copy(CHECKPOINT, tmp_path))
    assert (row.reused, requests) == (True, 0)
    assert (row.output, row.sources) == (fresh.output, fresh.sources)
