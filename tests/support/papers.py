"""Made-up documents that are not receipts, each with its label, and a model that is sometimes wrong about them."""

import json
import random
from datetime import date, timedelta
from decimal import Decimal
from typing import Literal

from pydantic import BaseModel, Field

from axar import Cited
from axar.backends import Backend, ModelInfo, Reply
from axar.messages import Message

STEMS = ["Alder", "Birch", "Cedar", "Dune", "Ember", "Fjord", "Grove", "Heath", "Iris", "Kestrel", "Linden", "Moor"]
TRADES = ["Systems", "Foods", "Logistics", "Capital", "Optics", "Textiles", "Marine", "Labs"]
STATES = ["New York", "Delaware", "California", "Texas", "Ohio", "North Carolina", "Oregon"]
PROSE = """each party shall keep the other's information in confidence and use it only for the purpose agreed; the
recipient may disclose it to advisers who need to know; nothing here grants a licence or an obligation to proceed; upon
written request all copies must be returned or destroyed; damages alone may not be an adequate remedy"""


class Contract(BaseModel):
    """Prose in which most fields may be absent, among other dates, sums and states."""

    supplier: Cited[str]
    effective: Cited[date] | None
    law: Cited[str] | None
    cap: Cited[Decimal] | None = Field(alias="liabilityCap")
    kind: Literal["mutual", "one-way"]


def contract(chance, paragraphs):
    supplier = _company(chance)
    effective = _day(chance) if chance.random() < 0.8 else None
    law = chance.choice(STATES) if chance.random() < 0.7 else None
    cap = chance.randrange(10, 900) * 1000 if chance.random() < 0.5 else None
    kind = chance.choice(["mutual", "one-way"])
    decoys = {
        "supplier": _company(chance),
        "effective": _day(chance),
        "law": chance.choice([state for state in STATES if state != law]),
        "liabilityCap": chance.randrange(1, 9) * 500,
        "kind": "mutual" if kind == "one-way" else "one-way",
    }
    parties = [f'{supplier} (the "Supplier")', f'{decoys["supplier"]}, a {decoys["law"]} corporation (the "Customer")']
    chance.shuffle(parties)
    clauses = [
        f"This replaces the letter dated {decoys['effective']:%B %d, %Y}.",
        f"A fee of ${decoys['liabilityCap']:,} is due for each late notice.",
    ]
    if effective:
        wording = chance.choice(
            ["takes effect on {:%d %B %Y}", "is effective as of {:%B %d, %Y}", "starts {:%Y-%m-%d}"]
        )
        clauses.append(f"This Agreement {wording.format(effective)}.")
    if law:
        wording = chance.choice(["the laws of the State of {} govern it", "it is construed under {} law"])
        clauses.append(f"The parties agree that {wording.format(law)}, whatever its rules on conflicts.")
    if cap:
        wording = chance.choice(["liability shall not exceed ${:,}", "no party is liable for more than USD {:,}.00"])
        clauses.append(f"In all, {wording.format(cap)}.")
    clauses += [" ".join(chance.choices(PROSE.split(), k=60)).capitalize() + "." for _ in range(paragraphs)]
    chance.shuffle(clauses)
    numbered = [f"{number}. {clause}" for number, clause in enumerate(clauses, 1)]
    text = "\n\n".join([f"{kind.upper()} AGREEMENT", f"It is made between {' and '.join(parties)}.", *numbered])
    return text, {"supplier": supplier, "effective": effective, "law": law, "liabilityCap": cap, "kind": kind}, decoys


class Item(BaseModel):
    name: Cited[str]
    price: Cited[Decimal]


class Bill(BaseModel):
    """A Japanese bill with a list."""

    shop: Cited[str]
    day: Cited[date]
    items: list[Item]
    total: Cited[int]


def bill(chance):
    shop = "".join(chance.sample("山田川本松井高橋森林", 2)) + chance.choice(["商店", "食堂", "書房"])
    day = _day(chance)
    due = day + timedelta(30)
    goods = chance.sample(["緑茶", "おにぎり", "弁当", "ノート", "電池", "牛乳", "切手", "雑誌"], chance.randint(1, 5))
    items = [{"name": name, "price": chance.randrange(110, 990)} for name in goods]
    total = sum(item["price"] for item in items) + 50
    lines = [
        f"領収書 {shop} 発行",
        f"発行日{day.year}年{day.month}月{day.day}日 支払期限{due.year}年{due.month}月{due.day}日",
        *(f"{item['name']}\t1点\t{item['price']}円" for item in items),
        f"送料50円 合計{total:,}円 お預り{total + 77:,}円",
    ]
    decoys = {"shop": "領収書", "day": due, "items": items[:-1], "total": total + 77}
    return "\n".join(lines), {"shop": shop, "day": day, "items": items, "total": total}, decoys


class Fallible(Backend):
    """Knows each paper's label, and gives a decoy or nothing for `share` of its fields."""

    def __init__(self, papers, share, window=None):
        chance = random.Random(1)
        self.window = window
        self.requests = []
        self.answers = {}
        for text, label, decoys in papers:
            answer = self.answers[text] = dict(label)
            for field in label:
                if chance.random() < share:
                    may_be_none = field in ("effective", "law", "liabilityCap") and label[field] is not None
                    answer[field] = None if may_be_none and chance.random() < 0.5 else decoys[field]

    async def info(self):
        return ModelInfo("fallible", window=self.window)

    async def complete(self, request):
        self.requests.append(request)
        text = [message.text for message in request.messages if message.role == "user" and not message.draft][-1]
        answer = self.answers.get(text) or next(answer for whole, answer in self.answers.items() if text in whole)
        return Reply(Message.assistant(json.dumps(answer, default=str)))


def _company(chance):
    return (
        f"{chance.choice(STEMS)}{chance.choice(STEMS).lower()} {chance.choice(TRADES)} {chance.choice(['Inc', 'LLC'])}"
    )


def _day(chance):
    return date(2015, 1, 13) + timedelta(chance.randrange(3000))
