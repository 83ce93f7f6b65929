from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal

import pytest

from axar.evaluation._values import key

SAME = [
    (5.0, Decimal("5.00")),
    (5, Decimal("5.0")),
    (0.1 + 0.2, Decimal("0.3")),
    (float("nan"), Decimal("NaN")),
    ("ACME Sdn. Bhd.", "acme  sdn bhd"),
    ("O'Neil", "O’Neil"),
    ("Straße", "STRASSE"),
    ("Cafe\u0301", "Café"),
    ("ＡＢＣ１２", "abc12"),
    ("٣ أيام", "3 أيام"),
    ("No.5, Jalan 18,\n81100 Johor", "NO 5 JALAN 18 81100 JOHOR"),
    ("55,57 & 59", "55, 57 & 59"),
    ("555-1234", "555 1234"),
    ("INV-2024-001", "inv 2024 001"),
    ("1,234.50", "1234.50"),
    ("09.07.2024", "09/07/2024"),
    ("−5", "-5"),
    (date(2024, 7, 9), "2024-07-09"),
    (datetime(2024, 7, 9, 12, tzinfo=UTC), datetime(2024, 7, 9, 14, tzinfo=timezone(timedelta(hours=2)))),
    (" \n", None),
    ("", None),
]
DIFFERENT = [
    ("9.00", "90.0"),
    ("9.00", "900"),
    ("9,00", "900"),
    ("RM 9.000", "RM 9000"),
    (".5", "5"),
    ("-5", "5"),
    ("-$5", "$5"),
    ("$5", "€5"),
    ("5%", "5"),
    ("1/12/2024", "11/2/2024"),
    ("C++", "C"),
    ("résumé", "resume"),
    ("कि", "का"),
    ("?", None),
    (True, 1),
    (False, None),
    (0, None),
    (Decimal("9.00"), Decimal("90.0")),
    (2**60, 2**60 + 1),
]


@pytest.mark.parametrize(("first", "second"), SAME)
def test_what_counts_as_the_same(first, second):
    assert len({key(first), key(second)}) == 1


@pytest.mark.parametrize(("first", "second"), DIFFERENT)
def test_what_differs(first, second):
    assert key(first) != key(second)
