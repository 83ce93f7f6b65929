import json
import re
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.support.browser import chromium
from tests.support.reviewing import Tab

INVOICE = """
from datetime import date
from decimal import Decimal
from typing import Literal
from pydantic import BaseModel, Field, computed_field, field_validator, model_validator
from axar import Cited

class Line(BaseModel):
    item: Cited[str]
    price: Cited[Decimal] = Field(gt=0)

class Invoice(BaseModel):
    shop: Cited[str]
    total: Cited[Decimal] = Field(ge=0)
    day: Cited[date] | None = None
    currency: Literal["EUR", "USD"] = "EUR"
    tags: list[str] = []
    lines: list[Line] = []

    @field_validator("tags")
    @classmethod
    def lower(cls, tags):
        return [tag.lower() for tag in tags]

    @model_validator(mode="after")
    def adds_up(self):
        if "summed" in self.tags and self.total != sum(line.price for line in self.lines):
            raise ValueError("The lines do not add up to the total")
        return self

    @computed_field
    @property
    def double(self) -> Decimal:
        return 2 * self.total
"""


@pytest.fixture
def run(axar, server, write):
    """Extracts documents, each given as its text and the model's answer. A text starts with its own word."""
    write("invoice.py", INVOICE)
    answers = {}

    def answer(request):
        text = next(message["content"] for message in request.body["messages"] if message["role"] == "user")
        return json.dumps(answers[re.search(r"\w+", text)[0]])

    def run(documents, *options, output="out.csv", schema="invoice.py:Invoice", uncited="flag"):
        server.handler = answer
        for name, (text, reply) in documents.items():
            if text is not None:
                write(f"docs/{name}", text)
            answers[re.search(r"\w+", text or Path(name).stem)[0]] = reply
        return axar("extract", schema, "docs", "-o", output, "--uncited", uncited, *options)

    return run


@pytest.fixture
def open_tab(folder):
    return Tab


@pytest.fixture
def labels(folder):
    return lambda: [json.loads(line) for line in Path("out.labels.jsonl").read_text("utf-8").splitlines()]


@pytest.fixture
def start_review(folder):
    """Starts the real command, and gives its process with the address that it printed."""
    with ExitStack() as stack:

        def start(output="out.csv", **options):
            command = [sys.executable, "-m", "axar.cli", "review", output]
            process = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options))
            stack.callback(process.kill)
            process.address = process.stdout.readline().strip()
            return process

        yield start


@pytest.fixture(scope="module")
def one_browser(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("profile")) as browser:
        yield browser


@pytest.fixture
def browser(one_browser):
    one_browser.show_as(1366, 800)
    yield one_browser
    one_browser.open("about:blank")
    assert one_browser.complaints() == []
