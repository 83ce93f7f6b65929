"""Reading the words in a picture."""

from __future__ import annotations

import os
from importlib.util import find_spec

from axar._extras import require
from axar.documents._ocr._user_reader import read_with
from axar.documents._picture import Picture
from axar.documents._words import Reader, Scan

_MODULES = ("rapidocr", "onnxruntime", "cv2")


def is_available(reader: Reader | None) -> bool:
    return reader is not None or all(find_spec(module) for module in _MODULES)


def recognise(picture: Picture, reader: Reader | None) -> Scan:
    """What stands in `picture`. Any number of threads may call this at once."""
    if reader is not None:
        return read_with(reader, picture)
    # Unless this is set when ONNX Runtime is imported, it starts a thread that reports to its maker over the network.
    # A forked child then also hangs at its exit, where it waits for that thread.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    for module in _MODULES:
        require(module, extra="ocr")

    from axar.documents._ocr._engine import read

    return read(picture)
