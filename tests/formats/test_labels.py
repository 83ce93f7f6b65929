"""The keys of a labels file that `labels-1.jsonl` lacks. The review of `reviewed-1` wrote the first line."""

import shutil

from axar.cli._review.worklist import Worklist
from axar.results import Box
from tests.formats.record import RELEASED
from tests.formats.review_sample import REVIEWED
from tests.support.reviewing import Tab

SAMPLE = RELEASED / "labels-1-drawn.jsonl"


def test_a_drawn_document_and_another_programs_line_are_applied_measured_and_written_back_whole(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(REVIEWED, tmp_path / "job"))
    shutil.copy(SAMPLE, "out.labels.jsonl")
    job = Tab("out.jsonl").job
    _, mail, pdf, _, _ = job.results()
    assert (mail.output["total"], mail.status) == ("2.00", "ok")
    assert mail.sources["total"].boxes == (Box(1, 0.14, 0.12, 0.18, 0.13),)
    assert (pdf.output["paid"], pdf.checked) == (False, ["paid"])
    assert Worklist(job).sample.measure().documents == 1
    assert "".join(line.line() for line in job.lines.values()) == SAMPLE.read_text("utf-8")
