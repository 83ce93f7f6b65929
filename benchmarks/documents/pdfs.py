"""axar's PDF reader beside its peers: values located, rows kept whole, tokens and CPU time.

python benchmarks/documents/pdfs.py            every reader that is installed (pip install --group document-peers)
python benchmarks/documents/pdfs.py --misses   also name each value that is not located
"""

import argparse
import io
import json
import logging
import statistics
import subprocess
import sys
import time
from datetime import date
from decimal import Decimal
from importlib.util import find_spec
from pathlib import Path

from pydantic import create_model

from axar import Cited, Document, extractor
from axar.testing import ScriptedModel

DATA = Path(__file__).resolve().parents[3] / "shared" / "data"
REPORT = DATA / "documents" / "ca-warn-report.pdf"
ROUNDS = 3
DATES = ("invoice_date", "due_date")
AMOUNTS = ("subtotal", "tax", "total", "quantity", "unit_price", "tax_percent", "amount")


def with_axar(data):
    return Document.from_bytes(data, "file.pdf", ocr="never")


def with_axar_and_ocr(data):
    return Document.from_bytes(data, "file.pdf")


def with_pypdf(data):
    import pypdf

    return Document("\n\n".join(page.extract_text() for page in pypdf.PdfReader(io.BytesIO(data)).pages))


def with_pdfplumber(data):
    import pdfplumber

    with pdfplumber.open(io.BytesIO(data)) as pdf:
        return Document("\n\n".join(page.extract_text() for page in pdf.pages))


def with_markitdown(data):
    from markitdown import StreamInfo
    from markitdown.converters import PdfConverter

    return Document(PdfConverter().convert(io.BytesIO(data), StreamInfo(extension=".pdf")).markdown)


def with_liteparse(data):
    from liteparse import LiteParse

    return Document(LiteParse(ocr_enabled=False, quiet=True).parse(data).text)


# By the name of the module that each needs.
READERS = {
    "axar": with_axar,
    "pypdf": with_pypdf,
    "pdfplumber": with_pdfplumber,
    "markitdown": with_markitdown,
    "liteparse": with_liteparse,
}
ONE_FILE_SCRIPTS = {
    "axar": "from axar import Document; Document.load({!r}, ocr='never')",
    "pypdf": "from axar import Document; import pypdf; [page.extract_text() for page in pypdf.PdfReader({!r}).pages]",
}


def true_values(labels):
    """Each field's name and value, those of the line items too."""
    for fields in (labels, *labels["lines"]):
        for name, value in fields.items():
            if name != "lines" and value is not None:
                yield name, value


def locate(document, name, value):
    """The span at which `Cited` finds a value, or `None`."""
    kind = dict.fromkeys(DATES, date) | dict.fromkeys(AMOUNTS, Decimal)
    schema = create_model("Answer", **{name: (Cited[kind.get(name, str)], ...)})
    reader = extractor(schema, ScriptedModel([json.dumps({name: value})]), uncited="flag", reasks=0)
    return reader.run_detailed(document).sources[name]


def values_located(read, show_misses):
    located = boxed = total = 0
    for line in (DATA / "invoices" / "labels.jsonl").read_text(encoding="utf-8").splitlines():
        invoice = json.loads(line)
        document = read((DATA / "invoices" / invoice["id"]).read_bytes())
        for name, value in true_values(invoice["output"]):
            span = locate(document, name, value)
            total += 1
            located += span is not None
            boxed += bool(span and span.boxes)
            if show_misses and span is None:
                print(f"  {read.__name__} misses {invoice['id']} {name} {value!r}", file=sys.stderr)
    return f"{located} of {total}", boxed


def rows_kept(read):
    """How many of the report's rows are one line with their cells in order, however those are parted."""
    rows = json.loads(REPORT.with_suffix(".rows.json").read_text(encoding="utf-8"))
    lines = [line.replace("|", " ").split() for line in read(REPORT.read_bytes()).text.splitlines()]
    kept = 0
    for row in rows:
        words = " ".join(value for name, value in row.items() if name != "page").split()
        if words in lines:
            lines.remove(words)
            kept += 1
    return f"{kept} of {len(rows)}"


def tokens(read, files):
    import litellm

    return sum(len(litellm.encode(model="gpt-4", text=read(data).text)) for data in files)


def cpu_seconds(readers, files):
    """For each reader, its least time on each file. They take turns, so that a busy machine slows all alike."""
    least = {name: [float("inf")] * len(files) for name in readers}
    for _ in range(ROUNDS):
        for index, data in enumerate(files):
            for name, read in readers.items():
                started = time.process_time()
                read(data)
                least[name][index] = min(least[name][index], time.process_time() - started)
    return least


def one_file_seconds(script):
    """The CPU time of a new process that reads one invoice, imports included."""
    code = script.format(str(DATA / "invoices" / "coolblue1.pdf")) + "; import time; print(time.process_time())"
    return min(float(subprocess.check_output([sys.executable, "-c", code])) for _ in range(ROUNDS))


def text_pdfs():
    files = [path.read_bytes() for path in sorted(DATA.glob("*/*.pdf"))]
    return [data for data in files if with_pypdf(data).text.strip()]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--misses", action="store_true")
    show_misses = parser.parse_args().misses
    if not DATA.exists():
        sys.exit("Skipped: needs ../shared/data, which is not part of the project.")
    logging.disable(logging.WARNING)
    readers = {name: read for name, read in READERS.items() if find_spec(name)}
    for name in READERS.keys() - readers.keys():
        print(f"Skipped {name}, which is not installed.")

    files = text_pdfs()
    seconds = cpu_seconds(readers, files)
    print(f"Tokens and CPU are for {len(files)} PDFs with text. pypdf takes {sum(seconds['pypdf']):.2f} s for them.\n")
    print(
        "| Reader | Values located | With boxes | Rows whole | Tokens | CPU over pypdf's | Median file | Worst file |"
    )
    print("|---|---|---|---|---|---|---|---|")
    for name, read in readers.items():
        located, boxed = values_located(read, show_misses)
        ratios = [own / pypdf for own, pypdf in zip(seconds[name], seconds["pypdf"], strict=True)]
        overall = sum(seconds[name]) / sum(seconds["pypdf"])
        cpu = f"{overall:.2f} | {statistics.median(ratios):.2f} | {max(ratios):.2f}"
        print(f"| {name} | {located} | {boxed} | {rows_kept(read)} | {tokens(read, files):,} | {cpu} |")

    if find_spec("rapidocr"):
        located, boxed = values_located(with_axar_and_ocr, show_misses)
        print(f"\nWith OCR for the pictures on their pages, axar locates {located}, {boxed} with boxes.")
    else:
        print("\nSkipped axar with OCR, which is not installed.")
    for name, script in ONE_FILE_SCRIPTS.items():
        print(f"A script that imports axar and reads one invoice with {name}: {one_file_seconds(script):.2f} s of CPU.")


if __name__ == "__main__":
    main()
