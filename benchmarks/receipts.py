"""How well `Cited` tells right values from wrong ones on the SROIE receipts.

python benchmarks/receipts.py                  the true labels, and changed ones, as the model's reply
python benchmarks/receipts.py --scans          the same on the 50 scans, read by OCR, and what unsure OCR flags
python benchmarks/receipts.py --model NAME     a real model on the first 60 receipts
"""

import argparse
import json
import re
import sys
import time
from collections import Counter
from datetime import date
from decimal import Decimal
from pathlib import Path

import dateparser
from pydantic import BaseModel, Field, create_model

from axar import AxarError, Cited, Document, extractor
from axar.documents._words import SURE
from axar.extraction._matching.characters import fold
from axar.testing import ScriptedModel

DATA = Path(__file__).resolve().parents[2] / "shared" / "data" / "receipts.jsonl"


class Receipt(BaseModel):
    company: Cited[str] = Field(description="The shop's name")
    address: Cited[str]
    date: Cited[str]
    total: Cited[Decimal] = Field(description="The total to pay")


AsWritten = create_model("AsWritten", **dict.fromkeys(Receipt.model_fields, (Cited[str] | None, None)))
AsValues = create_model("AsValues", date=(Cited[date] | None, None), total=(Cited[Decimal] | None, None))
EXAMPLE = (
    "MILL ROAD BAKERY SDN BHD\n(40112-K)\nNO 2, JALAN MAWAR,\n50100 KUALA LUMPUR\nTEL 03-2201\n21/03/2017 08:15\n"
    "RYE BREAD\n2.90\nTOTAL:\n2.90\nCASH\n5.00",
    Receipt(
        company="MILL ROAD BAKERY SDN BHD",
        address="NO 2, JALAN MAWAR, 50100 KUALA LUMPUR",
        date="21/03/2017",
        total=Decimal("2.90"),
    ),
)


def typed(labels):
    """The labels' date and total as values, read without axar."""
    written, amount = labels["date"], re.sub(r"[^\d.-]", "", labels["total"])
    order = "YMD" if re.match(r"20\d\d(-|\d{4})", written) else "DMY"
    formats = ["%Y%m%d" if order == "YMD" else "%d%m%Y"]
    day = dateparser.parse(written, formats, ["en"], settings={"DATE_ORDER": order})
    return {"date": day and day.date(), "total": Decimal(amount) if amount else None}


def changes(label):
    """Every string that differs from `label` in one digit."""
    for digit in re.finditer(r"\d", label):
        for other in "0123456789".replace(digit[0], ""):
            yield label[: digit.start()] + other + label[digit.end() :]


def digits_of(value):
    return re.sub(r"\D", "", str(value)).strip("0")


def sources(declared, reply, text):
    return extractor(declared, ScriptedModel([reply]), uncited="flag", reasks=0).run_detailed(text).sources


def with_labels(rows):
    counts = Counter()
    for row in rows:
        text, labels = row["text"], row["labels"]
        values = typed(labels)
        counts["labels"] += len(labels)
        counts["  found by substring search"] += sum(label in text for label in labels.values())
        counts["  located"] += sum(map(bool, sources(AsWritten, labels, text).values()))
        spans = sources(AsValues, values, text)
        counts["dates and totals as values"] += len(spans)
        counts["  located by value"] += sum(map(bool, spans.values()))

        wrong = [changed for label in labels.values() for changed in changes(label)]
        totals = [Decimal(changed) for changed in changes(str(values["total"] or ""))]
        counts["values with one digit changed"] += len(wrong) + len(totals)
        for kind, changed in ((str, wrong), (Decimal, totals)):
            for at, span in sources(list[Cited[kind]], json.dumps(changed, default=str), text).items():
                if span:
                    # A changed total is often another price on the receipt. Then the span has the changed digits.
                    theirs, ours = digits_of(span.text), digits_of(changed[int(at)])
                    counts["  that stand elsewhere in the receipt"] += theirs == ours
                    counts["  accepted with other digits"] += theirs != ours
    for name, count in counts.items():
        print(f"{name:42}{count:7}")


def with_scans(rows):
    """A word was read rightly if the receipt's transcription has it."""
    scans = {path.stem: path for path in DATA.with_name("scans").iterdir()}
    rows = [row for row in rows if row["id"] in scans]
    documents = [Document.load(scans[row["id"]]) for row in rows]
    with_labels([row | {"text": document} for row, document in zip(rows, documents, strict=True)])

    confidences = {"wrong words": [], "right words": [], "located labels": []}
    for row, document in zip(rows, documents, strict=True):
        truth = fold(row["text"])
        for word in words_of(document, 0, len(document)):
            confidences["right words" if fold(word.text) in truth else "wrong words"].append(word.confidence)
        for span in filter(None, sources(AsWritten, row["labels"], document).values()):
            confidences["located labels"].append(min(w.confidence for w in words_of(document, span.start, span.end)))
    for threshold in sorted({0.5, 0.6, SURE, 0.8, 0.9}):
        flagged = [f"{sum(c < threshold for c in each)} of {len(each)} {name}" for name, each in confidences.items()]
        print(f"confidence below {threshold}: {', '.join(flagged)}")


def words_of(document, start, end):
    return [placed.word for placed in document._words(start, end) if fold(placed.word.text)]


def is_right(value, label):
    if isinstance(value, str):
        return re.sub(r"\W", "", value).upper() == re.sub(r"\W", "", label).upper()
    return value == label


def with_model(rows, name, api_base):
    """One run a receipt gives both sides: `Cited` does not change the request, so the first reply is the plain one."""
    settings = {"temperature": 0, "max_tokens": 160, "api_base": api_base}
    reader = extractor(Receipt, name, examples=[EXAMPLE], uncited="flag", mode="native", reasks=1, **settings)
    counts, started = Counter(), time.monotonic()
    for number, row in enumerate(rows, 1):
        truth = row["labels"] | {"total": typed(row["labels"])["total"]}
        try:
            result = reader.run_detailed(row["text"])
        except AxarError as error:
            counts[f"receipts that ended in {type(error).__name__}"] += 1
            continue
        finally:
            print(f"{number}/{len(rows)} {time.monotonic() - started:.0f} s {dict(counts)}", file=sys.stderr)
        try:
            plain = Receipt.model_validate_json(result.steps[0].text)
        except ValueError:
            plain = result.output
        passes = all(result.sources.values())
        counts["receipts with an answer"] += 1
        counts["receipts that pass with uncited='error'"] += passes
        for field in row["labels"]:  # One receipt has no label for its address.
            value = getattr(result.output, field)
            right = "right" if is_right(value, truth[field]) else "wrong"
            counts[
                f"without Cited: {field} {'right' if is_right(getattr(plain, field), truth[field]) else 'wrong'}"
            ] += 1
            counts[f"uncited='flag': {field} {right}, {'located' if result.sources[field] else 'flagged'}"] += 1
            counts[f"uncited='error': {right} values that reach the caller"] += passes
    for name, count in sorted(counts.items()):
        print(f"{name:60}{count:5}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--scans", action="store_true")
    parser.add_argument("--model")
    parser.add_argument("--api-base", help="the URL of a server, such as llama.cpp's")
    parser.add_argument("--receipts", type=int, help="how many; all with labels, 60 with a model")
    arguments = parser.parse_args()
    if not DATA.exists():
        print(f"Skipped: needs ../shared/data/{DATA.name}, which is not part of the project.")
        sys.exit()
    receipts = [json.loads(line) for line in DATA.read_text(encoding="utf-8").splitlines()]
    if arguments.model:
        with_model(receipts[: arguments.receipts or 60], arguments.model, arguments.api_base)
    elif arguments.scans:
        with_scans(receipts[: arguments.receipts])
    else:
        with_labels(receipts[: arguments.receipts])
