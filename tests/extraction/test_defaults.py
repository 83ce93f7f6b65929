"""A cited value that is its field's default needs no source, however that default is written."""

from decimal import Decimal

import pytest
from pydantic import BaseModel, Field, create_model

from axar import Cited, extractor
from axar.errors import OutputError
from tests.support.scripts import scripted


class Place(BaseModel):
    city: str


def read(kind, default, reply):
    bill = create_model("Bill", field=(kind, default))
    with scripted(reply):
        return extractor(bill, reasks=0).run_detailed("Total 9.00")


@pytest.mark.parametrize(
    ("kind", "default", "reply"),
    [
        (Cited[Decimal], Decimal("0"), '{"field": "0.00"}'),
        (Cited[Decimal], Decimal("0.00"), '{"field": 0}'),
        (Cited[Decimal], 0, '{"field": 0}'),
        (Cited[Decimal] | None, Decimal("0.00"), '{"field": 0.0}'),
        (Cited[Decimal], Field(default_factory=Decimal), "{}"),
        (Cited[list[str]], ["misc"], "{}"),
        (list[Cited[str]], ["misc"], '{"field": ["misc"]}'),
        (Cited[Place], Place(city="unknown"), '{"field": {"city": "unknown"}}'),
    ],
)
def test_a_default_needs_no_source(kind, default, reply):
    result = read(kind, default, reply)
    assert (result.sources, result.doubtful) == ({}, {})


@pytest.mark.parametrize(
    ("kind", "default", "reply"),
    [
        (Cited[Decimal], Decimal("0"), '{"field": "0.01"}'),
        (Cited[Decimal], Field(default_factory=Decimal), '{"field": 5}'),
        (Cited[str], "0", '{"field": "0.00"}'),
        (Cited[list[str]], ["misc"], '{"field": ["misc", "tea"]}'),
        (Cited[Place], Place(city="unknown"), '{"field": {"city": "Oslo"}}'),
    ],
)
def test_any_other_value_does(kind, default, reply):
    with pytest.raises(OutputError, match="not found in the source"):
        read(kind, default, reply)
