"""What the jobs store, as JSON data without times and random ids.

`python -m tests.formats.record` writes the golden values and files. Run it only with a release's own code on the path.
"""

import json
import re
import sqlite3
import tempfile
from contextlib import closing, suppress
from datetime import UTC, datetime
from pathlib import Path

from axar import Conversation, output, run_batch, using
from axar.errors import ApprovalRequired, AuthError
from axar.messages import Citation, Message, ProviderActivity, Text, Thought, ToolCall, ToolReturn
from axar.middleware import Cache
from axar.stores import MemoryStore
from axar.testing import call
from tests.formats.jobs import JOBS, PICTURE, SHORT, Bill, Clerk, Manager, Stockist

RELEASED = Path(__file__).parent / "released"
GOLDEN, CHECKPOINT, CACHE = RELEASED / "jobs-1.json", RELEASED / "jobs-checkpoint-1.db", RELEASED / "jobs-cache-1.db"
NOON = datetime(2026, 1, 2, 12, tzinfo=UTC)
_TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d+\+00:00")


@output(Bill)
class Reader(Stockist):
    pass


def run_job(name, *middleware, checkpoint=None, stop_at=None):
    """The job's one row, or `None` if it was stopped, and the number of requests that were sent."""
    job, row = JOBS[name], None
    agent, own = job.make()
    model = Clerk(job.script, stop_at)
    given = f"{job.input}\n({name})" if isinstance(job.input, str) else job.input  # Jobs share a file, but no key.
    with using(*own, *middleware, model=model, nested=True, **job.settings), suppress(AuthError):
        (row,) = run_batch(agent, [given], checkpoint=checkpoint)
    return row, model.requests


def table(path, query):
    with closing(sqlite3.connect(path)) as database:
        return database.execute(query).fetchall()


def timeless(text):
    return json.loads(_TIME.sub("a time", text if isinstance(text, str) else text.decode()))


def in_order(data):
    """A model's set of given fields is written in the order of its hashes."""
    if isinstance(data, dict):
        return {key: in_order(value) for key, value in data.items()}
    if not isinstance(data, list):
        return data
    if len(data) == 4 and isinstance(data[0], dict) and isinstance(data[1], list) and data[2:] == [None, None]:
        return [in_order(data[0]), sorted(data[1]), None, None]
    return [in_order(item) for item in data]


def stored_by(name, folder):
    """All that one job stores: its row, the replies of the same row stopped at its last request, and its cache."""
    cache = {}
    row, requests = run_job(name, Cache(store=cache), checkpoint=folder / "whole.db")
    assert row.error is None, row.error
    run_job(name, checkpoint=folder / "stopped.db", stop_at=requests)
    ((key, data),) = table(folder / "whole.db", "SELECT key, data FROM rows")
    replies = table(folder / "stopped.db", "SELECT key, data FROM replies")
    return {
        "row key": key.hex(),
        "row": in_order(json.loads(data)),
        "reply keys": [key.hex() for key, _ in replies],
        "first reply": timeless(replies[0][1]) if replies else None,
        "cache keys": sorted(cache),
        "first cache entry": json.loads(cache[min(cache)]) | {"created": "a time"},
    }


def conversation_entries():
    """The entries of a conversation with every kind of part and of note."""

    def at_noon(role, *parts, **more):
        return Message(role, parts, timestamp=NOON, **more)

    seed = [
        at_noon("user", Text("Hello"), PICTURE, name="ada"),
        at_noon("assistant", Thought("Hm."), ToolCall("a", "look", "{}"), provider="p", native={"signature": "s"}),
        at_noon("tool", ToolReturn("a", "look", "Jars. " * 99, "ok", (PICTURE,), {"row": 1})),
        at_noon("assistant", ProviderActivity("search", {"q": "jars"}), Text("Many."), Citation("u", "t", "x")),
        at_noon("user", Text("Order some.")),
        at_noon("assistant", ToolCall("b", "order", '{"jars": 1}'), ToolCall("c", "order", '{"jars": 2}')),
    ]
    store = MemoryStore()
    chat = Conversation(Stockist(), "chat", store, history=seed)
    with using(model=Clerk(), nested=True):
        with suppress(ApprovalRequired):
            chat.resume()
        first, second = chat.pending
        chat.resume(approve=[first.id], deny={second.id: "One is enough."})
        chat.compact("summarize")

    others = {
        "nested": (Manager(), [call("stockist", input="Order."), call("order", jars=1)]),
        "cited": (Reader(), [call("order", jars=1)]),
    }
    for id, (agent, script) in others.items():
        with using(model=Clerk(script), nested=True), suppress(ApprovalRequired):
            Conversation(agent, id, store).run(SHORT)
    return {id: [_without_chance(entry, keys=id == "chat") for entry in store.read(id)] for id in store.list()}


def _without_chance(entry, keys):
    """A call's key holds the time of its reply, so only that of a seeded reply is the same every time."""
    data = timeless(entry if keys else re.sub(r"[0-9a-f]{32}", "a key", entry))
    return data | {"id": len(data["id"]), "owner": data["owner"] and sorted(data["owner"])}


def record():
    golden = {"conversations": conversation_entries(), "jobs": {}}
    for name in JOBS:
        with tempfile.TemporaryDirectory() as folder:
            golden["jobs"][name] = stored_by(name, Path(folder))
        run_job(name, checkpoint=CHECKPOINT)
        run_job(name, Cache(CACHE))
    GOLDEN.write_text(json.dumps(golden, indent=1) + "\n")


if __name__ == "__main__":
    record()
