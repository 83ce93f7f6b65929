"""Measuring an agent against labelled cases."""

from typing import TYPE_CHECKING

from axar._lazy import lazy_names

if TYPE_CHECKING:
    from axar.evaluation._comparison import Comparison, Difference
    from axar.evaluation._evaluate import aevaluate, evaluate
    from axar.evaluation._report import Accuracy, Mistake, Report
    from axar.evaluation._scorers import Outcome, Score, ToolUse

__all__ = [
    "Accuracy",
    "Comparison",
    "Difference",
    "Mistake",
    "Outcome",
    "Report",
    "Score",
    "ToolUse",
    "aevaluate",
    "evaluate",
]

_HOMES = {
    "Accuracy": "axar.evaluation._report",
    "Comparison": "axar.evaluation._comparison",
    "Difference": "axar.evaluation._comparison",
    "Mistake": "axar.evaluation._report",
    "Outcome": "axar.evaluation._scorers",
    "Report": "axar.evaluation._report",
    "Score": "axar.evaluation._scorers",
    "ToolUse": "axar.evaluation._scorers",
    "aevaluate": "axar.evaluation._evaluate",
    "evaluate": "axar.evaluation._evaluate",
}

if not TYPE_CHECKING:  # Type checkers would otherwise accept any misspelt name.
    __getattr__, __dir__ = lazy_names(__name__, _HOMES)
