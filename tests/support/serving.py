"""An agent with every kind of tool behind `chat_app`, and a plain client for both protocols.

As a program it is one worker: `python -m tests.support.serving MODEL_URL FOLDER` prints its address.
"""

import json
import socket
import sys
import threading
import time
from base64 import b64encode
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import httpx
import uvicorn
from pydantic import BaseModel

from axar import Agent, Conversation, tool, using
from axar.errors import ToolError
from axar.serve import chat_app
from axar.stores import SqliteStore
from axar.tools import ToolContext


class Place(BaseModel):
    city: str


@dataclass
class Desk(Agent):
    ledger: Path

    def note(self, line):
        with self.ledger.open("a") as file:
            print(line, file=file)

    @tool
    def look_up(self, order: int, context: ToolContext) -> str:
        context.progress("1 of 2")
        self.note(f"look_up {order}")
        if order == 404:
            raise ToolError("db.internal:5432 has no such order")
        return "a kettle"

    @tool(approval=True)
    def refund(self, dollars: int) -> str:
        self.note(f"refund {dollars}")
        return "Refunded"

    @tool(approval=True)
    def hang(self) -> str:
        self.note("hang")
        time.sleep(100)
        return "Too late"

    @tool(external=True)
    def locate(self) -> Place: ...


def with_model(app, settings):
    async def wrapped(scope, receive, send):
        with using(model="direct:gpt-4o-mini", **settings):
            await app(scope, receive, send)

    return wrapped


@contextmanager
def running(app):
    """Serve `app` with uvicorn on a thread, and give its address."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = uvicorn.Server(uvicorn.Config(app, log_level="error", lifespan="off", timeout_graceful_shutdown=1))
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def user(id, text):
    """A message that both protocols read."""
    return {"id": id, "role": "user", "content": text, "parts": [{"type": "text", "text": text}]}


def with_file(message, data, media_type, name):
    """`message` with an attachment, in the form of each protocol."""
    encoded = b64encode(data).decode()
    source = {"type": "data", "value": encoded, "mimeType": media_type}
    text = {"type": "text", "text": message["content"]}
    content = [text, {"type": "document", "source": source, "metadata": {"filename": name}}]
    url = f"data:{media_type};base64,{encoded}"
    parts = [text, {"type": "file", "url": url, "mediaType": media_type, "filename": name}]
    return {**message, "content": content, "parts": parts}


def events_in(lines):
    return (json.loads(line[6:]) for line in lines if line.startswith("data: {"))


@dataclass
class Answered:
    status: int
    body: str
    events: list = field(init=False)

    def __post_init__(self):
        self.events = list(events_in(self.body.splitlines()))

    def of(self, *types):
        return [event for event in self.events if event["type"] in types]

    @property
    def text(self):
        return "".join(event["delta"] for event in self.of("text-delta", "TEXT_MESSAGE_CONTENT"))

    @property
    def approvals(self):
        interrupts = self.events[-1].get("outcome", {}).get("interrupts", [])
        return [each["id"] for each in interrupts] + [each["approvalId"] for each in self.of("tool-approval-request")]

    @property
    def ending(self):
        last = self.events[-1]
        if last["type"] == "abort" or last.get("outcome") == {"type": "cancelled"}:
            return "stopped"
        return "failed" if last["type"] in ("error", "RUN_ERROR") else "finished"


class Client:
    def __init__(self, url, protocol, thread="t"):
        self.url = f"{url}/{protocol}"
        self.protocol = protocol
        self.thread = thread
        self.runs = 0

    def body(self, *messages, **more):
        self.runs += 1
        ids = {"id": self.thread} if self.protocol == "ai-sdk" else {"threadId": self.thread, "runId": f"r{self.runs}"}
        return {**ids, "messages": list(messages), **more}

    def post(self, body, headers=None):
        headers = {"Content-Type": "application/json", **(headers or {})}
        response = httpx.post(self.url, content=json.dumps(body), headers=headers, timeout=60, trust_env=False)
        return Answered(response.status_code, response.text)

    def send(self, *messages, **more):
        return self.post(self.body(*messages, **more))

    def decision(self, message, id, approved=True, **payload):
        """The body that answers an approval."""
        if self.protocol == "ag-ui":
            entry = {"interruptId": id, "status": "resolved", "payload": {"approved": approved, **payload}}
            return self.body(message, resume=[entry])
        return self.reply_with(message, "call_0", "approval-responded", approval={"id": id, "approved": approved})

    def result(self, message, call_id, value):
        """The body that supplies a result."""
        if self.protocol == "ag-ui":
            return self.body(message, {"id": "x", "role": "tool", "toolCallId": call_id, "content": json.dumps(value)})
        return self.reply_with(message, call_id, "output-available", output=value)

    def reply_with(self, message, call_id, state, **more):
        parts = [{"type": "step-start"}, {"type": "tool-x", "toolCallId": call_id, "state": state, **more}]
        return self.body(message, {"id": "a", "role": "assistant", "parts": parts})

    @contextmanager
    def streaming(self, body):
        """The events as they come. To leave the block is to close the connection."""
        with httpx.stream("POST", self.url, json=body, timeout=60, trust_env=False) as response:
            yield events_in(response.iter_lines())

    def get(self, name):
        response = httpx.get(f"{self.url}/{self.thread}/{name}", timeout=60, trust_env=False)
        return Answered(response.status_code, response.text)

    def stop(self):
        assert httpx.post(f"{self.url}/{self.thread}/stop", timeout=60, trust_env=False).status_code == 204


def read_until_text(events):
    next(event for event in events if event["type"] in ("text-delta", "TEXT_MESSAGE_CONTENT"))


def worker(model_url, folder):
    store = SqliteStore(Path(folder, "chats.db"))
    app = chat_app(lambda request, thread: Conversation(Desk(Path(folder, "ledger")), thread, store))
    return running(with_model(app, {"api_base": model_url}))


if __name__ == "__main__":
    with worker(*sys.argv[1:]) as address:
        print(address, flush=True)
        sys.stdin.read()
