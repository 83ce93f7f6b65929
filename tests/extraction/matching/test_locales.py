"""Money, dates and times as Babel writes them in its locales."""

import random
from datetime import date, time
from decimal import Decimal

import pytest
from babel import dates, localedata, numbers

from axar import Document
from axar.extraction._matching.finder import Finder

# Toki Pona groups digits in pairs, and Dzongkha writes words between a time's figures.
LOCALES = sorted(name for name in set(localedata.locale_identifiers()) if not name.startswith(("tok", "dz")))
CURRENCIES = ["USD", "EUR", "JPY", "KWD", "BRL", "INR", "CHF", "IDR"]
# The languages whose names of months are all known.
LANGUAGES = "ar bg ca cs da de en es et fi fr he hr hu id it ja ko lt lv ms nb nl pl pt ro ru sk sl sv th tr uk vi zh"


def found(values, written):
    finder = Finder(Document(f"Ref: {written} ok"), ())
    return [value for value in values if finder.places(value)]


@pytest.fixture
def rng():
    return random.Random(16)


def test_money_is_found_and_nothing_else_is(rng):
    for locale in rng.sample(LOCALES, 300):
        territory = locale.rpartition("_")[2]
        currency = rng.choice(numbers.get_territory_currencies(territory) or CURRENCIES)
        unit = Decimal(1).scaleb(-numbers.get_currency_precision(currency))
        value = rng.choice([1, -1]) * rng.randrange(10**6, 10**9) * unit
        written = numbers.format_currency(value, currency, locale=locale)
        wrong = [-value, value + unit * 10 ** rng.randrange(6), abs(value) % 1000, value % 1000, value // 1000]
        assert found([value, *wrong], written) == [value], (locale, written)

        in_accounts = numbers.format_currency(value, currency, locale=locale, format_type="accounting")
        assert found([value, *wrong[1:]], in_accounts) == [value], (locale, in_accounts)


def test_a_time_is_found_in_its_half_of_the_day(rng):
    for locale in rng.sample(LOCALES, 300):
        value = time(rng.randrange(13, 22), rng.randrange(1, 59))
        written = dates.format_time(value, "short", locale=locale)
        wrong = [value.replace(hour=value.hour - 12), value.replace(minute=value.minute + 1), time(value.hour)]
        assert found([value, *wrong], written) == [value], (locale, written)


@pytest.mark.parametrize("style", ["short", "medium", "long", "full"])
def test_a_date_is_found_and_no_other_is(rng, style):
    for locale in LANGUAGES.split():
        for month in range(1, 13):
            value = date(rng.randrange(2001, 2031), month, rng.randrange(13, 28))
            written = dates.format_date(value, style, locale=locale)
            wrong = [value.replace(month=other) for other in range(1, 13) if other != month]
            wrong += [value.replace(day=value.day - 10), value.replace(year=value.year + 1)]
            assert found([value, *wrong], written) == [value], (locale, written)
