"""Two agents that hand over to each other."""

from dataclasses import dataclass

from axar import Agent, handoff, system_prompt, tool
from tests.support.agents import Count


class Detailed(Count):
    note: str


@system_prompt("Desk.")
class Desk(Agent):
    @handoff
    def billing(self, account: int) -> "Billing":
        return Billing(account)


@dataclass
class Billing(Agent):
    """Knows the invoices."""

    account: int

    @system_prompt
    def role(self) -> str:
        return f"Billing for {self.account}."

    @handoff
    def desk(self) -> Desk:
        """For all but invoices."""
        return Desk()


class Cashier(Billing):
    @tool(approval=lambda dollars: dollars > 0)
    def refund(self, dollars: int) -> str:
        return f"Refunded {dollars} to {self.account}."

    @tool(external=True)
    def sign(self) -> bool:
        """Have the customer sign."""


class Bank(Desk):
    def billing(self, account: int) -> Cashier:
        return Cashier(account)
