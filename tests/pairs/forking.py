"""An app that is loaded once and then forked. `test_fork.py` runs its scenarios, each in a process of its own.

Children leave through `sys.exit`, as gunicorn's do, so whatever they inherited is also finalised.
"""

import asyncio
import faulthandler
import os
import random
import signal
import sys
import threading
import time
import warnings
from pathlib import Path

import pytest

from axar import Agent, Conversation, run_batch, tool, toolset, using
from axar.errors import ConflictError
from axar.middleware import Cache, KeyPool, Limits
from axar.stores import MemoryStore, PostgresStore, SqliteStore
from axar.testing import ScriptedModel, call
from axar.tools import McpServer

warnings.filterwarnings("ignore", ".*fork")


class Echo(ScriptedModel):
    """Answers in capitals. It calls the tool that a message such as `!pid` names."""

    async def complete(self, request):
        await asyncio.sleep(0.001)
        last = request.messages[-1]
        if last.role == "tool":
            reply = str(last.parts[0].content)
        elif last.text.startswith("!"):
            reply = call(last.text[1:])
        else:
            reply = last.text.upper()
        return await ScriptedModel([reply]).complete(request)


class Plain(Agent):
    pass


def unique():
    return os.urandom(6).hex()


def fork(work):
    pid = os.fork()
    if pid == 0:
        faulthandler.register(signal.SIGALRM, chain=True)  # A child that hangs says where, and dies.
        signal.alarm(20)
        work()
        sys.exit()
    return pid


def join(*children):
    assert [os.waitpid(pid, 0)[1] for pid in children] == [0] * len(children)


def in_background(work):
    """Start `work` on a thread, and give a function that waits for its result."""
    results = []

    def run():
        with using(model=Echo()):
            results.append(work())

    thread = threading.Thread(target=run)
    thread.start()
    return lambda: thread.join() or results[0]


def using_middleware(middleware):
    def work():
        text = unique()
        with using(middleware):
            assert [Plain().run(text), Plain().run(text)] == [text.upper()] * 2

    return work


def using_cache(cache):
    def work():
        text = unique()
        with using(cache):
            first, second = Plain().run_detailed(text), Plain().run_detailed(text)
        assert (second.output, second.usage.requests, first.warnings) == (text.upper(), 0, [])

    return work


def using_store(store):
    def work():
        id = unique()
        Conversation(Plain(), id, store).run(id)
        assert [message.text for message in Conversation(Plain(), id, store).messages] == [id, id.upper()]

    return work


def using_conversation():
    class Slow(MemoryStore):
        def read(self, id, start=0):
            time.sleep(0.002)
            return super().read(id, start)

    chat = Conversation(Plain(), "a", Slow())
    chat.run("first")

    def work():
        text = unique()
        if threading.current_thread() is threading.main_thread():
            assert chat.run(text) == text.upper()
        assert [message.text for message in chat.messages[:2]] == ["first", "FIRST"]

    return work


def using_mcp():
    server = McpServer([sys.executable, Path(__file__).parents[1] / "tools" / "mcp_server.py"])
    answers = {}

    class User(Agent):
        @toolset
        def outside(self):
            return [server]

    def work():
        answer = User().run("!pid")
        assert answers.setdefault(os.getpid(), answer) == answer
        assert list(answers.values()).count(answer) == 1

    return work


def using_batch():
    texts = [unique() * 40 for _ in range(400)]
    batch = run_batch(Plain(), texts, checkpoint="job.db", concurrency=50, progress=False)

    def work():
        for index in random.Random(os.getpid()).choices(range(len(texts)), k=3000):
            assert (batch[index].index, batch[index].output) == (index, texts[index].upper())

    return work


SHARED = {
    "memory cache": lambda: using_cache(Cache()),
    "mapping cache": lambda: using_cache(Cache(store={})),
    "database cache": lambda: using_cache(Cache("cache.db")),
    "recording": lambda: using_cache(Cache("cache.json")),
    "memory store": lambda: using_store(MemoryStore()),
    "sqlite store": lambda: using_store(SqliteStore("chats.db")),
    "postgres store": lambda: using_store(PostgresStore(os.environ["POSTGRES_URL"], max_connections=2)),
    "key pool": lambda: using_middleware(KeyPool(["a", "b"], max_concurrent=1)),
    "limits": lambda: using_middleware(Limits(requests=10**9, shared=True)),
    "conversation": using_conversation,
    "mcp": using_mcp,
    "batch": using_batch,
}


def while_in_use(name):
    """Fork at seeded moments while three threads use one object. Each child uses it too."""
    work = SHARED[name]()
    work()
    stop = threading.Event()

    def keep_working():
        while not stop.is_set():
            work()

    threads = [in_background(keep_working) for _ in range(3)]
    moments = random.Random(name)
    children = []
    for _ in range(2 if name == "mcp" else int(os.environ.get("FORKS", 6))):
        time.sleep(moments.uniform(0, 0.02))
        children.append(fork(work))
    stop.set()
    for wait in threads:
        wait()
    join(*children)
    work()


def paused_job(texts):
    """Start a checkpointed job that stores the first half of `texts`. Calling the result lets it finish."""
    halfway, go_on = threading.Event(), threading.Event()

    def inputs():
        yield from texts[: len(texts) // 2]
        halfway.set()
        go_on.wait()
        yield from texts[len(texts) // 2 :]

    result = in_background(lambda: run_batch(Plain(), inputs(), checkpoint="job.db", concurrency=1, progress=False))
    halfway.wait()
    return lambda: go_on.set() or result()


def checkpoint_lock():
    """While the job runs the file is the parent's alone. Afterwards a child that was forked meanwhile can have it."""
    texts = [unique() for _ in range(20)]
    finish = paused_job(texts)
    reader, writer = os.pipe()

    def refused():
        with pytest.raises(ConflictError):
            run_batch(Plain(), texts, checkpoint="job.db", progress=False)

    def resume_later():
        os.read(reader, 1)
        assert run_batch(Plain(), texts, checkpoint="job.db", progress=False).reused == len(texts)

    later = fork(resume_later)
    join(fork(refused))
    assert finish().failed == 0
    os.write(writer, b"!")
    join(later)


def checkpoint_killed():
    """Children come and go all through a job, which is then killed. It has stored 100 rows by then."""
    moments = random.Random(0)
    progress = threading.Semaphore(0)
    stored = threading.Event()
    children_left = threading.Event()

    def inputs():
        for number in range(100):
            if number == 90:
                children_left.wait()
            progress.release()
            yield f"row {number}"
        stored.set()
        threading.Event().wait()

    in_background(lambda: run_batch(Plain(), inputs(), checkpoint="job.db", concurrency=1, progress=False))
    children = []
    for _ in range(90):
        progress.acquire()
        if moments.random() < 0.06:
            children.append(fork(lambda: None))
    join(*children)
    children_left.set()
    stored.wait()
    os.kill(os.getpid(), signal.SIGKILL)


def checkpoint_killed_with_its_log():
    """The same when the log cannot be moved into the file before a fork, as on a full disk."""
    from axar._stored.sqlite import ExclusiveDatabase

    ExclusiveDatabase.before_fork = lambda self: None
    checkpoint_killed()


def held_lock():
    """A lock that was held at the fork is free in the child, and tells its first holder there."""
    from axar._threads import ForkSafeLock

    held, free = ForkSafeLock(), ForkSafeLock()

    def enter(lock):
        with lock as interrupted:
            return interrupted

    def child():
        assert [enter(held), enter(held), enter(free)] == [True, False, False]

    with held:
        join(fork(child))
    assert not enter(held)


def pool_in_a_tool():
    """A tool hands agent runs to a pool of forked processes."""
    import multiprocessing

    def in_pool():
        with multiprocessing.get_context("fork").Pool(2) as pool:
            return " ".join(pool.map_async(shout, ["a", "b"]).get(20))

    class Boss(Agent):
        @tool
        def blocking(self) -> str:
            """Shout."""
            return in_pool()

        @tool
        async def on_the_loop(self) -> str:
            """Shout."""
            return in_pool()

    for name in ("blocking", "on_the_loop"):
        assert Boss().run(f"!{name}") == "A A B B"
        assert asyncio.run(Boss().arun(f"!{name}")) == "A A B B"


def shout(text):
    class Shouter(Agent):
        @tool
        def word(self) -> str:
            """The word."""
            return text.upper()

    with using(model=Echo()):
        return f"{Shouter().run('!word')} {asyncio.run(Shouter().arun('!word'))}"


def main(scenario, *arguments):
    with using(model=Echo()):
        globals()[scenario](*arguments)
