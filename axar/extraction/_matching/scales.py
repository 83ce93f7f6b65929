"""Numbers that are written with words of scale: 3.4 million, 2 crore 50 lakh, 1億2000万."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from decimal import MAX_PREC, Context, Decimal
from typing import NamedTuple

from axar.extraction._matching.characters import THIN, TextRange, any_of

_WORDS_BY_EXPONENT = {
    2: "hundred 百 백",
    3: """k thousand thousands tausend tsd mille mila mil duizend tusen tusind tuhatta tys tysięcy tysiące tis ezer
        ribu rb nghìn ngàn тыс тис тысяч тысяча тысячи हज़ार हजार ألف آلاف אלף 千 천""",
    4: "万 萬 만",
    5: "lakh lakhs lac lacs लाख",
    6: """m mn mio mill mln million millions millionen millioner millón millones milhão milhões milione milioni
        miljoen miljoenen miljon miljoner miljoonaa milion miliony milionów milionů milioane millió milyon juta jt
        triệu млн миллион миллиона миллионов мільйонів مليون ملايين מיליון ล้าน""",
    7: "cr crore crores करोड़",
    8: "亿 億 억",
    9: """b bn bln md mds mld mrd mdr billion billions milliard milliards milliarde milliarden milliarder miliardo
        miliardi miljard miljarder miljardia miliard miliardy miliardów miliarde milliárd milyar miliar bilhão bilhões
        tỷ млрд миллиард миллиарда миллиардов мільярдів مليار مليارات מיליארד""",
    12: "tn trn trillion trillions billionen billón billones biljoen trilhão trilhões triliun trilyon трлн 兆 조",
}
_EXPONENTS = {word: exponent for exponent, words in _WORDS_BY_EXPONENT.items() for word in words.split()}
_EAST_ASIAN = "百千万萬亿億兆백천만억조"
# These start the names of units, such as 千克 for a kilogram and 千米 for a kilometre.
_UNIT = "千[克米瓦卡]|百分"
# In capitals, it is a credit and not a crore.
_NOT_A_SCALE = r"(?!(?-i:CR\b))"
# Thai, Chinese, Japanese and Korean words may touch the one before.
_WORD_END = r"(?![^\W\u0e00-\u0e7f\u2e80-\ud7ff])"
# After a space, a single letter is more likely a unit, unless a currency follows.
_SPACED_WORD = rf"(?:[^\S\t](?![kmb]\b(?!\s?[€$£])))?{_NOT_A_SCALE}({any_of(_EXPONENTS)}){_WORD_END}"
_SCALE = re.compile(rf"(?!\s?(?:{_UNIT}))(?:[ {THIN}]?([{_EAST_ASIAN}])|{_SPACED_WORD})", re.IGNORECASE)
# No amount has more words than this.
_MOST_WORDS = 8
_LONGEST_ABBREVIATION = 3
_EXACT = Context(prec=MAX_PREC)

Figure = tuple[Decimal, TextRange]


class _Term(NamedTuple):
    """A part of a sum, with the exponent of its last word of scale."""

    value: Decimal
    exponent: int


def scaled(text: str, figures: Sequence[Figure]) -> Iterator[Figure]:
    """What the figures of a text, in order, can stand for with the words of scale after them."""
    # Of the two readings of 2,000 inside an amount, the larger comes last and stays.
    starting_at = {start: (value, end) for value, (start, end) in sorted(figures)}
    covered = range(0)
    for value, (start, end) in figures:
        if start in covered:
            continue
        if not _SCALE.match(text, end):
            yield value, (start, end)
            continue
        whole, stop, figure_count = _amount(text, value, end, starting_at)
        yield whole, (start, stop)
        if figure_count == 1:
            yield value, (start, end)  # The field may count in millions, or the m may be metres.
        else:
            covered = range(end, stop)


def _amount(
    text: str, first: Decimal, end: int, starting_at: dict[int, tuple[Decimal, int]]
) -> tuple[Decimal, int, int]:
    """The amount that starts with the figure `first`, where it ends, and how many figures it has."""
    terms = [_Term(first, 0)]
    figure_count = 1
    for _ in range(_MOST_WORDS):
        scale = _SCALE.match(text, end)
        word = scale and (scale[1] or scale[2]).lower()
        if not scale or word not in _EXPONENTS:
            break
        if terms[-1].exponent and scale[2] and len(word) <= _LONGEST_ABBREVIATION:
            break  # Only whole words follow one another, as in "lakh crore".
        _multiply(terms, _EXPONENTS[word])
        end = scale.end()
        if following := _next_figure(text, scale, terms[-1].exponent, starting_at):
            value, end = following
            terms.append(_Term(value, 0))
            figure_count += 1
    return _sum(terms), end, figure_count


def _multiply(terms: list[_Term], exponent: int) -> None:
    """A word of scale holds for all the smaller terms before it: 2千500万 is (2000 + 500) × 10000."""
    smaller = [terms.pop()]
    while terms and terms[-1].exponent < exponent:
        smaller.append(terms.pop())
    terms.append(_Term(_sum(smaller).scaleb(exponent, _EXACT), exponent + smaller[0].exponent))


def _next_figure(
    text: str, scale: re.Match[str], exponent: int, starting_at: dict[int, tuple[Decimal, int]]
) -> tuple[Decimal, int] | None:
    """The figure after a word of scale and its end, if it goes on with the same amount."""
    is_spaced = text.startswith((" ", THIN), scale.end())
    figure = starting_at.get(scale.end() + is_spaced)
    if not figure or figure[0].adjusted() >= exponent:
        return None
    if scale[1] and (not is_spaced or scale[1] in "백천만억조"):
        return figure
    # Elsewhere a figure after a space is a new number, unless a smaller word of scale follows it.
    following = _SCALE.match(text, figure[1])
    if not following or any(len(word) <= _LONGEST_ABBREVIATION for word in (scale[2], following[2]) if word):
        return None
    is_smaller = _EXPONENTS.get((following[1] or following[2]).lower(), exponent) < exponent
    return figure if is_smaller else None


def _sum(terms: list[_Term]) -> Decimal:
    total = terms[0].value
    for term in terms[1:]:
        total = _EXACT.add(total, term.value)
    return total
