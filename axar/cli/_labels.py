"""A labels file, with the document that each of its ids stands for."""

from __future__ import annotations

import os
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from axar._declare.spec import spec_of
from axar.cli._inputs import Inputs, find
from axar.cli._job import JobOptions
from axar.cli._label_items import UNLABELLED
from axar.cli._label_rows import LabelRow, label_rows
from axar.cli._review.corrections import normal_id
from axar.cli._review.kept import file_digest, text_digest
from axar.cli._tables import Table
from axar.cli._terminal import note
from axar.documents._document import Document
from axar.errors import InputError
from axar.evaluation._cases import read_cases
from axar.evaluation._compare import compare
from axar.evaluation._wording import counted

_LINES_SHOWN = 5


class Labelled(NamedTuple):
    """One case. `input` is a function that loads its `Document`, unless the file gives a typed input outright."""

    id: Any
    input: Any
    label: Any
    is_random: bool


class _Source(NamedTuple):
    """An input, and what is equal for all ids that lead to it."""

    identity: Hashable
    input: Any
    digest: Callable[[], str | None] | None = None


def read_labels(file: Path, agent: Any, options: JobOptions) -> list[Labelled]:
    """Each labelled document, once, in the order of the file.

    Raises:
        InputError: An id has no document or has two different labels, or a label does not fit the agent's type.
    """
    if options.id_column and not options.column:
        raise InputError("--id-column is for tables of texts. Give --column too.")
    own_texts = None if options.inputs else options.table
    sheet = None if options.inputs and options.column else options.sheet
    table = own_texts or Table("id", sheet=sheet, encoding=options.encoding)
    rows = _labelled(file, list(label_rows(file, spec_of(agent)._shape, table)))
    places = [f"{file}:{row.line}" for row in rows]
    cases = read_cases(str(file), agent, [(None, row.label) for row in rows], places)
    source_of = _texts_in(file, own_texts) if own_texts else _Documents(file, options).source_of

    labelled = []
    first_places: dict[Hashable, int] = {}
    for at, row in enumerate(rows):
        source = source_of(row)
        if row.digest and source.digest and source.digest() != row.digest:
            note(f"{places[at]}: left out, since {row.id} has changed since it was checked. Review it again.")
            continue
        first = first_places.setdefault(source.identity, at)
        if first == at:
            id = places[at] if row.id in (None, "") else row.id
            labelled.append(Labelled(id, source.input, row.label, row.is_random))
        elif not _agree(cases[first].expected, cases[at].expected):
            raise InputError(f"{places[at]}: {row.id!r} has another label on line {rows[first].line}. Keep one.")
    if not labelled:
        raise InputError(f"{file}: all of its documents have changed. Run extract and review again.")
    return labelled


def _labelled(file: Path, rows: Sequence[LabelRow]) -> list[LabelRow]:
    labelled = [row for row in rows if row.label is not UNLABELLED]
    if not labelled:
        raise InputError(f"{file}: has no labels. Give an id and the expected values in each row.")
    if lines := [str(row.line) for row in rows if row.label is UNLABELLED]:
        shown = ", ".join(lines[:_LINES_SHOWN])
        more = ", ..." if len(lines) > _LINES_SHOWN else ""
        note(f"{file}: left out {counted(len(lines), 'row')} with no label (line {shown}{more}).")
    return labelled


def _agree(first: Any, second: Any) -> bool:
    return all(verdict.right for verdict in compare(first, second) + compare(second, first))


def _texts_in(file: Path, table: Table) -> Callable[[LabelRow], _Source]:
    """For a file that has each text beside its label."""
    texts = {line: text for line, _, text in table.read(file, warn=lambda message: None)}

    def source_of(row: LabelRow) -> _Source:
        if not texts.get(row.line, "").strip():
            raise InputError(f"{file}:{row.line}: {table.column!r} is empty. Fill it in, or remove the row.")
        return _Source(row.line, partial(Document, texts[row.line]))

    return source_of


class _Documents:
    """Finds an id among the command's inputs, or else as a path."""

    def __init__(self, labels: Path, options: JobOptions) -> None:
        self._labels = labels
        self._options = options
        self._by_id: dict[str, list[_Source]] = defaultdict(list)
        self._by_short_id: dict[str, list[_Source]] = defaultdict(list)
        if not options.inputs:
            return
        files = [file for file in find(options.inputs, bool(options.table), None, ()) if not _is_same(file, labels)]
        if options.table:
            self._add_rows(files or [labels])
        else:
            self._add_files(files)

    def source_of(self, row: LabelRow) -> _Source:
        where = f"{self._labels}:{row.line}"
        if row.input is not None:
            input = partial(Document, row.input) if isinstance(row.input, str) else row.input
            return _Source(row.line, input)
        if type(row.id) not in (str, int) or not str(row.id).strip():
            raise InputError(f"{where}: has no id. Give the document's path, or the id that `axar extract` wrote.")
        id = normal_id(row.id)
        found = self._by_id.get(id) or self._by_short_id.get(id) or self._at_path(str(row.id))
        if row.digest:
            fitting = [source for source in found if source.digest and source.digest() == row.digest]
            found = fitting or self._by_digest.get(row.digest, [])[:1] or found
        if len({source.identity for source in found}) > 1:
            raise InputError(f"{where}: several inputs have the id {row.id!r}. Give an id that only one has.")
        if not found:
            raise InputError(f"{where}: there is no document {row.id!r}. {self._advice()}")
        return found[0]

    @cached_property
    def _by_digest(self) -> dict[str | None, list[_Source]]:
        """A label follows its document to another name or row."""
        by_digest = defaultdict(list)
        for source in chain.from_iterable(self._by_id.values()):
            by_digest[source.digest and source.digest()].append(source)
        return by_digest

    def _add_rows(self, files: Sequence[Path]) -> None:
        for id, document in Inputs(files, self._options.table, self._options.load):
            if isinstance(document, Document):
                source = _Source(
                    (id, document.text), partial(Document, document.text), partial(text_digest, document.text)
                )
                self._by_id[normal_id(id)].append(source)
                # A spreadsheet saves 007 as 7.
                self._by_short_id[normal_id(id).lstrip("0")].append(source)

    def _add_files(self, files: Sequence[Path]) -> None:
        for file in files:
            source = self._source(file)
            self._by_id[normal_id(file)].append(source)
            for short in {file.name, file.stem, file.stem.lstrip("0")}:
                self._by_short_id[normal_id(short)].append(source)

    def _at_path(self, id: str) -> list[_Source]:
        if self._options.table:
            return []
        spellings = (id, normal_id(id), unicodedata.normalize("NFD", normal_id(id)))
        paths = (folder / spelling for folder in (Path(), self._labels.parent) for spelling in spellings)
        file = next(filter(os.path.isfile, paths), None)
        return [self._source(file)] if file else []

    def _source(self, file: Path) -> _Source:
        return _Source(os.path.realpath(file), partial(self._options.load, file), partial(file_digest, file))

    def _advice(self) -> str:
        if self._options.table:
            return "No row of the inputs has that id and a text. Check --id-column, or remove the label."
        return (
            "It is looked for from the working folder and beside the labels. Correct the id, or name the "
            "documents' folder after LABELS; for the rows of a table, name that and give --column."
        )


def _is_same(first: Path, second: Path) -> bool:
    return os.path.realpath(first) == os.path.realpath(second)
