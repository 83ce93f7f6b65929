"""Where the values of an answer stand in its source."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from axar._output.paths import DataPath
from axar._output.shape import Shape
from axar._request import Reply
from axar._runtime.track import Track
from axar.documents._document import Document
from axar.extraction._cited import Leaf, Outline
from axar.extraction._matching.characters import TextRange
from axar.extraction._matching.finder import Finder
from axar.extraction._matching.locate import locate


@lru_cache(maxsize=256)
def outline_of(shape: Shape) -> Outline:
    return Outline(shape.declared)


@dataclass
class Evidence:
    """The latest valid answer to one text, and where its values stand in it.

    Attributes:
        reply: The text that `value` was read from.
        places: `None` until there is an answer.
        finder: What found them. A `Learned` looks for more in the same text.
    """

    outline: Outline
    is_chunk: bool = False
    value: Any = None
    reply: str = ""
    leaves: Sequence[Leaf] = ()
    places: Mapping[DataPath, TextRange] | None = None
    finder: Finder | None = None

    def find(self, value: Any, source: Document) -> None:
        self.value = value
        self.leaves = self.outline.leaves(value)
        self.finder = Finder(source, (leaf.value for leaf in self.leaves))
        self.places = locate(self.leaves, source, self.finder)

    def unfounded_defaults(self) -> set[DataPath]:
        """The paths of the cited values that equal their field's default, and are not in the source."""
        places = self.places or {}
        return {leaf.path for leaf in self.leaves if leaf.cited and leaf.is_default and leaf.path not in places}


def accepted_reply(track: Track, last: Reply) -> str:
    """The text of the answer that is kept. If uncited values are kept, that may be an earlier one than the `last`."""
    evidence: Evidence | None = track.state.get(Evidence)
    return evidence.reply if evidence and evidence.reply else last.message.text


def evidence_of(track: Track) -> Evidence:
    if Evidence not in track.state:
        track.state[Evidence] = Evidence(outline_of(track.plan.shape))
    evidence: Evidence = track.state[Evidence]
    return evidence
