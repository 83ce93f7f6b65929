"""axar's OCR on scanned SROIE receipts, beside RapidOCR with its defaults and Tesseract.

python -m benchmarks.documents.scans               all 50 receipts
python -m benchmarks.documents.scans --limit 10    the first ten

The words of each peer go through `reader=`, so all get the same layout and matching. Only the peer's own call is timed.
"""

import argparse
import io
import json
import os
import re
import shutil
import subprocess
import sys
import time
from collections import Counter, defaultdict
from contextlib import contextmanager

from PIL import Image

from axar import Cited, Document
from axar.documents import Word
from benchmarks.receipts import DATA, AsWritten, changes, sources

SCANS = DATA.parent / "scans"
# In degrees, clockwise. The receipts take them in turn.
COPIES = {"axar, turned": (90, 180, 270), "axar, tilted": (3, -7, 11, -15)}
# RapidOCR's threads spin for a moment after a call, which must not count against whoever is next.
SETTLE_SECONDS = 0.2


@contextmanager
def timed(counts):
    time.sleep(SETTLE_SECONDS)
    wall = time.perf_counter()
    cpu = cpu_seconds()
    yield
    counts["wall"] += time.perf_counter() - wall
    counts["cpu"] += cpu_seconds() - cpu


def cpu_seconds():
    times = os.times()
    return times.user + times.system + times.children_user + times.children_system


def with_axar(data, counts):
    with timed(counts):
        return Document.from_bytes(data, "scan.jpg")


class WithRapidOcr:
    def __init__(self):
        # As axar does, so that no report goes to the maker of ONNX Runtime.
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        from rapidocr import RapidOCR

        self.engine = RapidOCR(params={"Global.log_level": "error"})

    def __call__(self, data, counts):
        with timed(counts):
            found = self.engine(data)
        lines = zip(found.txts, found.boxes, found.scores, strict=True)
        return laid_out(data, [(text, *box.min(axis=0), *box.max(axis=0), score) for text, box, score in lines])


def with_tesseract(data, counts):
    with timed(counts):
        table = subprocess.run(["tesseract", "-", "-", "tsv"], input=data, capture_output=True, check=True).stdout
    words = []
    for row in table.decode().splitlines()[1:]:
        *_, left, top, width, height, confidence, text = row.split("\t")
        if text.strip():
            right = int(left) + int(width)
            bottom = int(top) + int(height)
            words.append((text, int(left), int(top), right, bottom, float(confidence) / 100))
    return laid_out(data, words)


def laid_out(data, found):
    """The document that a peer's words make. Their edges are in pixels."""
    if not found:
        return Document("(nothing)")
    width, height = Image.open(io.BytesIO(data)).size
    words = [
        Word(text, left / width, top / height, right / width, bottom / height, confidence)
        for text, left, top, right, bottom, confidence in found
    ]
    return Document.from_bytes(data, "scan.jpg", reader=lambda png: words)


def rotated(data, degrees):
    image = Image.open(io.BytesIO(data)).convert("RGB")
    file = io.BytesIO()
    image.rotate(-degrees, Image.Resampling.BICUBIC, expand=True, fillcolor="white").save(file, "JPEG", quality=92)
    return file.getvalue()


def score(document, receipt, counts):
    labels = receipt["labels"]
    counts["labels"] += len(labels)
    counts["located"] += sum(map(bool, sources(AsWritten, labels, document).values()))

    # A changed total is often another price on the receipt, and is then rightly found.
    printed = without_spaces(receipt["text"])
    wrong = [changed for label in labels.values() for changed in changes(label)]
    wrong = [changed for changed in wrong if without_spaces(changed) not in printed]
    counts["changed"] += len(wrong)
    for at, span in sources(list[Cited[str]], json.dumps(wrong), document).items():
        if span:
            is_misread = digits(span.text) == digits(wrong[int(at)])
            counts["misread" if is_misread else "accepted"] += 1


def without_spaces(text):
    return re.sub(r"\s", "", text).upper()


def digits(text):
    return re.sub(r"\D", "", text)


def measure(receipts, with_copies):
    contenders = {"axar": with_axar, "RapidOCR": WithRapidOcr()}
    if shutil.which("tesseract"):
        contenders["Tesseract"] = with_tesseract
    # The first call loads the models.
    for read in contenders.values():
        read(picture_of(receipts[0]), Counter())

    results = defaultdict(Counter)
    for number, receipt in enumerate(receipts):
        print(f"{number + 1}/{len(receipts)}", end="\r", file=sys.stderr)
        data = picture_of(receipt)
        for name, read in contenders.items():
            score(read(data, results[name]), receipt, results[name])
        if with_copies:
            for name, angles in COPIES.items():
                copy = rotated(data, angles[number % len(angles)])
                score(with_axar(copy, results[name]), receipt, results[name])
    return results


def picture_of(receipt):
    return (SCANS / f"{receipt['id']}.jpg").read_bytes()


def report(results, scans):
    print(f"{scans} scans on {os.cpu_count()} cores; {results['axar']['changed']:,} labels with one digit changed.")
    print("accepted: located in text with other digits. misread: located, since OCR gave those very digits.\n")
    print(f"{'':14}{'located':>16}{'accepted':>10}{'misread':>9}{'wall s':>8}{'CPU s':>7}{'wall':>7}{'CPU':>6}")
    base = results["RapidOCR"]
    for name, counts in results.items():
        located = f"{counts['located']}/{counts['labels']} {counts['located'] / counts['labels']:.1%}"
        seconds = f"{counts['wall'] / scans:8.2f}{counts['cpu'] / scans:7.2f}"
        ratios = f"{counts['wall'] / base['wall']:7.2f}{counts['cpu'] / base['cpu']:6.2f}"
        print(f"{name:14}{located:>16}{counts['accepted']:10}{counts['misread']:9}{seconds}{ratios}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--limit", type=int, help="how many receipts")
    parser.add_argument("--no-copies", action="store_true", help="leave out the turned and tilted copies")
    arguments = parser.parse_args()
    if not SCANS.exists():
        print(f"Skipped: needs ../shared/data/{SCANS.name}, which is not part of the project.")
        sys.exit()
    rows = [json.loads(line) for line in DATA.read_text(encoding="utf-8").splitlines()]
    scanned = [row for row in rows if (SCANS / f"{row['id']}.jpg").exists()][: arguments.limit]
    report(measure(scanned, not arguments.no_copies), len(scanned))
