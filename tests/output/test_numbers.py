"""No number becomes infinite, zero or another number unnoticed."""

from decimal import Decimal
from typing import Annotated, Any

import pytest
from pydantic import BaseModel, BeforeValidator, Field

from axar._output.shape import Shape
from axar.errors import Retry

Dollars = Annotated[float, BeforeValidator(lambda text: str(text).lstrip("$"))]
HUGE = "1" + "0" * 400


@pytest.mark.parametrize("declared", [float, float | None, Annotated[float, Field(gt=-1)] | list[int]])
@pytest.mark.parametrize(
    "text",
    ['"1e400"', '" -1E+400 "', '"1_0e400"', '"1e99999999999999999999"', HUGE, f'"{HUGE}"', "1e-400", '"1e-400"'],
    ids=range(8),
)
def test_a_number_that_no_float_is_near_to_is_asked_again(declared, text):
    with pytest.raises(Retry, match="^0: Input (should be a finite number|is too close to zero)"):
        Shape(list[declared], "Out").parse(f"[{text}]")


@pytest.mark.parametrize(
    ("declared", "text"),
    [
        (Dollars, '"$1e400"'),
        (Dollars, '"nan"'),
        (Annotated[float | str, Field(union_mode="left_to_right")], '"inf"'),
        (int | float, '"1e400"'),
        (complex, '"1e400"'),
        (dict[float, int], '{"1e400": 1}'),
    ],
)
def test_other_ways_to_infinity(declared, text):
    with pytest.raises(Retry, match="finite number"):
        Shape(list[declared], "Out").parse(f"[{text}]")


@pytest.mark.parametrize(
    ("declared", "text", "value"),
    [
        (float, '"1e300"', 1e300),
        (float, "1e23", 1e23),
        (float, "0.0", 0.0),
        (float, "0.1234567890123456789", 0.12345678901234568),
        (float | str, '"1e400"', "1e400"),
        (Any, '"nan"', "nan"),
        (float | Decimal, '"1e400"', Decimal("1e400")),
        (Decimal, '"1e400"', Decimal("1e400")),
        (float | int, '"9007199254740993"', 9007199254740993),
        (float | int, "9007199254740993", 9007199254740993),
        (Annotated[float | None, BeforeValidator(lambda text: None)], '"nan"', None),
    ],
)
def test_what_can_be_kept_is_kept(declared, text, value):
    assert Shape(list[declared], "Out").parse(f"[{text}]") == ([value], ())


@pytest.mark.parametrize("text", ["9007199254740993", '"9007199254740993"', "9007199254740993.0"])
def test_rounding_the_whole_part_is_named(text):
    value, (warning,) = Shape(list[float], "Out").parse(f"[{text}]")
    assert value == [9007199254740992.0]
    assert warning.startswith("rounded 0 to 9007199254740992.0")


def test_a_number_that_changes_on_its_way_to_a_string_is_named():
    class Release(BaseModel, coerce_numbers_to_str=True):
        version: str

    assert Shape(Release, "Out").parse('{"version": 1.10}').repairs == (
        "read version as 1.1, where the reply had 1.10",
    )
