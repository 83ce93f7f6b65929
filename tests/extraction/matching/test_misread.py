from datetime import date

import pytest

from axar.extraction._matching.locate import locate
from tests.support.cited import leaves_of, printed


def is_found(value, source):
    return bool(locate(leaves_of(value), source))


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ("Book Store Sdn Bhd", "B00K ST0RE SDN BHD"),
        ("Jalan Bunga 15", "Ja1an Bunga I5"),
        ("Modern Café", "Modem Cafe"),
        ("Müller GmbH", "Muller GmbH"),
        ("Acme Trading", "FROMACMETRADINGLTD"),
        ("Seksyen U5", "SEKSYEN US"),
        ("Hosting for the whole shop", "H0sting for the    1    3.89\nwho1e shop"),
    ],
)
def test_a_misread_string_is_found_in_ocr_text_alone(value, text):
    assert is_found(value, printed(text, 0.99))
    assert not is_found(value, printed(text))


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ("Jalan Bunga 16", "Ja1an Bunga 18"),
        ("Jalan Bunga 1", "Ja1an Bunga 18"),
        ("Jalan 7/4", "Ja1an 74"),
        ("Total 1.50", "T0tal 15.0"),
        ("Speed Mart", "SPEED NART"),
        ("John Williams", "JOHN WILLIAMSON"),
        ("Anna", "JOANNA"),
        ("SOS", "505"),
        ("BOSS", "8055"),
        ("10.50", "1O.5O"),
        (10.5, "1O.5O"),
        (date(2018, 5, 21), "21/05/2O18"),
    ],
)
def test_a_real_difference_is_not_a_misreading(value, text):
    assert not is_found(value, printed(text, 0.99))
