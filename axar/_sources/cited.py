"""The `Cited` mark."""

from enum import Enum
from typing import Annotated, Any, TypeVar

T = TypeVar("T")


class Mark(Enum):
    CITED = "cited"


Cited = Annotated[T, Mark.CITED]


def has_cited(declared: Any) -> bool:
    return False
