"""The labels file beside an output. It is a stored format, and people and other programs may write to it too."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path
from typing import Any

from filelock import FileLock
from pydantic import StrictBool, TypeAdapter, ValidationError

from axar.cli._outputs import write_output
from axar.cli._results import span_from
from axar.cli._review.trees import names_in
from axar.cli._tables import MAX_BYTES, json_records
from axar.cli._terminal import as_json, note
from axar.documents._encoding import decode
from axar.documents._limits import check_size
from axar.errors import InputError
from axar.results import Span

SUFFIX = ".labels.jsonl"
_KINDS: dict[str, TypeAdapter[Any]] = {
    "sha256": TypeAdapter(str),
    "random": TypeAdapter(StrictBool | None),
    "checked": TypeAdapter(list[str]),
    "sources": TypeAdapter(dict[str, Span]),
    "earlier": TypeAdapter(dict[str, Any]),
    "unsettled": TypeAdapter(list[str]),
}


def normal_id(id: Any) -> str:
    """An id without what differs between Windows, macOS and Linux."""
    return unicodedata.normalize("NFC", str(id)).strip().replace("\\", "/").removeprefix("./")


@dataclass(frozen=True)
class Correction:
    """What a person has said about one document: one line of the file.

    Attributes:
        output: The top-level fields that they have touched, each whole; or all of an answer that has no fixed fields.
        sha256: That of the document as they saw it.
        checked: The paths that they have accepted or corrected. `None` stands for all that `output` gives.
        random: Whether the document was drawn at random and checked in full. `None` if the line does not say.
        learned: Which learned file had judged the document when it was drawn.
        sources: Where corrected values stand, in the form of the output's `sources`.
        earlier: Values that they gave for an older version of the document, and have not yet looked at again.
        unsettled: The fields of `output` that still hold doubtful values, and so are not yet labels.
        other: Keys that are not ours.
    """

    id: Any
    output: Any
    sha256: str | None = None
    checked: Sequence[str] | None = None
    random: bool | None = None
    learned: str | None = None
    sources: Mapping[str, Any] = field(default_factory=dict)
    earlier: Mapping[str, Any] = field(default_factory=dict)
    unsettled: Sequence[str] = ()
    other: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, record: Mapping[str, Any], where: str) -> Correction:
        if "id" not in record or "output" not in record:
            raise InputError(f'{where}: needs "id" and "output". Correct the line, or remove it.')
        for name in _KINDS:
            if name in record and not _is_well_formed(name, record[name]):
                raise InputError(f'{where}: "{name}" is not as `axar review` wrote it. Remove that key.')
        names = cls.__dataclass_fields__.keys() - {"other"}
        ours = {name: value for name, value in record.items() if name in names}
        return cls(**ours, other={name: value for name, value in record.items() if name not in names})

    def checked_in(self, given: Any) -> Sequence[str]:
        """The paths that count as checked, where `given` is `output` as the type reads it."""
        if self.checked is not None:
            return self.checked
        names = names_in(given)
        return names[1:] if isinstance(given, dict) else names  # The first is that of the whole answer.

    def line(self) -> str:
        record = {"id": self.id, "output": self.output}
        for name in ("checked", "random", "sha256", "learned"):
            if getattr(self, name) is not None:
                record[name] = getattr(self, name)
        for name in ("sources", "earlier", "unsettled"):
            if getattr(self, name):
                record[name] = getattr(self, name)
        return as_json({**record, **self.other}) + "\n"


def _is_well_formed(name: str, value: Any) -> bool:
    try:
        _KINDS[name].validate_python(value)
        if name == "sources":
            for source in value.values():
                span_from(source)
    except (ValidationError, KeyError, TypeError):
        return False
    return True


class CorrectionsFile:
    """One line for each document. The file is replaced whole at each change, so a kill leaves no half of a line."""

    def __init__(self, output: Path) -> None:
        self.path = output.with_suffix(SUFFIX)
        self._lock = FileLock(self.path.with_name(f".{self.path.name}.lock"))
        self._content = b""
        self._corrections: list[Correction] = []

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keeps other threads and processes from writing between a `read` and the `write` that rests on it."""
        with self._lock:
            yield

    def read(self) -> list[Correction]:
        """The same list object, for as long as the file stays the same."""
        content = self._bytes()
        if content != self._content:
            records = json_records(self.path, decode(content, str(self.path), None, note)) if content.strip() else ()
            self._corrections = [Correction.of(record, f"{self.path}:{at}") for at, record in records]
            self._content = content
        return self._corrections

    def write(self, corrections: Iterable[Correction]) -> None:
        """It returns once the disk has them."""
        corrections = list(corrections)
        lines = [correction.line() for correction in corrections]
        write_output(self.path, lines)
        self._corrections = corrections
        self._content = "".join(lines).encode()

    def digest(self) -> str:
        """That of what was last read or written."""
        return sha256(self._content).hexdigest()

    def _bytes(self) -> bytes:
        if not self.path.exists():
            return b""
        check_size(self.path, self.path.stat().st_size, MAX_BYTES)
        return self.path.read_bytes()
