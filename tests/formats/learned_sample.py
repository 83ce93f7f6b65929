"""The made-up orders from which `released/learned-1.json` was learned. That file is never written anew."""

import random
from datetime import date, timedelta
from decimal import Decimal

from pydantic import BaseModel

from axar import Cited, extractor, learn
from axar.testing import ScriptedModel


class Line(BaseModel):
    item: Cited[str]
    price: Cited[Decimal]


class Order(BaseModel):
    shop: Cited[str]
    due: Cited[date] | None
    lines: list[Line]
    total: Cited[Decimal]
    paid: bool


def order(chance):
    """A text, its label, and an answer whose total may be the cash that was given."""
    shop = f"{chance.choice(['Müller', 'Oak', 'Søren', 'Vale'])} {chance.choice(['Tools', 'Foods', 'Books'])}"
    due = date(2024, 1, 13) + timedelta(chance.randrange(300)) if chance.random() < 0.7 else None
    items = chance.sample(["Tea", "Rope", "Ink", "Soap"], chance.randint(1, 3))
    lines = [{"item": item, "price": f"{chance.randrange(100, 900) / 100:.2f}"} for item in items]
    total = sum(Decimal(line["price"]) for line in lines) + 1
    rows = [shop, *(f"{line['item']}  {line['price']}" for line in lines), f"Total {total}", f"Cash {total + 5}"]
    text = "\n".join([*rows, f"Due {due}" if due else "Paid"])
    label = {"shop": shop, "due": due and str(due), "lines": lines, "total": str(total), "paid": not due}
    return text, label, label | {"total": str(total + chance.choice([0, 0, 5]))}


def learned():
    chance = random.Random(0)
    orders = [order(chance) for _ in range(18)]
    reader = extractor(Order, ScriptedModel([answer for _, _, answer in orders]))
    labelled = [(text, label) for text, label, _ in orders[:16]]
    chosen = [(text, {"total": label["total"]}) for text, label, _ in orders[16:]]
    return learn(reader, labelled, 0.1, chosen=chosen, concurrency=1)
