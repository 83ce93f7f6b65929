"""A support agent behind HTTP, with streaming, stored history, and a refund that a person must approve.

    pip install fastapi uvicorn
    uvicorn --app-dir examples support_app:app
    curl -N localhost:8000/chats/ada/messages --json '{"text": "Please refund order 12."}'
    curl -N localhost:8000/chats/ada/decisions --json '{"approve": ["<an id from the pending line>"]}'
    curl localhost:8000/chats/ada

Both POSTs answer with lines of JSON. There is no login here: a real app lets a customer reach only their own chat,
and only staff reach `/decisions`.
"""

import json
import os
import sqlite3
from contextlib import closing
from dataclasses import asdict, dataclass
from typing import Annotated

from fastapi import Depends, FastAPI, HTTPException
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, StringConstraints

from axar import Agent, AxarError, Conversation, events, model, system_prompt, tool, use
from axar.errors import ApprovalRequired, DefinitionError, ToolError
from axar.middleware import Compaction
from axar.stores import SqliteStore
from axar.tools import ToolContext

ORDERS = {12: "a kettle, 30 dollars, arrived broken", 13: "a lamp, 45 dollars, on its way"}


@model(
    os.environ.get("AXAR_MODEL", "local:HuggingFaceTB/SmolLM2-360M-Instruct"),
    api_base=os.environ.get("SUPPORT_API_BASE"),
)
@system_prompt("You are a shop's support agent. Look an order up before you refund it. Be brief.")
@use(Compaction())
@dataclass
class Support(Agent):
    customer: str

    @tool
    def look_up(self, order: int) -> str:
        """Look up an order by its number."""
        if order not in ORDERS:
            raise ToolError(f"There is no order {order}.")
        return ORDERS[order]

    @tool(approval=True)
    def refund(self, order: int, context: ToolContext) -> str:
        """Refund an order in full."""
        item = self.look_up(order)
        # The key lets staff find out whether a call whose outcome is unknown did pay.
        with closing(sqlite3.connect("refunds.db", timeout=60)) as ledger, ledger:
            ledger.execute("CREATE TABLE IF NOT EXISTS refunds (key TEXT PRIMARY KEY, customer TEXT, number INTEGER)")
            ledger.execute("INSERT INTO refunds VALUES (?, ?, ?)", (context.idempotency_key, self.customer, order))
        return f"Refunded: {item}."


class Question(BaseModel):
    text: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=10_000)]


class Decisions(BaseModel):
    approve: list[str] = []
    deny: dict[str, str] = {}


app = FastAPI()
store = SqliteStore("chats.db")


def open_chat(customer: str) -> Conversation:
    try:
        return Conversation(Support(customer), id=customer, store=store)
    except DefinitionError as error:
        raise HTTPException(422, str(error)) from None


Chat = Annotated[Conversation, Depends(open_chat)]


@app.get("/chats/{customer}")
async def show(chat: Chat):
    now = await chat.aload()
    return {"messages": [{"role": m.role, "text": m.text} for m in now.messages], "pending": now.pending}


@app.post("/chats/{customer}/messages")
async def say(chat: Chat, question: Question):
    return respond(lambda: chat.astream(question.text))


@app.post("/chats/{customer}/decisions")
async def decide(chat: Chat, decisions: Decisions):
    return respond(lambda: chat.astream_resume(approve=decisions.approve, deny=decisions.deny))


def respond(start) -> StreamingResponse:
    return StreamingResponse((json.dumps(line) + "\n" async for line in lines(start)), media_type="application/jsonl")


async def lines(start):
    """Progress, and then one line with the answer, the pending calls or an error."""
    try:
        async with start() as stream:
            async for event in stream.events():
                if isinstance(event, events.TextDelta):
                    yield {"text": event.text}
                elif isinstance(event, events.Retrying):
                    yield {"discard": True}
                elif isinstance(event, events.ToolStart):
                    yield {"tool": event.name}
        yield {"answer": stream.result.output}
    except ApprovalRequired as pause:
        yield {"pending": [asdict(call) for call in pause.pending]}
    except AxarError as error:
        yield {"error": type(error).__name__}
