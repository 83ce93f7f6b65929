"""Where a row that is read back from an output differs from what was written."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal
from pathlib import Path
from typing import Any

from axar._output.paths import DataPath, with_value
from axar._output.plain import plain_data
from axar.cli._label_table import Unread
from axar.cli._review.answers import AnswerType
from axar.cli._review.respelling import has_lost_its_point, is_respelt
from axar.cli._review.trees import BLANK, children_of, found_at, origins, places_in
from axar.cli._terminal import safe

_EMPTY: tuple[Any, ...] = (None, BLANK, "", [], {})


class Comparer:
    """Finds what a person has changed. A CSV file's cells have no types, so a spreadsheet may respell them unasked."""

    def __init__(self, output: Path, answers: AnswerType) -> None:
        self._answers = answers
        self._is_csv = output.suffix.lower() == ".csv"
        with output.open("rb") as file:
            self._has_decimal_commas = self._is_csv and b";" in file.readline(4096)

    def differences(self, label: Any, written: Any) -> Iterator[tuple[DataPath, Any]]:
        """The smallest parts that differ. A list whose length has changed is one part."""
        return self._within(self._answers.entered(_plain(label)), written, ())

    def is_at(self, value: Any, written: Any, path: DataPath) -> bool:
        return not any(self._within(value, written, path))

    def may_be_misread(self, value: Any, written: Any) -> bool:
        return self._has_decimal_commas and has_lost_its_point(str(written), str(value).removesuffix(".0"))

    def _within(self, edited: Any, answer: Any, path: DataPath) -> Iterator[tuple[DataPath, Any]]:
        written = found_at(answer, path)
        if isinstance(edited, dict) and (isinstance(written, dict) or not path):
            for name, value in edited.items():
                yield from self._within(value, answer, (*path, name))
        elif isinstance(edited, list) and isinstance(written, list) and len(edited) == len(written):
            for index, item in enumerate(edited):
                yield from self._within(item, answer, (*path, index))
        elif not self._is_same(edited, answer, path):
            yield path, self._with_written_forms(edited, answer, path)

    def _with_written_forms(self, edited: Any, answer: Any, at: DataPath) -> Any:
        """In a list that has gained or lost an item, the values that only a spreadsheet has changed, as they were."""
        was_at = dict(origins(edited, found_at(answer, at), was=at))
        for path, value in list(places_in(edited)):
            if path and path in was_at and not children_of(value) and self._is_same(value, answer, was_at[path]):
                edited = with_value(edited, path, found_at(answer, was_at[path]))
        return edited

    def _is_same(self, edited: Any, answer: Any, path: DataPath) -> bool:
        written = found_at(answer, path)
        if edited in _EMPTY or written in _EMPTY:
            return edited in _EMPTY and written in _EMPTY
        new, old = _as_shown(edited), _as_shown(written)
        if edited == written or new == old:
            return True
        if self._is_csv or isinstance(written, float):
            return is_respelt(old, new)
        if not (isinstance(written, str) and self._answers.expected_at(answer, path).free_text):
            with suppress(ArithmeticError):
                return Decimal(new) == Decimal(old)
        return False


def _as_shown(value: Any) -> str:
    return " ".join(unicodedata.normalize("NFC", safe(str(value))).split())


def _plain(label: Any) -> Any:
    """JSON data, in which a cell that could not be read is still known as such."""
    if isinstance(label, dict):
        return {name: _plain(value) for name, value in label.items()}
    if isinstance(label, list):
        return [_plain(item) for item in label]
    return label if isinstance(label, Unread) else plain_data(label)
