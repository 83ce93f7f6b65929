"""Extract a typed record from a receipt, and show where each field stands in it. Needs no key."""

import os
from datetime import date
from decimal import Decimal

from pydantic import BaseModel

from axar import Cited, extractor

RECEIPT = """\
HARBOUR LIGHT MARKET
14 Quay Street, Halifax NS
Tel 902-555-0114

Date: 2024-07-09 17:42

Sourdough loaf     5.80
Cheddar 350g       7.25
Ground coffee     12.40

TOTAL             25.45
Paid by debit card

Thank you for shopping with us
"""


class Receipt(BaseModel):
    shop: Cited[str]
    address: Cited[str]
    date: Cited[date]
    total: Cited[Decimal]


# One worked example teaches a small model to copy, and not to paraphrase.
EXAMPLE = (
    "MILL ROAD BAKERY\n2 Mill Road, Truro NS\nDate: 2023-03-21 08:15\nRye bread  2.90\nBun  1.50\nTOTAL  4.40",
    Receipt(shop="MILL ROAD BAKERY", address="2 Mill Road, Truro NS", date=date(2023, 3, 21), total=Decimal("4.40")),
)

reader = extractor(
    Receipt,
    model=os.environ.get("AXAR_MODEL", "local:HuggingFaceTB/SmolLM2-360M-Instruct"),
    examples=[EXAMPLE],
    uncited="flag",
    temperature=0,
    max_tokens=200,
)


def main() -> None:
    result = reader.run_detailed(RECEIPT)
    print(RECEIPT)
    for field, value in result.output:
        span = result.sources[field]
        evidence = f"{span.text!r} at {span.start}:{span.end}" if span else "NOT IN THE RECEIPT"
        print(f"{field:8} {value!s:36} <- {evidence}")


if __name__ == "__main__":
    main()
