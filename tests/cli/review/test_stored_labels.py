"""A labels file as the review page wrote it in version 1 of the format. Never change the sample: add another."""

import json
import shutil
from pathlib import Path

SAMPLE = Path(__file__).parents[2] / "formats" / "released" / "labels-1.jsonl"
LINES = [{"item": "Tea", "price": "1.50"}, {"item": "Jam", "price": "7.77"}]
DOCUMENTS = {
    "a.txt": ("Café Tea 1.50 Jam 8.00 Total 9.50", {"shop": "Café", "total": "9.60", "lines": LINES}),
    "b.txt": ("Deli 4.00", {"shop": "Deli", "total": "4.10"}),
    "c.txt": ("Kiosk 2.50", {"shop": "Kiosk", "total": "2.00"}),
}


def test_it_is_applied_measured_and_written_back_whole(run, open_tab, axar):
    shutil.copy(SAMPLE, "out.labels.jsonl")
    run(DOCUMENTS)
    tab = open_tab()
    first, second, third = tab.job.results()
    assert (first.output["total"], first.sources["total"].text) == ("9.50", "9.50")
    assert list(first.doubtful) == ["lines.1.price"]
    assert (second.output["total"], second.status, tab.job.lines[1].random) == ("4.00", "ok", True)
    assert 'It was then "2.25"' in third.doubtful["total"]

    report = json.loads(axar("eval", "invoice.py:Invoice", "out.labels.jsonl", "--uncited", "flag", "--json").stdout)
    assert [mistake["path"] for mistake in report["mistakes"]] == ["total", "total"]
    assert "".join(line.line() for line in tab.job.lines.values()) == SAMPLE.read_text("utf-8")
