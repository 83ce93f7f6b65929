"""Making one answer of the answers for a document's chunks."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any, NamedTuple

from axar._output.expected import Expected
from axar._output.paths import DataPath, is_in_list, value_at
from axar.documents._document import Document
from axar.extraction._cited import Leaf, Value, dotted, uncited_among
from axar.extraction._listing import listed
from axar.extraction._matching.characters import TextRange, fold
from axar.extraction._matching.labels import LABEL_REACH, label_gap
from axar.extraction._matching.locate import locate

_MOST_RIVALS_SHOWN = 5


@dataclass(eq=False)
class ChunkAnswer:
    """One chunk's answer as plain data. Its `places` are offsets in the whole document.

    Attributes:
        dropped: What the model left out when it was asked again, with the reason to doubt it.
    """

    start: int
    end: int
    data: Any
    values: Mapping[DataPath, Value]
    places: Mapping[DataPath, TextRange]
    dropped: Mapping[DataPath, str]


class Piece(NamedTuple):
    """What one chunk has at one path."""

    answer: ChunkAnswer
    path: DataPath
    data: Any

    @property
    def place(self) -> TextRange | None:
        return self.answer.places.get(self.path)

    @property
    def places(self) -> list[TextRange]:
        return [scalar.place for scalar in self.scalars() if scalar.place]

    def children(self) -> Iterator[tuple[Any, Piece]]:
        entries = self.data.items() if isinstance(self.data, dict) else enumerate(self.data)
        for key, data in entries:
            yield key, Piece(self.answer, (*self.path, key), data)

    def scalars(self) -> Iterator[Piece]:
        if isinstance(self.data, (dict, list)):
            for _, child in self.children():
                yield from child.scalars()
        else:
            yield self


# One item of a list as each chunk saw it. There are two sightings where chunks overlap.
_Sightings = list[Piece]


class Merger:
    """Merges the answers for a text's chunks, and remembers where each merged value stands."""

    def __init__(self, source: Document) -> None:
        self.warnings: list[str] = []
        self._source = source
        self._text = source.text
        self._places: dict[tuple[Any, ...], dict[str, TextRange]] = defaultdict(dict)
        # Where each list item of a chunk that dropped something has gone in the merged answer.
        self._moved: dict[tuple[ChunkAnswer, DataPath], DataPath] = {}

    def places_of(self, leaves: Sequence[Leaf]) -> dict[DataPath, TextRange]:
        """Where the values of the validated answer stand."""
        places = {}
        for leaf in leaves:
            # Validation has turned aliases into names, so a value is found by its list indexes and its content.
            # The name only decides between equal values.
            if by_name := self._places.get(_identity(leaf.path, leaf.value)):
                places[leaf.path] = by_name.get(dotted(leaf.path)) or next(iter(by_name.values()))
        if uncited_among(leaves, places):
            # A validator has moved or changed some values, so look for those in the whole text.
            return locate(leaves, self._source) | places
        return places

    def dropped(self, answers: Sequence[ChunkAnswer], merged: Any) -> dict[DataPath, str]:
        """What the chunks dropped, by its path in the `merged` data. A value that another chunk had is not missed."""
        missed: dict[DataPath, str] = {}
        for answer in answers:
            for own_path, reason in answer.dropped.items():
                path = self._merged_path(answer, own_path)
                value = value_at(merged, path)
                if value is None or isinstance(value, list):
                    missed[path] = f"{missed[path]} {reason}" if value and path in missed else reason
        return missed

    def _merged_path(self, answer: ChunkAnswer, path: DataPath) -> DataPath:
        for length in range(len(path), 0, -1):
            if item := self._moved.get((answer, path[:length])):
                return (*item, *path[length:])
        return path

    def merge(self, pieces: Sequence[Piece], expected: Expected, path: DataPath = ()) -> Any:
        """The merged data; `None` if no chunk has any."""
        given = [piece for piece in pieces if piece.data is not None]
        if not given:
            return None
        if all(isinstance(piece.data, dict) for piece in given):
            return self._merge_objects(given, expected, path)
        # The places of a tuple each have a meaning of their own, so a tuple counts as one value.
        if all(isinstance(piece.data, list) for piece in given) and not expected.is_tuple:
            items = self._items(given, path)
            return [self._merge_item(seen, expected.item(0), (*path, index)) for index, seen in enumerate(items)]
        return self._keep(self._settle(given, path), path)

    def _merge_objects(self, objects: list[Piece], expected: Expected, path: DataPath) -> dict[str, Any] | None:
        fields = defaultdict(list)
        for piece in objects:
            for key, child in piece.children():
                fields[key].append(child)
        merged = {key: self.merge(children, expected.child(key), (*path, key)) for key, children in fields.items()}
        has_data = any(value is not None for value in merged.values())
        return merged if is_in_list(path) or has_data else None

    def _merge_item(self, sightings: _Sightings, expected: Expected, path: DataPath) -> Any:
        self._moved |= {(piece.answer, piece.path): path for piece in sightings if piece.answer.dropped}
        first = sightings[0]
        if all(piece.data == first.data for piece in sightings):
            return self._keep(first, path)
        return self.merge(sightings, expected, path)

    def _keep(self, piece: Piece, path: DataPath) -> Any:
        """The data of `piece`, whose places are remembered under its `path` in the merged answer."""
        for scalar in piece.scalars():
            if scalar.place:
                merged_path = (*path, *scalar.path[len(piece.path) :])
                by_name = self._places[_identity(merged_path, scalar.answer.values[scalar.path])]
                by_name[dotted(merged_path)] = scalar.place
        return piece.data

    def _settle(self, given: list[Piece], path: DataPath) -> Piece:
        """Of several answers, one that is in the text wins; then one beside the field's name; then the commonest."""
        given = [piece for piece in given if piece.data != ""] or given
        votes = Counter(map(_meaning, given))

        def rank(piece: Piece) -> tuple[bool, int, int]:
            gap = label_gap(self._text, path[-1], piece.place[0]) if path and piece.place else LABEL_REACH
            return piece.place is None, gap, -votes[_meaning(piece)]

        best = min(given, key=rank)
        if len(votes) > 1:
            self._warn_of_conflict(path, best, [piece for piece in given if _meaning(piece) != _meaning(best)])
        return best

    def _warn_of_conflict(self, path: DataPath, kept: Piece, rejected: list[Piece]) -> None:
        others = list(dict.fromkeys(f"{piece.data!r:.60}" for piece in rejected))
        shown = listed(others, _MOST_RIVALS_SHOWN)
        self.warnings.append(f"{dotted(path)}: conflict between chunks. Kept {kept.data!r:.60}, and not {shown}.")

    def _items(self, lists: list[Piece], path: DataPath) -> list[_Sightings]:
        """The items of all the chunks' lists, in order."""
        items: list[_Sightings] = []
        by_place: dict[TextRange, list[_Sightings]] = defaultdict(list)
        # The previous chunk's items that were not found in the text, by their data.
        unplaced_before: dict[str, list[_Sightings]] = {}
        for piece in lists:
            children = [item for _, item in piece.children()]
            repeated = _repeated(items, children)
            if repeated:
                self.warnings.append(f"{dotted(path)}: items that end one chunk and begin the next count as the same.")
            for sightings, item in zip(repeated, children, strict=False):
                sightings.append(item)

            newly_placed = []
            unplaced = defaultdict(list)
            for item in children[len(repeated) :]:
                places = item.places
                sightings = _earlier_sightings(item, places, by_place)
                if not places and unplaced_before.get(repr(item.data)):
                    sightings = unplaced_before[repr(item.data)].pop()
                    self.warnings.append(f"{dotted(path)}: equal items in two chunks have no place, and count as one.")
                if not sightings:
                    items.append(sightings)
                    newly_placed += [(place, sightings) for place in places]
                if not places:
                    unplaced[repr(item.data)].append(sightings)
                sightings.append(item)
            for place, sightings in newly_placed:
                by_place[place].append(sightings)
            unplaced_before = unplaced
        return items


def _earlier_sightings(
    item: Piece, places: list[TextRange], by_place: Mapping[TextRange, list[_Sightings]]
) -> _Sightings:
    """The sightings of `item` in earlier chunks, or a new empty list. An exact match goes first."""
    nearby = (seen for place in places for seen in by_place.get(place, ()))
    matches = [seen for seen in nearby if seen[-1].answer is not item.answer and _same_item(seen[0], item)]
    return min(matches, key=lambda seen: seen[0].data != item.data, default=[])


def _repeated(items: list[_Sightings], following: list[Piece]) -> list[_Sightings]:
    """The last of `items`, if the next chunk's list starts with the same data inside the overlap.

    A value that stands twice in the text may be given a different place by each chunk, and still be one item.
    """
    if not items:
        return []
    last = items[-1][-1]
    in_overlap = list(takewhile(lambda item: item.places and max(item.places)[1] <= last.answer.end, following))
    if any(set(last.places) & set(item.places) for item in in_overlap):
        return []  # The places agree, so they can decide.
    for count in range(len(in_overlap), 0, -1):
        if [seen[-1].data for seen in items[-count:]] == [item.data for item in in_overlap[:count]]:
            return items[-count:]
    return []


def _identity(path: DataPath, value: Value) -> tuple[Any, ...]:
    indexes = [step for step in path if isinstance(step, int)]
    return (*indexes, value)


def _meaning(piece: Piece) -> Any:
    """The form in which two chunks' values are compared. Case and punctuation count only in a text with digits."""
    value = piece.answer.values.get(piece.path, repr(piece.data))
    if isinstance(value, str) and not any(map(str.isdigit, value)):
        return fold(value) or value
    return value


def _same_item(one: Piece, other: Piece) -> bool:
    """Whether two items that have a place in common are one: they stand in one spot, and disagree on nothing there."""
    ours = _placed_scalars(one)
    theirs = _placed_scalars(other)
    if not (_anchor_is_among(one, ours, theirs) or _anchor_is_among(other, theirs, ours)):
        return False
    for key in ours.keys() & theirs.keys():
        here = ours[key].place
        there = theirs[key].place
        assert here and there
        # One chunk may have only the start of a text, or of an inner list. Neither is a disagreement.
        overlaps = max(here[0], there[0]) < min(here[1], there[1])
        in_inner_list = is_in_list(key[1:])
        if not overlaps and not in_inner_list and _meaning(ours[key]) != _meaning(theirs[key]):
            return False
    return True


def _placed_scalars(item: Piece) -> dict[DataPath, Piece]:
    """The values of an item that were found in the text, by their paths inside it."""
    return {scalar.path[len(item.path) :]: scalar for scalar in item.scalars() if scalar.place}


def _anchor_is_among(item: Piece, own: dict[DataPath, Piece], others: dict[DataPath, Piece]) -> bool:
    """Whether the place that stands for `item` is also the place of one of `others`."""
    anchor = item.place or next(iter(own.values())).place
    return any(scalar.place == anchor for scalar in others.values())
