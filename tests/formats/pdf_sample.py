"""The job that wrote pdfs-checkpoint-1.db and pdfs-cache-1.*, with the first release. Never write those files again."""

from decimal import Decimal
from pathlib import Path

from pydantic import BaseModel

from axar import Cited, Document, extractor

FOLDER = Path(__file__).with_name("released")
# The first release read the first two rightly, though it spaced them otherwise, and put the second's title last.
# In the third it glued the figures of a row together.
NAMES = ["plain.pdf", "title-last.pdf", "glued.pdf"]
REPLIES = [{"company": "Acme Ltd", "total": "29.99"}] * 2 + [{"company": "Acme Ltd", "total": None}]


class Invoice(BaseModel):
    company: Cited[str]
    total: Cited[Decimal] | None


reader = extractor(Invoice)


def documents():
    return [Document.load(FOLDER / name) for name in NAMES]
