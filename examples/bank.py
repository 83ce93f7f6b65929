"""A support agent with a database, a tool and a typed answer. Set AXAR_MODEL to use another model."""

import os
import sqlite3
from dataclasses import dataclass
from decimal import Decimal

from pydantic import BaseModel, Field

from axar import Agent, model, system_prompt, tool


class Advice(BaseModel):
    reply: str = Field(description="One sentence for the customer", max_length=300)
    block_card: bool = Field(description="True only if the card is lost or stolen")


@model(os.environ.get("AXAR_MODEL", "local:HuggingFaceTB/SmolLM2-360M-Instruct"), temperature=0)
@system_prompt("You answer a bank's support questions.")
@dataclass
class Support(Agent[str, Advice]):
    bank: sqlite3.Connection
    customer_id: int

    @system_prompt
    def customer(self) -> str:
        (name,) = self.bank.execute("SELECT name FROM accounts WHERE id = ?", [self.customer_id]).fetchone()
        return f"The customer is {name}."

    @tool
    def balance(self, include_pending: bool = False) -> Decimal:
        """Look up the customer's balance, in dollars.

        Args:
            include_pending: Count card payments that have not settled.
        """
        query = "SELECT cents, pending_cents FROM accounts WHERE id = ?"
        cents, pending = self.bank.execute(query, [self.customer_id]).fetchone()
        return Decimal(cents - pending * include_pending).scaleb(-2)


if __name__ == "__main__":
    bank = sqlite3.connect(":memory:")
    bank.execute("CREATE TABLE accounts (id, name, cents, pending_cents)")
    bank.execute("INSERT INTO accounts VALUES (7, 'Ada', 12345, 2000)")
    result = Support(bank, 7).run_detailed("What is my balance?")
    for message in result.messages:
        for call in message.tool_calls:
            print(f"called {call.name}({call.arguments})")
    print(repr(result.output))
    bank.close()
