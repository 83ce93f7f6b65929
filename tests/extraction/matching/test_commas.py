from decimal import Decimal

import pytest

from axar import Document
from axar.extraction._matching.finder import Finder


def found(text, value):
    value = value if isinstance(value, str) else Decimal(str(value))
    return [text[start:end] for start, end in Finder(Document(text), [value]).places(value)]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_the_cells_of_a_csv_table_are_values_of_their_own(newline):
    table = 'code,count,weight,price\nA-1001,1,250,"2,500"\nB-7,12,50,3\n'.replace("\n", newline)
    assert found(table, "A-1001") == ["A-1001"]
    assert found(table, 250) == ["250"]
    assert found(table, 2500) == ["2,500"]
    assert not found(table, 1250) + found(table, 12.5) + found(table, 500)


@pytest.mark.parametrize(
    "text",
    [
        "Tea 3,100\nTotal 1,250\n",
        "Hello, Ann\nTotal 1,250\n",
        "你好，世界\n总计 1,250\n",
        "item,price\ntea,1,250\n",
        "item;price\ntea;1,250\n",
    ],
)
def test_a_comma_in_any_other_text_stays_in_its_number(text):
    assert found(text, 1250) == ["1,250"]
    assert not found(text, 250)
