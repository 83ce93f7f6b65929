"""`axar eval`."""

from __future__ import annotations

import json
import math
import sys
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, TextIO

from axar._declare.spec import spec_of
from axar._output.plain import plain_data
from axar.cli._failures import plain_error, row_error
from axar.cli._job import JobOptions, job_setup, load_schema
from axar.cli._labels import Labelled, read_labels
from axar.cli._outputs import check_writable
from axar.cli._terminal import as_json, note
from axar.documents._encoding import decode
from axar.errors import InputError
from axar.evaluation._cases import read_cases
from axar.evaluation._comparison import Comparison, Difference, check_same_cases, compare_runs
from axar.evaluation._evaluate import evaluate
from axar.evaluation._marks import Marks
from axar.evaluation._report import Accuracy, Report
from axar.evaluation._wording import counted, percent
from axar.learning._learned import Learned

_TOO_INACCURATE = 3


@dataclass
class Options(JobOptions):
    """The command's options."""

    labels: Path
    min_accuracy: float | None
    compare: Path | None
    json: bool


def run(options: Options, out: TextIO) -> int:
    """Run the command, and give its exit code."""
    if options.min_accuracy is not None and math.isnan(options.min_accuracy):
        raise InputError("--min-accuracy: is not a number. Give a share, such as 0.95.")
    agent, schema_file = load_schema(options)
    labelled = read_labels(options.labels, agent, options)
    earlier = _earlier_run(options.compare, agent, labelled) if options.compare else None
    if options.checkpoint:
        check_writable(options.checkpoint)
    learned_from: list[Any] = []
    if learned := options.what_was_learned:
        learned._check_type(str(options.learned), spec_of(agent)._shape)
        labelled = [_watched(item, learned, learned_from) for item in labelled]
    with job_setup(options, agent, schema_file, options.checkpoint):
        report = evaluate(
            agent,
            [(item.input, item.label) for item in labelled],
            concurrency=options.concurrency,
            checkpoint=options.checkpoint,
            progress=sys.stderr.isatty(),
            limits=options.budget,
            engine=options.engine,
        )

    comparison = None if earlier is None else compare_runs(report._marks, earlier, {}, {})
    if options.json:
        print(as_json(_as_data(report, labelled, comparison)), file=out)
    else:
        print(replace(report, _names=[str(item.id) for item in labelled], _reworded=plain_error), file=out)
        if comparison is not None:
            print(f"\nAgainst the earlier run: {comparison}", file=out)
    out.flush()
    if chosen := sum(not item.is_random for item in labelled):
        note(
            f"Not drawn at random: {chosen:,} of {counted(len(labelled), 'label')}. "
            "They are no fair sample, so these figures do not say how other documents fare."
        )
    if learned_from:
        note(
            f"{options.learned} was learned from {len(learned_from):,} of these documents, "
            "so the figures are too good. Measure it on others."
        )
    return _exit_code(report, options.min_accuracy)


def _watched(item: Labelled, learned: Learned, learned_from: list[Any]) -> Labelled:
    """The case, whose id is added to `learned_from` if its text turns out to be among the labelled ones."""

    def load() -> Any:
        document = item.input()
        if learned._library.has(document.text):
            learned_from.append(item.id)
        return document

    return item._replace(input=load) if callable(item.input) else item


def _exit_code(report: Report, least: float | None) -> int:
    if least is None:
        return 1 if report.failures else 0
    if report.accuracy >= least:
        return 0
    note(f"The accuracy of {report.accuracy:.6g} ({percent(report.accuracy)}) is below {least:g}.", fg="red")
    return _TOO_INACCURATE


def _earlier_run(file: Path, agent: Any, labelled: Sequence[Labelled]) -> list[Marks]:
    """The cases of a saved run, which are checked before this one is paid for."""
    try:
        saved = json.loads(decode(file.read_bytes(), str(file)))["cases"]
        earlier = [Marks(case["label_digest"], {"id": str(case["id"])}, _counts(case["fields"])) for case in saved]
    except (ValueError, LookupError, TypeError, AttributeError):
        raise InputError(f"{file}: is not a saved run. Give what `axar eval --json` wrote.") from None
    cases = read_cases("eval", agent, [(None, item.label) for item in labelled])
    # A file is known by its id, whatever OCR makes of it.
    ids = [{"id": str(item.id)} for item in labelled]
    these = [Marks.of(case, ())._replace(input=id) for case, id in zip(cases, ids, strict=True)]
    check_same_cases(str(file), these, earlier)
    return earlier


def _counts(fields: Any) -> dict[str, tuple[int, int]]:
    return {name: (int(right), int(total)) for name, (right, total) in fields.items()}


def _as_data(report: Report, labelled: Sequence[Labelled], comparison: Comparison | None) -> dict[str, Any]:
    data = _accuracy_data(report._overall)
    data["fields"] = {name: _accuracy_data(accuracy) for name, accuracy in report.fields.items()}
    if report.accepted:
        data["accepted"] = _accuracy_data(report.accepted)
    data["mistakes"] = [{"id": labelled[item.index].id, **plain_data(item)} for item in report.mistakes]
    data["failed"] = len(report.failures)
    data |= {"usage": asdict(report.usage), "spent": asdict(report.spent), "seconds": round(report.seconds, 3)}
    if comparison is not None:
        fields = {name: _difference_data(difference) for name, difference in comparison.fields.items()}
        data["comparison"] = {"overall": _difference_data(comparison.overall), "fields": fields}
    data["cases"] = [
        {
            "id": item.id,
            "error": case.error and row_error(case.error),
            "fields": case_marks.fields,
            "label_digest": case_marks.label,
        }
        for item, case, case_marks in zip(labelled, report.cases, report._marks, strict=True)
    ]
    return data


def _accuracy_data(accuracy: Accuracy) -> dict[str, Any]:
    return {"accuracy": accuracy.accuracy if accuracy.total else None, **asdict(accuracy)}


def _difference_data(difference: Difference) -> dict[str, Any]:
    return {**asdict(difference), "significant": difference.significant}
