"""The labelled receipts, and models that stand in for real ones."""

import json
import random
import re
import sys
from pathlib import Path

from pydantic import BaseModel

from axar import Cited, extractor
from axar.backends import Backend, Reply
from axar.evaluation._values import key
from axar.messages import Message

DATA = Path(__file__).resolve().parents[3] / "shared" / "data"
FIELDS = ("company", "date", "address", "total")


class Receipt(BaseModel):
    company: Cited[str]
    date: Cited[str]
    address: Cited[str]
    total: Cited[str]


def rows(name):
    path = DATA / f"{name}.jsonl"
    if not path.exists():
        sys.exit("This needs ../shared/data, which is not part of the project.")
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()]


def label_of(receipt):
    labels = receipt.get("labels", receipt)
    return {field: labels[field] for field in FIELDS if labels.get(field)}


def receipts():
    """Each text once, with all four labels."""
    distinct = {receipt["layout"]: receipt for receipt in rows("receipts") if len(label_of(receipt)) == len(FIELDS)}
    return list(distinct.values())


class Recorded(Backend):
    """Gives the answer that it holds for a text, however often it is asked."""

    def __init__(self, answers):
        self.answers = answers

    async def complete(self, request):
        text = next(
            message.text for message in reversed(request.messages) if message.role == "user" and not message.draft
        )
        return Reply(Message.assistant(json.dumps(self.answers[text])))


def stand_in(receipts, seed):
    """Wrong one time in seven, with something else of the same kind from the same text where there is one."""
    chance = random.Random(seed)
    answers = {}
    for receipt in receipts:
        answer = label_of(receipt)
        for field in FIELDS:
            if chance.random() < 1 / 7:
                others = [other for other in _others(field, receipt["layout"]) if key(other) != key(answer[field])]
                answer[field] = chance.choice(others)
        answers[receipt["layout"]] = answer
    return Recorded(answers)


def _others(field, text):
    lines = [line for line in text.splitlines() if re.search(r"\w", line)]
    if field == "total":
        return re.findall(r"\d+\.\d\d\b", text) + re.findall(r"\b\d{3,}\b", text)[:1] + lines[-1:]
    if field == "date":
        return re.findall(r"\d+[/:-]\d+(?:[/:-]\d+)?", text) + lines[-1:]
    if field == "company":
        return lines[:6]
    return [" ".join(lines[start : start + count]) for start in range(1, 5) for count in (1, 2, 3, 4)]


def small_model(receipts):
    """What SmolLM2-360M answered for 100 of the receipts, and those receipts."""
    answers = {row["id"]: row["answer"] for row in rows("receipt_answers")}
    answered = [receipt for receipt in receipts if receipt["id"] in answers]
    return Recorded({receipt["layout"]: answers[receipt["id"]] for receipt in answered}), answered


def reader_for(model, **settings):
    return extractor(Receipt, model, uncited="flag", reasks=0, **settings)
