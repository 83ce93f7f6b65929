"""As much of CSS as decides what is shown, and whether two pieces of text touch."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

Declarations = dict[str, str]

_STYLE_OR_SKIPPED = re.compile(
    r"<!--.*?(?:-->|\Z)|<script\b.*?(?:</script|\Z)|<style\b(?P<attributes>[^<>]*)>(?P<css>.*?)(?:</style|\Z)",
    re.IGNORECASE | re.DOTALL,
)
_LINKED_SHEET = re.compile(r"<link\b[^<>]*stylesheet", re.IGNORECASE)
_SCRIPT = re.compile(r"<script\b", re.IGNORECASE)
_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)|<!--|-->", re.DOTALL)
_UP_TO_BRACE = re.compile(r"([^{}]*+)([{}]|\Z)")
# Rules for paper or for a telephone do not hold on the screen on which a person would open the file.
_OTHER_MEDIA = re.compile(r"^(?!.*(?:min-|screen\s*,|,\s*screen|\ball\b|\bnot\b)).*(?:print|max-(?:device-)?width)")
_SIMPLE_SELECTOR = re.compile(r"[\w-]*+(?:[.#][\w-]++)?")
_NAME = re.compile(r"[.#][\w-]+|(?<![^\s>+~])[a-zA-Z][\w-]*")
_MAX_CONDITION_LENGTH = 300
_SPACING = ("margin", "padding", "float", "width", "min-width", "position")
_NO_SPACING = re.compile(r"(?:[0.]++[a-z%]*+\s*+)++|none|auto|static|relative|inherit|initial|unset")
_HIDING = ("display", "visibility")
_HIDDEN = ("none", "hidden")


class _Rule(NamedTuple):
    selector: str
    declarations: Declarations
    is_conditional: bool


def parse_declarations(text: str) -> Declarations:
    pairs = (declaration.partition(":") for declaration in text.lower().split(";"))
    return {name.strip(): value.partition("!")[0].strip() for name, colon, value in pairs if colon}


def takes_room(style: Declarations) -> bool:
    """Whether an inline element stands apart from its neighbours."""
    if style.get("display", "inline") not in ("inline", "none", "contents"):
        return True
    spacing = (value for name, value in style.items() if name.startswith(_SPACING) and not _is_vertical(name))
    return not all(map(_NO_SPACING.fullmatch, spacing))


def _is_vertical(name: str) -> bool:
    return name.endswith(("-top", "-bottom"))


class StyleSheet:
    """The rules in a page's `<style>` elements.

    Only a selector of one tag, class or id is applied. Where any other rule might show an element it is taken as shown,
    and where one might set it apart it is taken as apart.

    Attributes:
        is_incomplete: Whether the page has more rules in other files.
    """

    def __init__(self, markup: str) -> None:
        self.is_incomplete = _LINKED_SHEET.search(markup) is not None
        self._has_scripts = _SCRIPT.search(markup) is not None
        self._rules: dict[str, Declarations] = defaultdict(dict)
        self._maybe_shown: set[tuple[str, str]] = set()
        self._maybe_apart: set[str] = set()
        self._maybe_flexible: set[str] = set()
        for found in _STYLE_OR_SKIPPED.finditer(markup):
            if found["css"] and not _OTHER_MEDIA.search(found["attributes"][:_MAX_CONDITION_LENGTH]):
                for rule in _rules(found["css"]):
                    self._add(rule)

    def style_of(self, tag: str, attributes: Mapping[str, str]) -> Declarations:
        """The declarations that hold for an element, its own among them."""
        names = _names(tag, attributes)
        style: Declarations = {}
        for name in names:
            style |= self._rules.get(name, {})
            style |= self._rules.get(tag + name, {})
        if "hidden" in attributes and attributes["hidden"] != "until-found":
            style.setdefault("display", "none")
        for hiding in _HIDING:
            if style.get(hiding) in _HIDDEN and any((hiding, name) in self._maybe_shown for name in names[1:]):
                del style[hiding]
        if "display" not in style and not self._maybe_flexible.isdisjoint(names[1:]):
            style["display"] = "flex"
        style |= parse_declarations(attributes.get("style", ""))
        # Scripts fade a page's content in, which starts out transparent.
        if self._has_scripts:
            style.pop("opacity", None)
        return style

    def may_set_apart(self, tag: str, attributes: Mapping[str, str]) -> bool:
        return not self._maybe_apart.isdisjoint(_names(tag, attributes))

    def _add(self, rule: _Rule) -> None:
        declarations = rule.declarations
        is_simple = _SIMPLE_SELECTOR.fullmatch(rule.selector) and not rule.is_conditional
        if is_simple:
            self._rules[rule.selector] |= _lasting(rule)
        if re.search(":(?:before|after)", rule.selector):
            return
        subject = re.split(r"[\s>+~]", rule.selector)[-1]
        names = _NAME.findall(subject)
        for hiding in _HIDING:
            if declarations.get(hiding, "none") not in _HIDDEN:
                self._maybe_shown.update((hiding, name) for name in names)
        if not is_simple and takes_room(declarations):
            self._maybe_apart.update(names[-1:])
        if not is_simple and declarations.get("display", "").endswith(("flex", "grid")):
            self._maybe_flexible.update(names[-1:])


def _lasting(rule: _Rule) -> Declarations:
    """The declarations, without those that hide things only until a script or another rule shows them."""
    passing = ["opacity", "max-height"]
    if rule.declarations.get("font-size") in ("0", "0px"):
        passing.append("font-size")
    is_for_a_whole_tag = rule.selector.isalnum()
    if is_for_a_whole_tag:
        passing += [name for name in _HIDING if rule.declarations.get(name) in _HIDDEN]
    return {name: value for name, value in rule.declarations.items() if name not in passing}


def _names(tag: str, attributes: Mapping[str, str]) -> list[str]:
    """The selectors that name an element, from the weakest to the strongest."""
    classes = [f".{name}" for name in attributes.get("class", "").split()]
    ids = [f"#{attributes['id']}"] if "id" in attributes else []
    return [tag, *classes, *ids]


def _rules(css: str) -> Iterator[_Rule]:
    open_blocks: list[str] = []
    for text, brace in _UP_TO_BRACE.findall(_COMMENT.sub("", css)):
        if brace == "{":
            open_blocks.append(text.rpartition(";")[2].strip())
        elif brace and open_blocks:
            selectors = open_blocks.pop()
            condition = open_blocks[-1][:_MAX_CONDITION_LENGTH] if open_blocks else ""
            if selectors.startswith("@") or (condition.startswith("@") and _OTHER_MEDIA.search(condition)):
                continue
            declarations = parse_declarations(text)
            for selector in selectors.split(","):
                yield _Rule(selector.strip(), declarations, bool(condition))
