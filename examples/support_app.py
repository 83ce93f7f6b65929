"""Support chat for two shops, each on its own key, with a handoff to billing and a refund that must be approved.

    pip install ".[serve,local]" fastapi
    uvicorn --app-dir examples support_app:app --workers 2

Open http://localhost:8000/login/kettles/ada, and ask for a refund of order 12. That route stands in for your own login:
it believes anyone. A front end of your own talks to /chat/ag-ui or /chat/ai-sdk.

SUPPORT_DATABASE takes a postgresql:// address for the chats, and AXAR_MODEL a model that is better with tools than the
local one. KETTLES_API_KEY and LAMPS_API_KEY are then the shops' keys.
"""

import logging
import os
import sqlite3
from contextlib import closing
from dataclasses import dataclass

from fastapi import FastAPI, HTTPException, Request
from fastapi.responses import RedirectResponse

from axar import Agent, Conversation, bind, handoff, system_prompt, tool
from axar.errors import ToolError
from axar.middleware import Compaction, Limits
from axar.serve import chat_app
from axar.stores import PostgresStore, SqliteStore
from axar.tools import ToolContext

MODEL = os.environ.get("AXAR_MODEL", "local:HuggingFaceTB/SmolLM2-360M-Instruct")
ORDERS = {
    "kettles": {12: "a kettle, 30 dollars, arrived broken"},
    "lamps": {12: "a lamp, 45 dollars, on its way"},
}


@dataclass
class ShopAgent(Agent):
    shop: str
    customer: str

    @tool
    def look_up(self, order: int) -> str:
        """Look up an order by its number."""
        if order not in ORDERS[self.shop]:
            raise ToolError(f"There is no order {order}.")
        return ORDERS[self.shop][order]


@system_prompt("You are a shop's front desk. Hand refunds over to billing. Be brief.")
class Desk(ShopAgent):
    @handoff
    def billing(self) -> "Billing":
        """Refunds and payments."""
        return Billing(self.shop, self.customer)


@system_prompt("You handle a shop's refunds. Look an order up before you refund it. Be brief.")
class Billing(ShopAgent):
    @tool(approval=True)
    def refund(self, order: int, context: ToolContext) -> str:
        """Refund an order in full."""
        item = self.look_up(order)
        # The key lets staff find out whether a call whose outcome is unknown did pay.
        refund = (context.idempotency_key, self.shop, self.customer, order)
        with closing(sqlite3.connect("refunds.db", timeout=60)) as ledger, ledger:
            ledger.execute("CREATE TABLE IF NOT EXISTS refunds (key TEXT PRIMARY KEY, shop, customer, number)")
            ledger.execute("INSERT INTO refunds VALUES (?, ?, ?, ?)", refund)
        return f"Refunded: {item}."

    @handoff
    def desk(self) -> Desk:
        """Anything that is not about money."""
        return Desk(self.shop, self.customer)


# A client is told only the kind of a failure. Its cause is in the log.
logging.basicConfig()
database = os.environ.get("SUPPORT_DATABASE")
store = PostgresStore(database) if database else SqliteStore("chats.db")


async def open_chat(request: Request, thread_id: str) -> Conversation:
    shop = request.cookies.get("shop", "")
    customer = request.cookies.get("customer", "")
    if shop not in ORDERS or not customer.isalnum():
        raise HTTPException(401, "Log in first.")
    # The agents that it hands over to run on the same key and budget.
    desk = bind(
        Desk(shop, customer),
        Limits(tokens=50_000),
        Compaction(),
        model=MODEL,
        api_key=os.environ.get(f"{shop.upper()}_API_KEY"),
        api_base=os.environ.get("SUPPORT_API_BASE"),
    )
    # The client chooses `thread_id`, so it only ever names a thread of this customer's.
    return Conversation(desk, f"{shop}/{customer}/{thread_id}", store)


app = FastAPI()
app.mount("/chat", chat_app(open_chat, page="Support"))


@app.get("/login/{shop}/{customer}")
def log_in(shop: str, customer: str) -> RedirectResponse:
    response = RedirectResponse("/chat/")
    response.set_cookie("shop", shop, httponly=True)
    response.set_cookie("customer", customer, httponly=True)
    return response
