"""Making one answer of the answers for a document's chunks."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any, NamedTuple

from axar._output.expected import Expected
from axar.extraction._cited import Leaf, Path, Value, dotted
from axar.extraction._matching.characters import Place, fold
from axar.extraction._matching.locate import LABEL_REACH, label_gap, locate


@dataclass(eq=False)
class Part:
    """One chunk's answer as plain data. Its `places` are offsets in the whole document."""

    start: int
    end: int
    data: Any
    values: Mapping[Path, Value]
    places: Mapping[Path, Place]


class Piece(NamedTuple):
    """What one chunk has at one path."""

    part: Part
    path: Path
    data: Any

    @property
    def place(self) -> Place | None:
        return self.part.places.get(self.path)

    @property
    def places(self) -> list[Place]:
        return [scalar.place for scalar in self.scalars() if scalar.place]

    def children(self) -> Iterator[tuple[Any, Piece]]:
        for key, data in self.data.items() if isinstance(self.data, dict) else enumerate(self.data):
            yield key, Piece(self.part, (*self.path, key), data)

    def scalars(self) -> Iterator[Piece]:
        if isinstance(self.data, (dict, list)):
            for _, child in self.children():
                yield from child.scalars()
        else:
            yield self


class Merger:
    """Merges the parts of a text, and remembers where each merged value stands."""

    def __init__(self, text: str) -> None:
        self.warnings: list[str] = []
        self._text = text
        self._places: dict[tuple[Any, ...], dict[str, Place]] = defaultdict(dict)

    def places_of(self, leaves: Sequence[Leaf]) -> dict[Path, Place]:
        """Where the values of the validated answer stand."""
        places = {}
        for leaf in leaves:
            # Validation has turned aliases into names, so the name only decides between equal values.
            if by_name := self._places.get(_identity(leaf.path, leaf.value)):
                places[leaf.path] = by_name.get(dotted(leaf.path)) or next(iter(by_name.values()))
        if any(leaf.cited and not leaf.is_default and leaf.path not in places for leaf in leaves):
            return locate(leaves, self._text) | places  # A validator has moved or changed some.
        return places

    def merge(self, pieces: Sequence[Piece], expected: Expected, path: Path = ()) -> Any:
        """The merged data; `None` if no chunk has any."""
        given = [piece for piece in pieces if piece.data is not None]
        if given and all(isinstance(piece.data, dict) for piece in given):
            fields = defaultdict(list)
            for piece in given:
                for key, child in piece.children():
                    fields[key].append(child)
            merged = {key: self.merge(children, expected.child(key), (*path, key)) for key, children in fields.items()}
            is_item = any(isinstance(step, int) for step in path)
            return merged if is_item or any(value is not None for value in merged.values()) else None
        # A tuple, whose places each have a type of their own, is one value.
        if given and all(isinstance(piece.data, list) for piece in given) and not expected.is_tuple:
            return [self._item(same, expected.item(0), (*path, at)) for at, same in enumerate(self._items(given, path))]
        return self._keep(self._settle(given, path), path) if given else None

    def _item(self, same: list[Piece], expected: Expected, path: Path) -> Any:
        if all(piece.data == same[0].data for piece in same):
            return self._keep(same[0], path)
        return self.merge(same, expected, path)

    def _keep(self, piece: Piece, path: Path) -> Any:
        for scalar in piece.scalars():
            if scalar.place:
                merged_path = (*path, *scalar.path[len(piece.path) :])
                by_name = self._places[_identity(merged_path, scalar.part.values[scalar.path])]
                by_name[dotted(merged_path)] = scalar.place
        return piece.data

    def _settle(self, given: list[Piece], path: Path) -> Piece:
        """Of several answers, one that is in the text wins; then one beside the field's name; then the commonest."""
        given = [piece for piece in given if piece.data != ""] or given
        votes = Counter(map(_meaning, given))

        def doubt(piece: Piece) -> tuple[bool, int, int]:
            gap = label_gap(self._text, path[-1], piece.place[0]) if path and piece.place else LABEL_REACH
            return piece.place is None, gap, -votes[_meaning(piece)]

        best = min(given, key=doubt)
        if len(votes) > 1:
            others = list(dict.fromkeys(f"{p.data!r:.60}" for p in given if _meaning(p) != _meaning(best)))
            shown = ", ".join(others[:5]) + (" and more" if len(others) > 5 else "")
            self.warnings.append(f"{dotted(path)}: conflict between chunks. Kept {best.data!r:.60}, and not {shown}.")
        return best

    def _items(self, lists: list[Piece], path: Path) -> list[list[Piece]]:
        """The items of all lists in order, each with its sightings: two, if it stands where chunks overlap."""
        items: list[list[Piece]] = []
        by_place: dict[Place, list[list[Piece]]] = defaultdict(list)
        unplaced: dict[str, list[list[Piece]]] = {}
        for piece in lists:
            new, unplaced_here = [], defaultdict(list)
            children = [item for _, item in piece.children()]
            repeated = _repeated(items, children)
            if repeated:
                self.warnings.append(f"{dotted(path)}: items that end one chunk and begin the next count as the same.")
            for sightings, item in zip(repeated, children, strict=False):
                sightings.append(item)
            for item in children[len(repeated) :]:
                places = item.places
                earlier = (seen for place in places for seen in by_place.get(place, ()))
                twins = [seen for seen in earlier if seen[-1].part is not item.part and _same_item(seen[0], item)]
                if not places and unplaced.get(repr(item.data)):
                    twins = [unplaced[repr(item.data)].pop()]
                    self.warnings.append(f"{dotted(path)}: equal items in two chunks have no place, and count as one.")
                sightings = min(twins, key=lambda seen: seen[0].data != item.data, default=[])
                if not sightings:
                    items.append(sightings)
                    new += [(place, sightings) for place in places]
                if not places:
                    unplaced_here[repr(item.data)].append(sightings)
                sightings.append(item)
            for place, sightings in new:
                by_place[place].append(sightings)
            unplaced = unplaced_here
        return items


def _repeated(items: list[list[Piece]], following: list[Piece]) -> list[list[Piece]]:
    """The last of `items`, if the next chunk has them again in the overlap, but they were placed on other mentions."""
    if not items:
        return []
    last = items[-1][-1]
    shared = list(takewhile(lambda item: item.places and max(item.places)[1] <= last.part.end, following))
    if any(set(last.places) & set(item.places) for item in shared):
        return []
    for count in range(len(shared), 0, -1):
        if [seen[-1].data for seen in items[-count:]] == [item.data for item in shared[:count]]:
            return items[-count:]
    return []


def _identity(path: Path, value: Value) -> tuple[Any, ...]:
    return (*(step for step in path if isinstance(step, int)), value)


def _meaning(piece: Piece) -> Any:
    value = piece.part.values.get(piece.path, repr(piece.data))
    return fold(value) or value if isinstance(value, str) and not any(map(str.isdigit, value)) else value


def _same_item(one: Piece, other: Piece) -> bool:
    """Whether two items that have a place in common are one: they stand in one spot, and disagree on nothing there."""
    ours, theirs = ({s.path[len(item.path) :]: s for s in item.scalars() if s.place} for item in (one, other))
    anchors = [item.place or next(iter(found.values())).place for item, found in ((one, ours), (other, theirs))]
    if not any(
        anchor in (s.place for s in found.values()) for anchor, found in zip(anchors, (theirs, ours), strict=True)
    ):
        return False
    for key in ours.keys() & theirs.keys():
        here, there = ours[key].place, theirs[key].place
        assert here and there
        # A text that one chunk has only the start of is no disagreement, and nor is a list that goes on.
        apart = max(here[0], there[0]) >= min(here[1], there[1]) and not any(isinstance(s, int) for s in key[1:])
        if apart and _meaning(ours[key]) != _meaning(theirs[key]):
            return False
    return True
