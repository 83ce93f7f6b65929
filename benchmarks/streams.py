"""The CPU that one uvicorn worker takes for 500 AG-UI streams at once, beside pydantic-ai's adapter.

make .venv-peers/.ready && python -m benchmarks.streams

The model answers only when all requests have come, and then sends 100 pieces to each, 20 a second.
"""

import asyncio
import json
import os
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import aiohttp
from aiohttp import web

STREAMS = 500
PIECES = [f"word{number} " for number in range(100)]
PYTHONS = {"axar, in memory": sys.executable, "axar, SQLite": sys.executable, "pydantic-ai": ".venv-peers/bin/python"}


def axar_app(url, folder, is_stored):
    from axar import Agent, Conversation, bind
    from axar.serve import chat_app
    from axar.stores import MemoryStore, SqliteStore

    agent = bind(Agent(), model="direct:bench", api_base=url, api_key="none")
    store = SqliteStore(Path(folder, "chats.db")) if is_stored else MemoryStore()

    async def open_chat(request, thread_id):
        return Conversation(agent, thread_id, store)

    return chat_app(open_chat)


def pydantic_ai_app(url):
    from openai import AsyncOpenAI
    from pydantic_ai import Agent
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider
    from pydantic_ai.ui.ag_ui import AGUIAdapter
    from starlette.applications import Starlette
    from starlette.routing import Route

    # The SDK's own client allows 1,000 connections.
    provider = OpenAIProvider(openai_client=AsyncOpenAI(base_url=url, api_key="none"))
    agent = Agent(OpenAIChatModel("bench", provider=provider))

    async def run(request):
        return await AGUIAdapter.dispatch_request(request, agent=agent)

    return Starlette(routes=[Route("/ag-ui", run, methods=["POST"])])


def work(name, url, folder):
    import uvicorn

    app = pydantic_ai_app(url) if name == "pydantic-ai" else axar_app(url, folder, "SQLite" in name)
    listener = socket.create_server(("127.0.0.1", 0), backlog=2048)
    print(listener.getsockname()[1], flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="error", http="h11", loop="asyncio")).run([listener])


def chunk(delta, reason=None):
    choice = {"index": 0, "delta": delta, "finish_reason": reason}
    event = {"id": "c", "object": "chat.completion.chunk", "created": 1, "model": "bench", "choices": [choice]}
    return f"data: {json.dumps(event)}\n\n".encode()


CHUNKS = [chunk({"content": piece}) for piece in PIECES]


class Model:
    async def answer(self, request):
        await request.read()
        await asyncio.wait_for(self.everyone.wait(), 300)
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        for each in CHUNKS:
            await response.write(each)
            await asyncio.sleep(0.05)
        await response.write(chunk({}, "stop") + b"data: [DONE]\n\n")
        return response


async def is_whole(session, port, thread):
    body = {"threadId": thread, "runId": "r", "messages": [{"id": "m", "role": "user", "content": "Hi"}]}
    body |= {"state": {}, "tools": [], "context": [], "forwardedProps": {}}
    async with session.post(f"http://127.0.0.1:{port}/ag-ui", json=body) as response:
        lines = (await response.text()).splitlines()
    events = [json.loads(line[6:]) for line in lines if line.startswith("data: ")]
    text = "".join(event["delta"] for event in events if event["type"] == "TEXT_MESSAGE_CONTENT")
    return text == "".join(PIECES) and events[-1]["type"] == "RUN_FINISHED"


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


async def measure(model, process):
    """One stream comes first, for the imports."""
    port = int(await asyncio.to_thread(process.stdout.readline))
    options = {"connector": aiohttp.TCPConnector(limit=0), "timeout": aiohttp.ClientTimeout(600)}
    async with aiohttp.ClientSession(**options) as session:
        model.everyone = asyncio.Barrier(1)
        await is_whole(session, port, "first")
        model.everyone = asyncio.Barrier(STREAMS)
        before = cpu_seconds(process.pid)
        whole = await asyncio.gather(*(is_whole(session, port, f"t{number}") for number in range(STREAMS)))
    return sum(whole), cpu_seconds(process.pid) - before


async def main():
    model = Model()
    app = web.Application()
    app.router.add_post("/v1/chat/completions", model.answer)
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    listener = socket.create_server(("127.0.0.1", 0))
    await web.SockSite(runner, listener, backlog=2048).start()
    url = f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
    print(f"| Worker | Whole, of {STREAMS} | CPU seconds |\n|---|---|---|")
    for name, python in PYTHONS.items():
        with tempfile.TemporaryDirectory() as folder:
            command = [python, "-m", "benchmarks.streams", name, url, folder]
            with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
                try:
                    whole, seconds = await measure(model, process)
                finally:
                    process.kill()
        print(f"| {name} | {whole} | {seconds:.1f} |", flush=True)
    await runner.cleanup()


if __name__ == "__main__":
    if sys.argv[1:]:
        work(*sys.argv[1:])
    else:
        asyncio.run(main())
