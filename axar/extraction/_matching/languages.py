"""The names of months and of the halves of a day, in many languages.

Only dateparser's names are used: its parser is slow, and fills in or shifts the parts that it cannot read.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import Any

from axar.extraction._matching.characters import any_of, fold

# Where a name means another month in a language with fewer documents, these languages decide.
_MAIN_LANGUAGES = "ar bg ca cs da de el en es fi fr he hi hu id it ms nb nl pl pt ro ru sk sv th tr uk"
_MONTHS = "january february march april may june july august september october november december"
# Shorter names in Latin letters are too often common words of another language.
_SHORTEST_LATIN_MONTH = 3
_SHORTEST_LATIN_HALF = 6
# What dateparser lacks: the months of the Levant, and the halves of the day below. The case of these counts.
_LEVANT = "كانون الثاني|شباط|آذار|نيسان|أيار|حزيران|تموز|آب|أيلول|تشرين الأول|تشرين الثاني|كانون الأول"
_HALVES = {
    "am": """
        in the morning|du matin|de la mañana|da manhã|morgens|vorm.|vm.|PG|SA|ÖÖ|GH|WD|SF|saaku|soodo|ŋdi|π.μ.|p.d.|утра
        |凌晨|清晨|早上|上午|上晝|午前
        |오전|새벽|ص|صبح|ق.ظ.|ب.ن|غ.م.|پی ایم|ए एम|फुं|भोर|भ्यागा|सवेर|ଏ ଏମ|ఎ ఎమ్|སྔ་ཆ་|ቅ.ቀ.|ማለዶ|ጽባሕ
    """,
    "pm": """
        in the afternoon|in the evening|du soir|de la tarde|de la noche|da tarde|da noite|nachm.|abends|nm.|PTG|CH|ÖS|GD
        |WB|YM|ANW|EA|SN|TŊ|carra|hawwaro|ǃuias|ɣetrɔ|μ.μ.|m.d.|вечера|ⲙⲙ|中午|下午|下晝|傍晚|晚上|午後|오후|저녁|م|شام|ب.ظ.
        |د.ن|غ.و.|ድ.ቀ.|پی پی|\u070fܒܛ|पी एम|बेलासे|सांझ|स'ञ|दपेहरा/संजा|ପି ଏମ|పి ఎమ్|ཕྱི་ཆ་|ምሴት|ቃማ|ፋዱስ ደምቢ|ᐲᒼ|𞤇𞤎
    """,
}


def months_named(name: str, *, is_croatian: bool, in_any_language: bool) -> set[int]:
    """The numbers of the months that a word can mean. Croatian shares names with Polish, for other months."""
    folded = fold(name)
    if is_croatian and (months := _months_of(("hr",)).get(folded)):
        return months
    if months := _main_months().get(folded):
        return months
    if not in_any_language or (folded.isascii() and len(folded) < _SHORTEST_LATIN_MONTH):
        return set()
    return _other_months().get(folded, set())


def half_of_day(half: str) -> str:
    """A pattern for the words for "am" or "pm" that are not easily taken for anything else."""
    own = [name.strip() for name in _HALVES[half].split("|")]
    known = _halves_named(half) - _halves_named("pm" if half == "am" else "am")
    return rf"{any_of(own)}|(?i:{any_of(known)})"


@cache
def _main_months() -> dict[str, set[int]]:
    levant = {fold(name): {number} for number, name in enumerate(_LEVANT.split("|"), 1)}
    months = levant | _months_of(tuple(_MAIN_LANGUAGES.split()))
    # Hebrew writes "in" as the first letter of the month.
    with_prefix = {f"ב{name}": numbers for name, numbers in months.items() if "א" <= name[:1] <= "ת"}
    return with_prefix | months


@cache
def _other_months() -> dict[str, set[int]]:
    """The names on which all languages agree."""
    return {name: months for name, months in _months_of(None).items() if len(months) == 1}


@cache
def _months_of(languages: tuple[str, ...] | None) -> dict[str, set[int]]:
    months = defaultdict(set)
    for number, month in enumerate(_MONTHS.split(), 1):
        for name in _names(languages, month):
            months[fold(name)].add(number)
    return dict(months)


def _halves_named(half: str) -> set[str]:
    last_cyrillic = "\u052f"
    return {name for name in _names(None, half) if len(name) >= _SHORTEST_LATIN_HALF or min(name) > last_cyrillic}


def _names(languages: tuple[str, ...] | None, meaning: str) -> Iterator[str]:
    for language in _load(languages):
        for variant in (language, *language.get("locale_specific", {}).values()):
            yield from variant.get(meaning, ())


@cache
def _load(languages: tuple[str, ...] | None) -> list[dict[str, Any]]:
    """dateparser's data for some languages, or for all."""
    from dateparser.languages.loader import LocaleDataLoader

    return [locale.info for locale in LocaleDataLoader().get_locales(languages=list(languages) if languages else None)]
