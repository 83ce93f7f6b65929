"""From Word's XML to text. python-docx's own `.text` leaves out text boxes, content controls and tracked insertions."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from axar.documents._readers.common import superscripts, symbols
from axar.documents._readers.common.superscripts import Level, Run
from axar.documents._readers.word import forms
from axar.documents._readers.word.markup import Element, W, name_of
from axar.documents._readers.word.styles import Look, Styles
from axar.documents._readers.word.tables import table_text

# Text that tracked changes have removed, the second copy of a text box, and the settings of a content control.
_NOT_SHOWN = ("del", "moveFrom", "Fallback", "sdtPr")
_CHARACTERS = {"br": "\n", "cr": "\n", "tab": "\t", "ptab": "\t", "noBreakHyphen": "-"}
_LEVELS_IN_EQUATIONS = {"sup": Level.RAISED, "sub": Level.LOWERED}
_LINE_END = Run("\n")


class Walk:
    """Reads the parts of one document."""

    def __init__(self, file: Path, styles: Styles) -> None:
        self.has_hidden_text = False
        self._file = file
        self._styles = styles

    def text(self, element: Element) -> str:
        """The text in a part of the file, or in a cell."""
        return superscripts.join(list(self._children(element, Look())))

    def _children(self, element: Element, look: Look) -> Iterator[Run]:
        for child in element:
            name = name_of(child)
            if name == "pPr":
                look = self._styles.of_paragraph(child)
            elif name == "rPr":
                look = self._styles.of_run(child, look)
            elif name not in _NOT_SHOWN:
                yield from self._element(child, name, look)

    def _element(self, element: Element, name: str, look: Look) -> Iterator[Run]:
        if name == "p":
            if len(element):
                yield Run(self._paragraph(element))
            yield _LINE_END
        elif name == "tbl":
            yield Run(table_text(self._file, element, self.text))
        elif name == "sdt":
            yield from forms.content_control(element, self._children(element, look))
        elif name == "txbxContent":
            yield _TextBox(self.text(element))
        elif name in _LEVELS_IN_EQUATIONS:
            yield from self._children(element, look._replace(level=_LEVELS_IN_EQUATIONS[name]))
        elif name == "den":
            yield Run("/")
            yield from self._children(element, look)
        elif (text := _own_text(element, name, look)) is None:
            yield from self._children(element, look)
        elif not look.is_hidden:
            yield Run(text, look.level)
        elif text.strip():
            self.has_hidden_text = True

    def _paragraph(self, paragraph: Element) -> str:
        runs: list[Run] = []
        for run in self._children(paragraph, Look()):
            if not run.text:
                continue
            # A text box is anchored among a paragraph's words, but stands elsewhere on the page.
            if isinstance(run, _TextBox) and runs and _would_touch(runs[-1], run):
                runs.append(_LINE_END)
            runs.append(run)
        return superscripts.join(runs)


class _TextBox(Run):
    """The text of a box that floats beside a paragraph."""


def _would_touch(left: Run, right: Run) -> bool:
    return not left.text[-1].isspace() and not right.text[0].isspace()


def _own_text(element: Element, name: str, look: Look) -> str | None:
    """What an element shows, or `None` if it only holds others."""
    if name == "t":
        return symbols.as_drawn(element.text or "", look.font)
    if name == "sym":
        return symbols.symbol(int(element.get(W + "char") or "0", 16), element.get(W + "font", ""))
    if name == "ffData":
        return forms.legacy_field(element)
    return _CHARACTERS.get(name)
