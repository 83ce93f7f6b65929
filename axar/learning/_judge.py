"""From the evidence for each option to the value that is kept, and the chance that it is right."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from scipy.special import expit

from axar.evaluation._compare import field_of
from axar.learning._questions import Evidence, Question

# The inverse of how strongly the weights are held near 0.
_FREEDOM = 1.0
# Evidence about one field is scaled by this, so that its weight strays from that of all fields only with reason.
_OWN_SHARE = 0.5
# A rival must be so much likelier than the model's value to take its place.
_MARGIN = 0.2
# The mark of a chosen label is large, so that its weight is hardly held back.
_CHOSEN = 3.0


class Decision(NamedTuple):
    """Which option of a question is kept, and the chance that it is right."""

    option: int
    confidence: float


def as_chosen(evidence: Evidence) -> Evidence:
    """The evidence from a label that was not drawn at random.

    Among corrections the model is wrong far more often than elsewhere. A mark that no new document has takes up that
    difference, so that they show which evidence tells, and not how often the model errs.
    """
    marks = [name for name in evidence if name.partition(" @")[0] in ("model", "rival")]
    return evidence | {f"chosen: {name}": _CHOSEN for name in marks}


class Judge(NamedTuple):
    """A logistic regression, as the weight of each piece of evidence."""

    weights: Mapping[str, float]

    @classmethod
    def fitted(cls, evidence: Sequence[Evidence], are_right: Sequence[bool]) -> Judge:
        from sklearn.feature_extraction import DictVectorizer
        from sklearn.linear_model import LogisticRegression

        vectorizer = DictVectorizer()
        # Without an intercept these two rows change nothing, but they let labels be fitted that are all right.
        rows = vectorizer.fit_transform([*evidence, {"model": 0.0}, {"model": 0.0}])
        scales = [_OWN_SHARE if "@" in name else 1.0 for name in vectorizer.feature_names_]
        regression = LogisticRegression(C=_FREEDOM, fit_intercept=False, max_iter=1000)
        regression.fit(rows.multiply(scales).tocsr(), [*are_right, True, False])
        return cls(dict(zip(vectorizer.feature_names_, (regression.coef_[0] * scales).tolist(), strict=True)))

    def decide(self, question: Question, may_overrule: Collection[str] | None) -> Decision:
        """`may_overrule` has the fields in which a rival can win; `None` allows it in all."""
        chances = [self._chance(option.evidence) for option in question.options]
        kept = max(range(len(chances)), key=chances.__getitem__)
        is_allowed = may_overrule is None or field_of(question.path) in may_overrule
        if not is_allowed or chances[kept] < chances[0] + _MARGIN:
            kept = 0
        return Decision(kept, chances[kept] / max(1.0, sum(chances)))

    def _chance(self, evidence: Evidence) -> float:
        return float(expit(sum(self.weights.get(name, 0.0) * value for name, value in evidence.items())))
