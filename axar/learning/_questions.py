"""For each value of an answer: the values that it could be instead, and the evidence for each.

The names of the evidence are a part of a learned file's format.
"""

from __future__ import annotations

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean, median
from typing import Any, NamedTuple

from axar._output.paths import DataPath, is_in_list, outermost_list
from axar.documents._document import Document
from axar.evaluation._compare import field_of, values_in
from axar.evaluation._values import key
from axar.extraction._cited import Leaf
from axar.extraction._matching.characters import TextRange
from axar.extraction._matching.locate import locate
from axar.learning._candidates import as_looked_up, kind_of
from axar.learning._labelled import Library, likest
from axar.learning._reader import Finding, Floats, Reading, Text

Evidence = dict[str, float]

# How many of the second reader's values, and how many similar texts, are heard.
_RIVALS = 2
_NEIGHBOURS = 3
_VOTERS = 7
# A rival that the second reader gives less than this is not worth hearing.
_LEAST_CHANCE = 0.01
# Beyond these odds, more certainty tells nothing.
_MOST_LOG_ODDS = 7
_TINY = 1e-9


class Option(NamedTuple):
    finding: Finding
    evidence: Evidence


class Question(NamedTuple):
    """Whether the value at `path` is right. The first option is the model's.

    Attributes:
        is_about_items: Whether it only asks if a list that has items lacks any.
    """

    path: DataPath
    options: Sequence[Option]
    is_about_items: bool = False


def places_of_items(tree: Any, source: Document) -> dict[DataPath, TextRange]:
    """Where the values in lists stand. Each has its own row, so only one of its places counts."""
    values = [(path, value) for path, value in values_in(tree) if is_in_list(path) and kind_of(value)]
    return locate([Leaf(path, as_looked_up(value), cited=True) for path, value in values], source) if values else {}


def values_to_look_up(tree: Any, library: Library, likeness: Floats) -> Iterator[Any]:
    yield from (value for path, value in values_in(tree) if not is_in_list(path))
    for number in likest(likeness, _NEIGHBOURS):
        yield from (values[0] for field, values in library.labelled[number].values.items() if "*" not in field)


class Examiner:
    """Puts the questions about one answer."""

    def __init__(
        self,
        tree: Any,
        item_places: Mapping[DataPath, TextRange],
        text: Text,
        readings: Mapping[str, Reading],
        library: Library,
        likeness: Floats,
    ) -> None:
        self._tree = tree
        self._item_places = item_places
        self._text = text
        self._readings = readings
        self._library = library
        self._likeness = likeness
        self._neighbours = likest(likeness, _VOTERS)
        self._closeness = max(0.0, float(likeness.max()))

    def questions(self) -> list[Question]:
        in_lists = defaultdict(list)
        questions = []
        for path, value in values_in(self._tree):
            if is_in_list(path):
                in_lists[field_of(path)].append((path, value))
            elif isinstance(value, (dict, list)) or (value is None and self._fields_under(path)):
                questions.append(self._about_nothing(path, value))
            else:
                questions.append(self._about_value(path, value))

        left_over = {}
        for field, values in in_lists.items():
            findings = [self._at_its_place(field, path, value) for path, value in values]
            left_over[field] = self._left_over(field, findings)
            for (path, _), finding in zip(values, findings, strict=True):
                questions.append(self._about_item_value(path, finding, len(values), left_over[field]))
        for path in dict.fromkeys(outermost_list(values[0][0]) for values in in_lists.values()):
            questions.append(self._about_items(path, left_over))
        return questions

    def _about_value(self, path: DataPath, value: Any) -> Question:
        field = field_of(path)
        reading = self._readings.get(field)
        if reading is None:
            finding = Finding(value, 0.0, next(iter(self._text.places(value)), None))
            return Question(path, [Option(finding, _as_models("plain", field, self._remembered(field, finding)))])

        said = reading.of(value)
        ranked = reading.likeliest()
        remembered = [said if other == value else reading.of(other) for other in self._neighbours_values(field)]
        rivals = {key(each.value): each for each in ranked[: _RIVALS + 1] if each.chance >= _LEAST_CHANCE}
        rivals = {key(each.value): each for each in remembered if each.place} | rivals
        if same := rivals.pop(key(value), None):
            said = said._replace(chance=max(said.chance, same.chance))

        evidence = self._weighed(field, said, ranked)
        evidence["rival is remembered"] = max((self._support(field, each.value) for each in rivals.values()), default=0)
        options = [Option(said, _as_models("read", field, evidence))]
        about_model = {f"model's {name}": evidence[name] for name in ("odds", "in text", "support")}
        for rival in rivals.values():
            evidence = self._weighed(field, rival, ranked) | about_model
            evidence["overlaps"] = bool(rival.place and said.place and _overlap(rival.place, said.place))
            options.append(Option(rival, _as_rivals(field, evidence)))
        return Question(path, options)

    def _about_item_value(self, path: DataPath, finding: Finding, count: int, left_over: float) -> Question:
        field = field_of(path)
        evidence = self._remembered(field, finding)
        if finding.place and field in self._readings:
            # The chances of a field add up to 1 over all its items.
            evidence["odds"] = _log_odds(min(finding.chance * count, 0.9))
        evidence["left over"] = left_over
        evidence["none, and left over"] = evidence["none"] * left_over
        return Question(path, [Option(finding, _as_models("item", field, evidence))])

    def _about_items(self, path: DataPath, left_over: Mapping[str, float]) -> Question:
        signs = [left_over[field] for field in self._fields_under(path) if field in left_over] or [0.0]
        evidence = {"most left over": max(signs), "mean left over": fmean(signs), "closeness": self._closeness}
        option = Option(Finding(None, 0.0, None), _as_models("items", field_of(path), evidence))
        return Question(path, [option], is_about_items=True)

    def _about_nothing(self, path: DataPath, value: Any) -> Question:
        """An empty list or a missing object is in doubt if the second reader sees any of its fields."""
        absent = [self._readings[field].absent().chance for field in self._fields_under(path)] or [0.5]
        evidence = {"odds": _log_odds(fmean(absent)), "closeness": self._closeness}
        return Question(path, [Option(Finding(value, 0.0, None), _as_models("empty", field_of(path), evidence))])

    def _fields_under(self, path: DataPath) -> list[str]:
        prefix = f"{field_of(path)}." if path else ""
        return [field for field in self._readings if field.startswith(prefix) and field != "value"]

    def _at_its_place(self, field: str, path: DataPath, value: Any) -> Finding:
        place = self._item_places.get(path)
        if place is None or field not in self._readings:
            return Finding(value, 0.0, place)
        return self._readings[field].of(value, [place])

    def _left_over(self, field: str, findings: Sequence[Finding]) -> float:
        """A sign of a missing item, from 0 to 3: how likely the best unused place is, beside the items' own."""
        if field not in self._readings:
            return 0.0
        taken = sorted(finding.place for finding in findings if finding.place)
        usual = median([finding.chance for finding in findings if finding.place] or [1 / len(findings)])
        for other in self._readings[field].ranked(4 * len(findings) + 10):
            assert other.place
            at = bisect_left(taken, other.place)
            if not any(_overlap(other.place, place) for place in taken[max(0, at - 1) : at + 1]):
                return max(0.0, 3 + math.log(min(1.0, (other.chance + _TINY) / (usual + _TINY))) / 2)
        return 0.0

    def _weighed(self, field: str, finding: Finding, ranked: Sequence[Finding]) -> Evidence:
        rival = next((other.chance for other in ranked if key(other.value) != key(finding.value)), 0.0)
        evidence = self._remembered(field, finding)
        evidence["odds"] = _log_odds(finding.chance)
        evidence["rival's odds"] = _log_odds(rival)
        evidence["likeliest"] = finding.chance >= rival
        return evidence

    def _remembered(self, field: str, finding: Finding) -> Evidence:
        votes = self._likeness[self._library.holders_among(self._neighbours, field, finding.value)]
        support = self._support(field, finding.value)
        return {
            "none": key(finding.value) is None,
            "in text": finding.place is not None,
            "known": support > 0,
            "support": support,
            "votes": float(votes.sum() / (self._likeness[self._neighbours].sum() or 1)),
            "closeness": self._closeness,
        }

    def _support(self, field: str, value: Any) -> float:
        """How like this text the likest one is whose label has the same value."""
        return float(self._likeness[self._library.holders(field, value)].max(initial=0))

    def _neighbours_values(self, field: str) -> list[Any]:
        labelled = [self._library.labelled[number] for number in self._neighbours[:_NEIGHBOURS]]
        return list(dict.fromkeys(each.values[field][0] for each in labelled if field in each.values))


def _as_models(kind: str, field: str, evidence: Mapping[str, float]) -> Evidence:
    """Each piece counts for all fields of its kind, and again for this one. So a field with few labels borrows."""
    named = {"model": 1.0, kind: 1.0, f"model @{field}": 1.0}
    for name, value in evidence.items():
        named[f"{kind}: {name}"] = named[f"{kind}: {name} @{field}"] = float(value)
    if kind == "read":
        named |= {f"any: {name}": float(value) for name, value in evidence.items()}
    return named


def _as_rivals(field: str, evidence: Mapping[str, float]) -> Evidence:
    named = {"rival": 1.0, f"rival @{field}": 1.0}
    for name, value in evidence.items():
        named[f"any: {name}"] = named[f"rival: {name}"] = named[f"rival: {name} @{field}"] = float(value)
    return named


def _log_odds(chance: float) -> float:
    """Scaled to about the size of the other evidence."""
    least = math.exp(-_MOST_LOG_ODDS)
    return math.log((chance + least) / (1 - min(chance, 1) + least)) / 3


def _overlap(one: TextRange, other: TextRange) -> bool:
    return max(one[0], other[0]) < min(one[1], other[1])
