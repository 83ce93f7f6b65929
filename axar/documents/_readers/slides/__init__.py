"""PowerPoint's .pptx."""

from __future__ import annotations

from axar._extras import require
from axar.documents._limits import check_pages, check_unpacked_size
from axar.documents._source import Source


def read(source: Source) -> str:
    pptx = require("pptx", extra="pptx")
    from axar.documents._readers.common import archive, omissions
    from axar.documents._readers.slides.shapes import ShapeReader

    slides = pptx.Presentation(archive.checked(source, ".pptx")).slides
    check_pages(source.path, len(slides))
    reader = ShapeReader(source.path)
    texts = []
    hidden = []
    size = 0
    for number, slide in enumerate(slides, 1):
        if slide.element.get("show") in ("0", "false"):
            hidden.append(number)
        elif text := reader.slide(slide):
            texts.append(f"Slide {number}\n{text}")
            size += len(text)
            check_unpacked_size(source.path, size)
    omissions.warn_of_hidden(source, "slides", hidden)
    omissions.warn_of_embedded(source, reader.left_out)
    return "\n\n".join(texts)
