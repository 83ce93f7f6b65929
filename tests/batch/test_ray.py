"""On one real local Ray with two CPUs, so two workers."""

import json
import os
import signal
import subprocess
import sys
import threading
from decimal import Decimal
from functools import partial
from unittest.mock import patch

import pytest
from click.testing import CliRunner
from pydantic import BaseModel

from axar import Agent, Cited, Document, bind, evaluate, handoff, tool, using
from axar.batch import arun_batch, run_batch
from axar.batch._ray_start import connect
from axar.cli import main
from axar.documents import Word
from axar.errors import AuthError, AxarError, DefinitionError, InputError, LimitError, OutputError
from axar.extraction import extractor
from axar.extraction._chunking.middleware import Chunked
from axar.middleware._limits import Limits
from tests.formats.record import RELEASED
from tests.formats.review_sample import ANSWERS, REVIEWED
from tests.support.scans import tiff
from tests.support.server import call, error

ray = pytest.importorskip("ray")


@pytest.fixture(scope="module", autouse=True)
def cluster():
    with (
        patch.dict(os.environ, RAY_ADDRESS=""),
        patch.object(ray, "init", partial(ray.init, num_cpus=2, object_store_memory=100 * 2**20)),
    ):
        connect()
    yield
    ray.shutdown()


@pytest.fixture
def served(server):
    with using(model="direct:gpt-4o-mini", temperature=0.25, **server.settings):
        yield server


class Bill(BaseModel):
    totals: list[Cited[Decimal]]


class Worker(Agent):
    @tool
    def process(self, die: bool = False) -> int:
        """Give the id of this process."""
        if die:
            os._exit(1)
        return os.getpid()


def ask_process(request):
    last = request.body["messages"][-1]
    return last["content"] if last["role"] == "tool" else call("process", die=last["content"] == "die")


def test_an_evaluation_sees_the_tool_calls_of_workers(served):
    served.handler = ask_process
    [case] = evaluate(Worker(), [("Go", "1")], engine="ray").cases
    assert [(call.name, call.result) for call in case.tool_calls] == [("process", case.output)]
    assert case.output != str(os.getpid())


def test_rows_equal_local_ones_and_share_their_checkpoint(served, tmp_path):
    def totals(request):
        text = request.body["messages"][-1]["content"]
        if "bad" in request.text:
            return "no"
        return {"totals": [word for word in text.split() if word[0].isdigit()]}

    served.handler = totals
    reader = extractor(Bill, chunked=Chunked(max_tokens=60, overlap=0))
    inputs = ["Pay 1.10 now", "Pay 2.20 " + "and wait. " * 40 + "Pay 3.30 then", "bad", 7]
    far = run_batch(reader, inputs, engine="ray", checkpoint=tmp_path / "job.db")
    assert {request.body["temperature"] for request in served.requests} == {0.25}
    near = run_batch(reader, inputs)

    assert far[:2] == near[:2] and far.usage == far.spent == near.usage
    assert far[1].usage.requests > 1 and far[1].output == Bill(totals=["2.20", "3.30"])
    assert far[1].sources["totals.1"].text == "3.30"
    assert [type(row.error) for row in far[2:]] == [OutputError, InputError] and far[2].error.raw == "no"
    assert run_batch(reader, inputs, checkpoint=tmp_path / "job.db").reused == 2


async def test_a_killed_worker_costs_only_its_open_requests(served, tmp_path):
    asked, killed = [], []

    def handler(request):
        first, last = request.body["messages"][0]["content"], request.body["messages"][-1]
        if last["role"] == "user":
            asked.append(first)
        elif first == "8" and not killed:
            killed.append(last["content"])
            os.kill(int(last["content"]), signal.SIGKILL)
        return ask_process(request)

    served.handler = handler
    inputs = [str(n) for n in range(16)]
    batch = await arun_batch(Worker(), inputs, concurrency=4, engine="ray", checkpoint=tmp_path / "job.db")

    processes = {row.output for row in batch}
    assert killed and batch.failed == 0 and len(batch) == 16
    assert len(processes) >= 2 and str(os.getpid()) not in processes and batch[8].output != killed[0]
    assert asked.count("8") == 1 and len(asked) <= 16 + 3


def test_a_row_that_kills_its_worker_fails_alone(served):
    served.handler = ask_process
    batch = run_batch(Worker(), ["a", "die", "b"], concurrency=1, engine="ray")
    assert [type(row.error) for row in batch] == [type(None), AxarError, type(None)]
    assert "worker that ran this row died" in str(batch[1].error)


def test_a_bad_key_and_a_budget_stop_the_job(served):
    served.queue("fine", error(401))
    with pytest.raises(AuthError) as stop:
        run_batch(Agent(), list("abcd"), concurrency=1, engine="ray")
    assert [row.output for row in stop.value.batch] == ["fine"]

    served.handler = lambda request: "fine"
    with pytest.raises(LimitError) as stop:
        run_batch(Agent(), ["a"] * 50, concurrency=2, engine="ray", limits=Limits(tokens=60))
    assert 4 <= len(stop.value.batch) <= 5


def test_what_cannot_travel_is_named(served):
    agent = Worker()
    agent.lock = threading.Lock()
    with pytest.raises(DefinitionError, match="cannot be sent"):
        run_batch(agent, ["a"], engine="ray")
    assert isinstance(run_batch(Agent[object, str](), [[Unsendable()]], engine="ray")[0].error, InputError)

    agent.lock = Unloadable()
    with pytest.raises(DefinitionError, match="cannot load the agent.*nowhere_to_be_found"):
        run_batch(agent, ["a"], engine="ray")


class Unsendable(str):
    def __reduce__(self):
        raise TypeError("no")


class Unloadable:
    def __reduce__(self):
        return __import__, ("nowhere_to_be_found",)


SCRIPT = """
import sys
from decimal import Decimal
from click.testing import CliRunner
from pydantic import BaseModel
from axar import Agent, Cited, model, tool
from axar.batch import run_batch

class Bill(BaseModel):
    total: Cited[Decimal]

class Declined(Exception):
    pass

@model("direct:gpt-4o-mini", api_base=sys.argv[1])
class Reader(Agent[str, Bill]):
    @tool
    def charge(self) -> str:
        "Charge the card."
        raise Declined("no funds")

good, bad = run_batch(Reader(), ["Pay 1.10", "Charge it"], concurrency=1, engine="ray", progress=True)
assert good.output == Bill(total="1.10") and good.sources["total"].start == 4, good
assert isinstance(bad.error, Declined) and str(bad.error) == "no funds", bad
"""


def test_an_agent_in_main_runs_on_an_existing_cluster(server, tmp_path):
    server.queue(json.dumps({"total": "1.10"}), call("charge"))
    (script := tmp_path / "job.py").write_text(SCRIPT)
    address = ray.get_runtime_context().gcs_address
    env = os.environ | {"RAY_ADDRESS": address, "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    done = subprocess.run([sys.executable, script, server.url], env=env, capture_output=True, text=True)
    assert done.returncode == 0 and "2/2" in done.stderr, done.stderr


def test_the_local_cluster_stays_on_loopback_with_no_dashboard():
    assert [node["NodeManagerAddress"] for node in ray.nodes()] == ["127.0.0.1"]
    assert "dashboard" not in ray._private.worker._global_node.all_processes


def test_ocr_runs_on_the_workers_once_and_boxes_come_back(served, tmp_path):
    log = tmp_path / "processes"

    def reader(png):
        with log.open("a") as file:
            file.write(f"{os.getpid()}\n")
        return [Word("Total", 0.1, 0.1, 0.2, 0.12), Word("9.00", 0.21, 0.1, 0.3, 0.12)]

    def broken(png):
        raise ValueError("out of paper")

    served.handler = lambda request: '{"totals": [9]}'
    inputs = [partial(Document.from_bytes, tiff(10), "a.tif", reader=each) for each in (reader, broken)]
    for reused in (0, 1):
        batch = run_batch(extractor(Bill, images=True), inputs, engine="ray", checkpoint=tmp_path / "job.db")
        assert batch[0].sources["totals.0"].boxes == ((1, 0.21, 0.1, 0.3, 0.12),)
        assert "out of paper" in str(batch[1].error)
        assert batch.reused == reused
    (process,) = log.read_text().split()
    assert int(process) != os.getpid()
    (request,) = served.requests
    assert "data:image/jpeg" in json.dumps(request.body)


def test_a_bound_key_a_handoff_and_a_final_tool_work_on_the_workers(served):
    class Echo(Agent):
        @tool(final=True)
        def say(self, text: str) -> str:
            return text

    class Front(Agent):
        @handoff
        def over(self):
            return Echo()

    served.handler = lambda request: call("say", text=request.key) if "handed over" in request.text else call("over")
    batch = run_batch(bind(Front(), api_key="tenant"), ["a", "b"], engine="ray")
    assert [row.output for row in batch] == ["tenant"] * 2


def test_the_command_gives_a_learned_files_judgement_from_the_workers(served, tmp_path, monkeypatch):
    def extract(output, *options):
        arguments = ["extract", "tests.formats.learned_sample:Order", *map(str, files), "-o", output, *options]
        arguments += ["--learned", str(RELEASED / "learned-1.json"), "--uncited", "flag", "--set", "reasks=0"]
        assert CliRunner().invoke(main, arguments, catch_exceptions=False).exit_code == 0
        return (tmp_path / output).read_text("utf-8")

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("axar.cli._target.send_by_value", lambda folder: None)  # It would last for the other tests.
    files = [REVIEWED / "docs" / name for name in ("3.pdf", "4.txt")]
    served.handler = lambda request: ANSWERS[2 if "Vale Foods" in request.body["messages"][-1]["content"] else 3]
    on_ray = extract("ray.jsonl", "--engine", "ray")
    assert all(f'"{key}"' in on_ray for key in ("boxes", "doubtful", "confidence"))
    assert on_ray == extract("local.jsonl") == extract("resumed.jsonl", "--checkpoint", "ray.jsonl.axar.db")
    assert len(served.requests) == 4
