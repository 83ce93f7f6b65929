"""What learning_loop.py extracts, and the stand-in that reads it when no real model is named."""

import json
import re
from datetime import date
from decimal import Decimal

from pydantic import BaseModel

from axar import Cited, extractor
from axar.backends import Backend, Reply, Request
from axar.messages import Message


class Invoice(BaseModel):
    supplier: Cited[str]
    number: Cited[str]
    issued: Cited[date]
    amount_due: Cited[Decimal]


class HastyStandIn(Backend):
    """No language model. It takes the first company, number and date that it meets, and the largest amount.

    So it errs as small models do, with a value that is in the text but is the wrong one: the customer, the order's
    number, the delivery date, or the total before a deposit. It ignores the examples that it is sent.
    """

    offline = True

    async def complete(self, request: Request) -> Reply:
        text = request.messages[-1].text
        answer = {
            "supplier": re.findall(r"\w+ \w+ (?:Ltd|Inc|GmbH)", text)[0],
            "number": re.findall(r"[A-Z]+-\d+", text)[0],
            "issued": re.findall(r"\d{4}-\d\d-\d\d", text)[0],
            "amount_due": max(re.findall(r"\d+\.\d\d", text), key=Decimal),
        }
        return Reply(Message.assistant(json.dumps(answer)))


reader = extractor(Invoice, HastyStandIn(), uncited="flag", temperature=0)
