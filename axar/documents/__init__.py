"""Reading files: their text, and where it stands on the page."""

from axar.documents._document import Document
from axar.documents._words import Reader, Word

__all__ = ["Document", "Reader", "Word"]
