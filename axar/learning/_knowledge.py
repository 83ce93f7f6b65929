"""All that was learned, and what it makes of one answer."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from axar._output.paths import DataPath
from axar.documents._document import Document
from axar.evaluation._compare import field_of
from axar.extraction._matching.finder import Finder
from axar.learning._judge import Judge
from axar.learning._labelled import Library
from axar.learning._questions import Examiner, Question, places_of_items, values_to_look_up
from axar.learning._reader import Finding, Text, Vocabulary, Weights, read


class FieldForecast(NamedTuple):
    """Counts of one field's labelled values. `right_alone` is without the second reader's changes."""

    total: int
    right_alone: int
    right: int
    accepted: int


class Forecast(NamedTuple):
    """What to expect of new documents, going by labelled ones that were judged without their own labels.

    Attributes:
        documents: Those that were drawn at random. All the figures are of these alone.
        chosen: How many more only taught.
        wrong: Among the accepted values.
        curve: For a range of thresholds, how many values are accepted, and how many of those are wrong.
        documents_needed: If nothing can be accepted: about how many labels would do. `None` if no number would.
    """

    documents: int
    chosen: int
    fields: Mapping[str, FieldForecast]
    wrong: int
    curve: Sequence[tuple[int, int]]
    documents_needed: int | None
    notes: Sequence[str]

    @property
    def overall(self) -> FieldForecast:
        fields = self.fields.values()
        return FieldForecast(
            total=sum(field.total for field in fields),
            right_alone=sum(field.right_alone for field in fields),
            right=sum(field.right for field in fields),
            accepted=sum(field.accepted for field in fields),
        )


class Verdict(NamedTuple):
    """What is made of one value.

    Attributes:
        replacement: The second reader's value, if it is to take the place of the model's.
        own_confidence: That of the model's value.
    """

    question: Question
    confidence: float
    replacement: Finding | None
    own_confidence: float

    @property
    def path(self) -> DataPath:
        return self.question.path


@dataclass(frozen=True)
class Knowledge:
    """What a learned file holds.

    Attributes:
        may_overrule: The fields in which the second reader's changes were for the better.
        covered: The fields that the labels give often enough for the promise to be about them.
        threshold: The least confidence that is accepted. `None` if nothing is.
        least_likeness: A text that is less like every one of the fair sample is not covered by the promise.
    """

    library: Library
    vocabulary: Vocabulary
    weights: Mapping[str, Weights]
    judge: Judge
    may_overrule: Collection[str]
    covered: Collection[str]
    max_error: float
    threshold: float | None
    least_likeness: float
    forecast: Forecast

    def examine(self, source: Document, tree: Any, finder: Finder | None = None) -> tuple[list[Verdict], bool]:
        """A verdict on each value of an answer, and whether its text is like the labelled ones.

        Args:
            finder: One that has searched `source` already, so that its numbers and dates need not be found again.
        """
        likeness = self.library.likeness(source.text)
        values = values_to_look_up(tree, self.library, likeness)
        text = Text(source, values, self.vocabulary, learns=False, finder=finder)
        readings = read(text, self.weights)
        examiner = Examiner(tree, places_of_items(tree, source), text, readings, self.library, likeness)
        to_fair = likeness[: self.library.fair]
        is_one_of_them = (to_fair < 0).any()
        is_familiar = is_one_of_them or to_fair.max(initial=0) >= self.least_likeness
        # In an unfamiliar text, nothing shows that the second reader is the better one.
        may_overrule = self.may_overrule if is_familiar else ()
        return [self._verdict(question, may_overrule) for question in examiner.questions()], bool(is_familiar)

    def covers(self, path: DataPath) -> bool:
        """Whether the promise is about this field, or any inside it."""
        field = field_of(path)
        return not path or field in self.covered or any(each.startswith(f"{field}.") for each in self.covered)

    def _verdict(self, question: Question, may_overrule: Collection[str]) -> Verdict:
        kept, confidence = self.judge.decide(question, may_overrule)
        if not kept:
            return Verdict(question, confidence, None, confidence)
        return Verdict(question, confidence, question.options[kept].finding, self.judge.decide(question, ()).confidence)
