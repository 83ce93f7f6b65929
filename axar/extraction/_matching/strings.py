"""Finding strings across case, spacing, punctuation and Unicode forms."""

from __future__ import annotations

import re
import unicodedata
from array import array
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from itertools import accumulate

from axar.extraction._matching.characters import INVISIBLE, THIN, TextRange, fold, fold_char, plain, splits_word
from axar.extraction._matching.currencies import SIGNS
from axar.extraction._matching.dates import GLUED_TIME
from axar.extraction._matching.numbers import readings

# Digits with the gaps between them, and the sign or decimal point before them.
_DIGITS = re.compile(rf"(?P<lead>(?<![\w%.-])-[{SIGNS}]?|(?<![\w.,)])\.)?(?P<run>\d+(?:[\W_]+\d+)*)")
_GLUED_TIME = re.compile(GLUED_TIME)
_JOINT = re.compile(rf"\d(?:[.'/:{THIN}-]\d|,\d{{1,3}}(?!\d))")
# In grades, credit ratings, blood groups and names such as C#, the sign is a part of the value.
_GRADE = re.compile(r"(?:AB|([A-Z])\1{0,2})(?P<sign>[-+#]+(?![\w+#-]))?", re.IGNORECASE)
_SUPERSCRIPTS = re.compile("[²³¹¼-¾⁰-₉⅐-⅞^]")
# After a shorter word it is more likely a power, as in m².
_FOOTNOTE_MARK = re.compile(r"(?:(?<=[^\W\d]{3})|(?<=\d))[²³¹⁰⁴-⁹]")
# Arabic and Hebrew write "and", "in", "to" and the like as the first letter of the next word.
_PREFIX = re.compile(r"(?<!\w)[وفبلكובהכלמש]{1,2}$")


def index_strings(text: str, values: Collection[str]) -> dict[str, list[TextRange]]:
    """Where each of `values` stands in a `plain` text, in order. One pass finds them all."""
    index: dict[str, list[TextRange]] = {value: [] for value in values}
    needles = defaultdict(list)
    for value in values:
        if needle := fold(value):
            needles[needle].append(value)
        elif literal := as_written(value):
            index[value] = [match.span() for match in re.finditer(re.escape(literal), text)]
    if not needles:
        return index
    for needle, start, end in folded_matches(text, needles, fold_char):
        if not is_whole(text, start, end):
            continue
        for value in needles[needle]:
            written = as_written(value)
            if same_digits(written, text, start, end) and same_grade(written, text, start):
                index[value].append(_with_punctuation(written, text, start, end))
    return index


def folded_matches(
    text: str, needles: Collection[str], fold_one: Callable[[str], str]
) -> Iterator[tuple[str, int, int]]:
    """Each of `needles` that a part of `text` folds to, with the start and end of that part."""
    # Where each character of `text` starts in the folded text.
    offsets = array("I", accumulate(map(len, map(fold_one, text)), initial=0))
    for at, needle in _occurrences("".join(map(fold_one, text)), needles):
        start = bisect_right(offsets, at) - 1
        end = bisect_left(offsets, at + len(needle))
        # One character may fold to several, as "ß" does, and a match must not cut through it.
        if offsets[start] == at and offsets[end] == at + len(needle):
            yield needle, start, end


def as_written(value: str) -> str:
    return plain(INVISIBLE.sub("", value)).strip()


def _occurrences(folded: str, needles: Collection[str]) -> Iterator[tuple[int, str]]:
    """Each offset in `folded` at which one of `needles` stands, with that needle."""
    head = min(4, *map(len, needles))
    lengths = defaultdict(set)
    for needle in needles:
        lengths[needle[:head]].add(len(needle))
    for at in range(len(folded)):
        for length in lengths.get(folded[at : at + head], ()):
            if (piece := folded[at : at + length]) in needles and len(piece) == length:
                yield at, piece


def is_whole(text: str, start: int, end: int) -> bool:
    """Whether `text[start:end]` is more than a part of a longer word or number."""
    if (start > 1 and _JOINT.match(text, start - 2)) or _JOINT.match(text, end - 1):
        return False
    if text[max(0, start - 1) : start + 1].isdecimal() and start > 0:
        return False
    if _GLUED_TIME.match(text, end):
        return True
    # Figures may touch a currency or a unit, as in RM9.00 and 500ml.
    if not any(map(str.isalpha, text[start:end])):
        return not (text[end - 1].isdecimal() and text[end : end + 1].isdecimal())
    starts_word = not splits_word(text, start) or _PREFIX.search(text, max(0, start - 2), start)
    ends_word = not splits_word(text, end) or _FOOTNOTE_MARK.match(text, end)
    return bool(starts_word and ends_word)


def same_grade(value: str, text: str, start: int) -> bool:
    ours = _GRADE.fullmatch(value)
    theirs = _GRADE.match(text, start)
    return not (ours and theirs) or ours["sign"] == theirs["sign"]


def same_digits(value: str, text: str, start: int, end: int) -> bool:
    """Whether the same digits also make the same numbers: 19.99 is not 1999, and -5 is not 5."""
    before = re.sub(r"\d", "x", text[max(0, start - 2) : start])
    ours = _runs(value)
    theirs = _runs(before + text[start:end])
    return len(ours) == len(theirs) and all(map(_same_run, ours, theirs))


def _runs(text: str) -> list[re.Match[str]]:
    apart = _SUPERSCRIPTS.sub(lambda match: f"z{match[0]}", text)
    return list(_DIGITS.finditer(plain(unicodedata.normalize("NFKC", apart))))


def _same_run(ours: re.Match[str], theirs: re.Match[str]) -> bool:
    for one, other in ((ours, theirs), (theirs, ours)):
        if one["lead"] and one["lead"][0] not in _just_before(other):
            return False
    if ours["run"] == theirs["run"]:
        return True
    if theirs["run"].count("\t") > len(re.findall(r"\s", ours["run"])):
        return False  # The value joins the figures of two cells.
    values = [readings(match["run"]) for match in (ours, theirs)]
    if all(values) and any(mark in ours["run"] + theirs["run"] for mark in ".,"):
        return bool(values[0] & values[1])
    groups = [re.findall(r"\d+", match["run"]) for match in (ours, theirs)]
    if groups[0] == groups[1]:
        # Any separator matches any other, except that a decimal point matches only a point or a comma.
        runs = (ours["run"], theirs["run"])
        has_decimal_point = any(re.fullmatch(r"\d+\.\d\d?", run) for run in runs)
        return not has_decimal_point or all("." in run or "," in run for run in runs)
    # A phone or account number is the same with more or fewer gaps.
    gap_offsets = [set(accumulate(map(len, group))) for group in groups]
    fewer, more = sorted(gap_offsets, key=len)
    is_same_number = bool(values[0] & values[1])
    is_long_code = max(more) >= 7 and "," not in ours[0] + theirs[0]
    return fewer <= more and (is_same_number or is_long_code)


def _just_before(digits: re.Match[str]) -> str:
    """The characters before a run of digits, in which its sign or decimal point may stand."""
    start = digits.start("run")
    return digits.string[max(0, start - 3) : start]


def _with_punctuation(value: str, text: str, start: int, end: int) -> TextRange:
    """Take in the punctuation around the value, where the text has it too."""
    kept = [at for at, char in enumerate(value) if fold_char(char)]
    head = value[: kept[0]]
    tail = value[kept[-1] + 1 :]
    if text.endswith(head, 0, start):
        start -= len(head)
    if text.startswith(tail, end):
        end += len(tail)
    return start, end
