"""What every contender is asked for."""

from pydantic import BaseModel

MODEL = "gpt-4o-mini"
KEY = "sk-benchmark"
RULES = "Extract the invoice."
TOOL_STEPS = 10


class Line(BaseModel):
    description: str
    quantity: int
    unit_price: float


class Invoice(BaseModel):
    number: str
    vendor: str
    lines: list[Line]
    total: float


def invoice(size: int) -> Invoice:
    lines = [Line(description=f"Steel bracket, type {n}", quantity=n % 7 + 1, unit_price=n + 0.5) for n in range(size)]
    return Invoice(number="INV-2041", vendor="Acme", lines=lines, total=sum(x.quantity * x.unit_price for x in lines))


def text(size: int) -> str:
    """The input. The server reads the size from its first word."""
    return f"{size} lines of INV-2041 from Acme\n" + "\n".join(
        f"{x.quantity} x {x.description} at {x.unit_price}" for x in invoice(size).lines
    )


looked_up: list[str] = []


async def lookup(sku: str) -> str:
    """Look up an article."""
    looked_up.append(sku)
    return f"{sku} is in stock"
