"""The made-up papers from which `released/learned-1*.json` were learned. Those files are never written anew."""

import random
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from uuid import UUID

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


class Guest(BaseModel):
    name: Cited[str]


class Booking(BaseModel):
    """It has the kinds of value that an `Order` lacks."""

    starts: Cited[time]
    booked: datetime
    share: float
    desk: UUID
    guest: Guest | None
    extras: list[Cited[str]]


def booking(chance):
    """A text that is too long to be an example, and its label."""
    starts = time(chance.randrange(13, 22), chance.choice([15, 45]))
    booked = datetime(2024, 5, chance.randrange(13, 29), 8, chance.randrange(60))
    guest = chance.choice([None, {"name": "Zoë Ödön"}, {"name": "田中 花子"}])
    extras = chance.sample(["Cake", "Flowers", "Music"], chance.randint(0, 2))
    terms = " ".join(chance.choices(["tables", "are", "held", "for", "a", "short", "while", "only"], k=420))
    rows = [f"Booked {booked:%Y-%m-%d %H:%M}", f"Table at {starts:%H:%M}, until 23:30", *extras]
    text = "\n".join([*rows, f"For {guest['name']}" if guest else "Walk-in", terms])
    label = {"starts": str(starts), "booked": booked.isoformat(), "share": 1 / 3, "desk": str(UUID(int=7))}
    return text, label | {"guest": guest, "extras": extras}


def learned_from_few():
    """Too few for a threshold. One is a copy, and the model fails on another."""
    chance = random.Random(0)
    bookings = [booking(chance) for _ in range(9)]
    reader = extractor(Booking, ScriptedModel(["No.", *(label for _, label in bookings[1:])]), reasks=0)
    return learn(reader, [*bookings, bookings[1]], example_tokens=500, concurrency=1)
