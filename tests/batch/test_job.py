import asyncio
import itertools
import pickle
import signal
import sqlite3
import threading
import time
from dataclasses import dataclass
from decimal import Decimal
from enum import Enum

import pytest
from pydantic import BaseModel, RootModel

from axar import Agent, system_prompt, tool, using
from axar.batch import arun_batch, run_batch
from axar.errors import AuthError, DefinitionError, InputError, LimitError, ModelError, OutputError, RateLimitError
from axar.extraction import extractor
from axar.extraction._chunking.middleware import Chunked
from axar.middleware._limits import Limits
from axar.results import Usage
from axar.testing import ScriptedModel
from tests.support.server import Say, call, error, stall


def said(request):
    return request.body["messages"][-1]["content"]


def outputs(batch):
    return [row.output for row in batch]


def test_rows_are_in_input_order_and_can_be_read_again(served, checkpoint):
    async def first_is_last(request):
        if said(request) == "a":
            await served.await_for(lambda: len(served.requests) == 5)
        return said(request).upper()

    served.handler = first_is_last
    batch = run_batch(Agent(), iter("abcde"), concurrency=2, checkpoint=checkpoint)
    assert outputs(batch) == outputs(batch) == outputs(pickle.loads(pickle.dumps(batch))) == list("ABCDE")
    assert (len(batch), batch[-1].index, outputs(batch[1:4:2]), served.peak) == (5, 4, ["B", "D"], 2)
    assert batch.usage == batch.spent and (batch.usage.requests, batch.usage.input_tokens) == (5, 50)
    assert repr(batch).startswith("Batch(5 rows, 0 failed")
    with pytest.raises(IndexError):
        batch[5]


def test_no_inputs_give_no_rows(served, checkpoint):
    batch = run_batch(Agent(), [], checkpoint=checkpoint)
    assert (list(batch), batch.usage, batch.records()) == ([], Usage(), [])


def test_failures_are_values_and_are_counted(served, checkpoint):
    class Broken(Exception):
        def __init__(self, code, reason):
            super().__init__(f"{code}: {reason}")
            self.code = code

    class Counter(Agent[str, int]):
        @tool
        def fail(self) -> str:
            """Fail."""
            raise Broken(7, "out of order")

    replies = {"good": "1", "words": "many", "tool": call("fail"), "400": error(400)}
    served.handler = lambda request: replies.get(said(request), "still many")
    inputs = ["words", "tool", "400", 5, "", FileNotFoundError(2, "No such file", "a.pdf"), "good"]
    batch = run_batch(Counter(), inputs, checkpoint=checkpoint)

    kinds = [OutputError, Broken, ModelError, InputError, InputError, FileNotFoundError, type(None)]
    assert [type(row.error) for row in batch] == kinds
    assert (batch[0].error.raw, batch[0].error.usage.requests, len(batch[0].error.messages)) == ("still many", 3, 6)
    assert (batch[1].error.code, str(batch[1].error)) == (7, "7: out of order")
    assert (batch[2].error.status, batch[5].error.filename) == (400, "a.pdf")
    assert (batch.failed, batch.usage.requests, batch[6].output) == (6, 6, 1)


@pytest.mark.parametrize(
    ("reply", "kind"),
    [
        (error(401), AuthError),
        (error(404), ModelError),
        (error(400, "The model `x` does not exist"), ModelError),
        (error(429, code="insufficient_quota"), RateLimitError),
        (error(429, headers={"Retry-After": "9999"}), RateLimitError),
    ],
)
def test_a_failure_of_the_whole_job_stops_it_at_once(served, checkpoint, reply, kind):
    served.handler = lambda request: {"0": stall(), "1": "one", "2": reply}[said(request)]
    with pytest.raises(kind) as stop:
        run_batch(Agent(), map(str, itertools.count()), concurrency=2, checkpoint=checkpoint)
    assert [(row.index, row.output) for row in stop.value.batch] == [(1, "one")]
    assert stop.value.batch.spent.requests == len(served.requests) == 3
    served.wait_for(lambda: served.abandoned == 1)


def test_a_bad_key_in_a_later_chunk_stops_the_job(served):
    served.queue({"value": ["a"]}, error(401))
    reader = extractor(list[str], chunked=Chunked(max_tokens=60, concurrency=1))
    with pytest.raises(AuthError):
        run_batch(reader, ["word " * 200] * 3, concurrency=1)


def test_a_mistake_in_the_agent_stops_the_job(served):
    class Wrong(Agent):
        @system_prompt
        def prompt(self):
            return 5

    with pytest.raises(DefinitionError, match="Wrong.prompt"):
        run_batch(Wrong(), ["a"])


def test_one_budget_covers_the_call_and_paid_replies_are_kept(served, path):
    limits, inputs = Limits(requests=10), [str(n) for n in range(25)]
    for finished in (10, 20):
        with pytest.raises(LimitError) as stop:
            run_batch(Agent(), inputs, concurrency=4, limits=limits, checkpoint=path)
        assert len(stop.value.batch) == len(served.requests) == finished
    batch = run_batch(Agent(), inputs, limits=limits, checkpoint=path)
    assert (batch.reused, batch.spent.requests, batch.usage.requests) == (20, 5, 25)


@pytest.mark.parametrize("limits", [Limits(tokens=40), Limits(dollars=1e-5)])
def test_a_budget_in_tokens_or_dollars(served, limits):
    with pytest.raises(LimitError) as stop:
        run_batch(Agent(), ["a"] * 9, concurrency=1, limits=limits)
    assert len(stop.value.batch) == len(served.requests) == 3


def test_dollars_of_an_unpriced_model_stop_the_job(server):
    with using(model="direct:unheard-of", **server.settings), pytest.raises(LimitError, match="price"):
        run_batch(Agent(), ["a"], limits=Limits(dollars=1))


def test_rate_limits_slow_the_job_and_fail_no_row(served):
    def three_at_once(request):
        return error(429, headers={"Retry-After": "0"}) if served.open > 3 else Say("fine", delay=0.005)

    served.handler = three_at_once
    batch = run_batch(Agent(), ["a"] * 150, concurrency=32)
    assert batch.failed == 0 and 150 < batch.usage.requests < 260


def test_the_whole_job_waits_as_long_as_it_is_told_and_then_speeds_up(served):
    times = []
    served.queue(error(429, headers={"Retry-After": "0.2"}))
    served.handler = lambda request: times.append(time.monotonic()) or Say("fine", delay=0.02)
    started = time.monotonic()
    with using(max_retries=0):
        batch = run_batch(Agent(), ["a", "b"], concurrency=1)
    assert isinstance(batch[0].error, RateLimitError) and times[0] - started >= 0.2

    served.queue(error(429))
    served.handler = lambda request: times.append(served.open) or Say("fine", delay=0.02)
    assert run_batch(Agent(), ["a"] * 40, concurrency=4).failed == 0 and max(times[-12:]) > 2


def test_a_lone_row_keeps_to_max_retries(served):
    served.handler = lambda request: error(429, headers={"Retry-After": "0"})
    assert isinstance(run_batch(Agent(), ["a"])[0].error, RateLimitError) and len(served.requests) == 3


def test_inputs_are_read_lazily_and_a_blocked_iterable_stalls_no_request(served):
    ahead = []

    def inputs():
        for n in range(20):
            ahead.append(n - len(served.requests))
            yield str(n)
        served.wait_for(lambda: len(served.requests) == 20)

    assert len(run_batch(Agent(), inputs(), concurrency=3)) == 20 and max(ahead) <= 3


async def test_a_cursor_is_read_on_its_own_thread(served):
    query = "VALUES ('a'), ('b'), ('c')"
    db = sqlite3.connect(":memory:")
    db.row_factory = lambda cursor, row: row[0]

    def with_own_connection():
        own = sqlite3.connect(":memory:")
        yield from (text for (text,) in own.execute(query))
        own.close()

    async def later():
        for text in "abc":
            yield text

    assert outputs(run_batch(Agent(), (text for text in db.execute(query)), concurrency=1)) == list("ABC")
    for inputs in (db.execute(query), with_own_connection(), later()):
        assert outputs(await arun_batch(Agent(), inputs, concurrency=1)) == list("ABC")
    db.close()


def test_an_iterable_that_fails_keeps_the_rows_it_gave(served, checkpoint):
    def inputs():
        yield from "ab"
        raise OSError("gone")

    with pytest.raises(OSError, match="gone") as stop:
        run_batch(Agent(), inputs(), checkpoint=checkpoint)
    assert outputs(stop.value.batch) == ["A", "B"]


def test_ctrl_c_stops_and_keeps_the_rows(served, checkpoint):
    def handler(request):
        if said(request) != "c":
            return "fine"
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        return stall()

    served.handler = handler
    with pytest.raises(KeyboardInterrupt) as stop:
        run_batch(Agent(), iter("abcd"), concurrency=1, checkpoint=checkpoint)
    served.handler = lambda request: "fine"
    assert len(stop.value.batch) == 2
    assert run_batch(Agent(), list("abcd"), checkpoint=checkpoint).reused == (2 if checkpoint else 0)


async def test_cancelling_lets_go_of_the_checkpoint(served, path):
    served.queue("one", stall())
    task = asyncio.create_task(arun_batch(Agent(), ["a", "b"], concurrency=1, checkpoint=path))
    await served.await_for(lambda: len(served.requests) == 2)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert outputs(await arun_batch(Agent(), ["a", "b"], checkpoint=path)) == ["one", "B"]


def test_a_tool_may_run_an_agent_on_a_loop_of_its_own(served, checkpoint):
    class Outer(Agent):
        @tool
        def ask(self) -> str:
            """Ask."""
            return asyncio.run(Agent().arun("inner"))

    served.queue(call("ask"))
    (row,) = run_batch(Outer(), ["a"], concurrency=1, checkpoint=checkpoint)
    assert (row.output, row.usage.requests) == ("INNER", 3)


def test_the_bar_shows_rate_errors_and_cost_on_stderr(served, capsys):
    run_batch(Agent(), ["a"])
    assert capsys.readouterr() == ("", "")
    run_batch(Agent(), ["a", 5] + ["b"] * 28, progress=True)
    out, err = capsys.readouterr()
    assert not out and all(part in err for part in ("30/30", "row", "1 errors", "435 tokens", "$0.0001"))


@pytest.mark.parametrize(
    "wrong", [{"agent": Agent}, {"concurrency": 0}, {"checkpoint": True}, {"limits": 5}, {"engine": "spark"}]
)
def test_bad_arguments_are_named(served, wrong):
    with pytest.raises(DefinitionError, match=next(iter(wrong))):
        run_batch(**{"agent": Agent(), "inputs": ["a"]} | wrong)


@pytest.mark.parametrize("inputs", ["text", {"a": 1}, 5, type("DataFrame", (list,), {})()])
def test_one_input_is_not_taken_apart(served, inputs):
    with pytest.raises(InputError, match="Pass"):
        run_batch(Agent(), inputs)


class Kind(Enum):
    FOOD = "food"


@dataclass
class Place:
    city: str


class Receipt(BaseModel):
    cost: Decimal
    kind: Kind
    place: Place | None
    tags: RootModel[list[str]]


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_records_make_a_frame(library):
    reply = {"cost": "1.10", "kind": "food", "place": {"city": "Oslo"}, "tags": ["a"]}
    with using(model=ScriptedModel([reply | {"place": None}] + [reply] * 150)):
        records = run_batch(Agent[str, Receipt](), ["a"] * 151 + [5], concurrency=1).records()
    frame = pytest.importorskip(library).DataFrame(records)
    assert list(frame.columns)[:6] == ["index", "output.cost", "kind", "tags", "place.city", "error"]
    assert (frame["output.cost"][1], frame["kind"][1], frame["place.city"][1]) == (Decimal("1.10"), "food", "Oslo")
    assert len(frame) == 152 and frame["error"][151].startswith("InputError: ")


def test_an_answer_without_fields_is_one_column(served):
    assert run_batch(Agent(), ["a"]).records()[0]["output"] == "A"
