"""What re-asks cost on a long table: python benchmarks/documents/reasks.py

A stand-in model gives the 633 rows of a real report. It gets 5% of them wrong twice, and right the third time. It
answers a re-ask either with the rows that the question names, or with all of them. Tokens are axar's estimate.
"""

import json
import random
import re
import sys
from pathlib import Path

from pydantic import BaseModel

from axar import Cited, Document, extractor
from axar._tokens import estimate_tokens
from axar.backends import Backend, Reply
from axar.messages import Message
from axar.results import Usage

DOCUMENTS = Path(__file__).resolve().parents[3] / "shared" / "data" / "documents"


class Notice(BaseModel):
    notice_date: Cited[str]
    effective_date: Cited[str]
    received_date: Cited[str]
    company: Cited[str]
    city: Cited[str]
    employees: Cited[int]
    kind: Cited[str]


class Report(BaseModel):
    rows: list[Notice]


class Careless(Backend):
    def __init__(self, rows, wrong_share, sends_all):
        self.rows = rows
        self.wrong = set(random.Random(0).sample(range(len(rows)), round(wrong_share * len(rows))))
        self.sends_all = sends_all
        self.tries = 0

    async def complete(self, request):
        self.tries += 1
        indexes = range(len(self.rows))
        if self.tries > 1 and not self.sends_all:
            indexes = sorted({int(index) for index in re.findall(r"rows\.(\d+)\.", request.messages[-1].text)})
        text = json.dumps({"rows": [self.row(index) for index in indexes]}, separators=(",", ":"))
        return Reply(Message.assistant(text), usage=Usage(1, estimate_tokens(request.messages), estimate_tokens(text)))

    def row(self, index):
        if index in self.wrong and self.tries < 3:
            return {**self.rows[index], "employees": 90_000 + self.tries}
        return self.rows[index]


def main():
    if not DOCUMENTS.exists():
        sys.exit("This needs ../shared/data/documents, which is not part of the project.")
    document = Document.load(DOCUMENTS / "ca-warn-report.pdf")
    labelled = json.loads((DOCUMENTS / "ca-warn-report.rows.json").read_text())
    truth = Report(rows=labelled)
    rows = truth.model_dump()["rows"]

    one_pass = None
    for name, wrong_share, sends_all in [("One pass", 0, False), ("Failed rows", 0.05, False), ("All", 0.05, True)]:
        result = extractor(Report, Careless(rows, wrong_share, sends_all)).run_detailed(document)
        assert result.output == truth
        usage = result.usage
        one_pass = one_pass or usage
        print(
            f"{name}: {usage.requests} requests, {len(result.doubtful)} doubts, "
            f"{usage.output_tokens:,} output tokens ({usage.output_tokens / one_pass.output_tokens:.2f} times), "
            f"{usage.input_tokens:,} input tokens ({usage.input_tokens / one_pass.input_tokens:.2f} times)"
        )


if __name__ == "__main__":
    main()
