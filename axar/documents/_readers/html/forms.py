"""What a person has filled in."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from axar.documents._readers.common.symbols import check_box

_SWITCH = re.compile("toggle|switch|hidden|menu|nav|selector")
_WITHOUT_AN_ANSWER = ("hidden", "password", "submit", "reset", "button", "image", "file")


def input_text(attributes: Mapping[str, str]) -> str:
    kind = attributes.get("type", "text").strip().lower()
    if kind in ("checkbox", "radio"):
        return "" if _is_switch(attributes) else check_box("checked" in attributes)
    return "" if kind in _WITHOUT_AN_ANSWER else attributes.get("value", "")


def _is_switch(attributes: Mapping[str, str]) -> bool:
    """Whether an input looks like one with which style sheets open a menu, and which they hide."""
    is_part_of_a_form = any(name in attributes for name in ("name", "value", "disabled"))
    return not is_part_of_a_form and _SWITCH.search(attributes.get("class", "")) is not None


@dataclass
class DropDown:
    """A `<select>`, which shows what is chosen and not the other options."""

    allows_many: bool
    _options: list[list[str]] = field(default_factory=list)
    _chosen: list[list[str]] = field(default_factory=list)

    def add_option(self, attributes: Mapping[str, str]) -> None:
        self._options.append([])
        if "selected" in attributes:
            self._chosen.append(self._options[-1])

    def add_text(self, text: str) -> None:
        if self._options:
            self._options[-1].append(text)

    def text(self) -> str:
        shown = self._chosen if self.allows_many else self._chosen[-1:] or self._options[:1]
        return ", ".join("".join(option).strip() for option in shown)
