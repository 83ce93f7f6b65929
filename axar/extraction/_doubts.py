"""Which values of an answer a person should look at, and why."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from axar._output.paths import DataPath
from axar.documents._document import Document
from axar.extraction._cited import Leaf
from axar.extraction._matching.characters import TextRange


def doubts_about(leaves: Sequence[Leaf], places: Mapping[DataPath, TextRange], source: Document) -> dict[str, str]:
    """The reason to doubt each cited value that has one, under its path."""
    uncited = [leaf for leaf in leaves if leaf.cited and not leaf.is_default and leaf.path not in places]
    return {leaf.name: "It was not found in the document." for leaf in uncited}
