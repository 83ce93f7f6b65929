"""Read a PDF invoice, a tilted scan and a mail with an attachment, with a local model and no key.

The documents are made up. The results go to build/demo.
"""

import csv
import os
import subprocess
import sys
from datetime import date
from decimal import Decimal
from pathlib import Path

from pydantic import BaseModel

from axar import Cited, extractor


class Invoice(BaseModel):
    supplier: Cited[str]
    number: Cited[str]
    date: Cited[date]
    total: Cited[Decimal]


# One worked example teaches a small model to copy, and not to paraphrase.
EXAMPLE = (
    "Mill Road Tools\n2 Mill Road, Truro\nInvoice number: MR-0042\nDate: 21 May 2023\nHammer\t12.90\nTotal\t12.90",
    Invoice(supplier="Mill Road Tools", number="MR-0042", date=date(2023, 5, 21), total=Decimal("12.90")),
)

reader = extractor(
    Invoice,
    model=os.environ.get("AXAR_MODEL", "local:HuggingFaceTB/SmolLM2-360M-Instruct"),
    examples=[EXAMPLE],
    uncited="flag",
    reasks=0,
    temperature=0,
    max_tokens=200,
)


def main() -> None:
    examples = Path(os.path.relpath(Path(__file__).parent))
    output = Path("build", "demo", "invoices.csv")
    report = output.with_suffix(".html")
    output.parent.mkdir(parents=True, exist_ok=True)
    arguments = ["extract", f"{examples / 'demo.py'}:reader", str(examples / "documents")]
    arguments += ["-o", str(output), "--report", str(report)]
    print("$ axar", *arguments, flush=True)
    subprocess.run([sys.executable, "-m", "axar.cli", *arguments], check=True)

    with output.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    line = "{:13} {:28} {:10} {:11} {:>8}"
    print("\n" + line.format("file", *Invoice.model_fields))
    for row in rows:
        print(line.format(Path(row["id"]).name, *(row[field] for field in Invoice.model_fields)))
    doubts = [f"{Path(row['id']).name}: {row['warnings']}" for row in rows if row["warnings"]]
    print("\nIn doubt:", *doubts or ["Nothing. Each value stands in its document."], sep="\n  ")
    command = os.path.relpath(Path(sys.executable).with_name("axar"))
    print(f"\nOpen {report} to see each value on its page. To check and correct them:\n  {command} review {output}")


if __name__ == "__main__":
    main()
