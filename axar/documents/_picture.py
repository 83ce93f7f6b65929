"""What a page looks like. It is drawn only when needed, since the pixels of one page can take 100 MB."""

from __future__ import annotations

import io
from abc import ABC, abstractmethod
from dataclasses import dataclass, field, fields
from functools import lru_cache
from hashlib import sha256
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from PIL.Image import Image

# In pixels. It is 200 dots per inch for an A4 page.
LONGEST_SIDE = 2340


@dataclass(frozen=True)
class Picture(ABC):
    """A page of a file, or a part of one. Each reader of pages has a subclass.

    A checkpoint knows a scan by the picture's fields, so they must say all that decides its pixels.

    Attributes:
        data: The whole file, which all of its pictures share.
        index: Which page of that file, from 0.
        turn: The clockwise rotation that makes it upright, beyond what the file itself says.
    """

    data: bytes = field(repr=False)
    index: int = 0
    turn: int = 0

    @abstractmethod
    def _draw(self, longest_side: int) -> Image:
        """The picture as the file says that it is shown, in RGB."""

    def draw(self, longest_side: int = LONGEST_SIDE) -> Image:
        """The upright picture. Only a long strip, such as a till roll, may be longer than `longest_side`."""
        image = self._draw(longest_side)
        return image.rotate(-self.turn, expand=True) if self.turn else image

    def digest(self) -> bytes:
        """The same for pictures that look the same. It is a part of a checkpoint's keys, as are the fields' names."""
        values = {each.name: getattr(self, each.name) for each in fields(self) if each.repr}
        return sha256(_file_digest(self.data) + repr(values).encode()).digest()

    def encoded(self, format: str = "PNG", longest_side: int = LONGEST_SIDE) -> bytes:
        file = io.BytesIO()
        self.draw(longest_side).save(file, format, compress_level=3, quality=85)
        return file.getvalue()


@lru_cache(maxsize=1)
def _file_digest(data: bytes) -> bytes:
    """Kept, or a file would be hashed once for each of its pages."""
    return sha256(data).digest()
