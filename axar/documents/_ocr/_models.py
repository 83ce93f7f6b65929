"""The two networks that RapidOCR's wheel ships. This is the one file that knows their names and inputs.

They are run directly. RapidOCR's own pipeline gives no confidence for a character, pads each line to the longest of
its batch, keeps state between calls, logs, and downloads a model that it misses.
"""

from __future__ import annotations

from importlib.resources import files
from typing import Any

import numpy as np
import onnxruntime  # type: ignore[import-untyped]
from numpy.typing import NDArray

from axar._extras import how_to_install
from axar._threads import ForkSafeLock, fork_count
from axar.documents._ocr._cores import Cores
from axar.errors import DefinitionError

Pixels = NDArray[Any]
"""Rows of RGB bytes."""
Chances = NDArray[np.float32]

# The sides of what the detector is given are multiples of this.
DETECTOR_STRIDE = 32
# The recogniser is given lines of this height, and answers once for each step along them.
LINE_HEIGHT = 48
STEP = 8

_ONLY_FATAL_ERRORS = 4


class Models:
    """Each run takes one core, so no thread spins, and the text does not depend on the number of cores.

    Attributes:
        alphabet: What each of the recogniser's classes stands for. The first is nothing, and the last a space.
        cores: On which runs go side by side.
    """

    def __init__(self) -> None:
        # A line is small and a tile is large, so only the recogniser keeps its memory from one run to the next.
        self._detector = _open("PP-OCRv6_det_small.onnx", keeps_memory=False)
        self._recogniser = _open("PP-OCRv6_rec_small.onnx", keeps_memory=True)
        characters = self._recogniser.get_modelmeta().custom_metadata_map["character"]
        self.alphabet: list[str] = ["", *characters.splitlines(), " "]
        self.cores = Cores()

    def detect(self, pixels: Pixels) -> Chances:
        """For each pixel, the chance that it lies in the core of a line of text."""
        return _run(self._detector, pixels)[0]  # type: ignore[no-any-return]

    def recognise(self, pixels: Pixels) -> Chances:
        """For each step along one line, the chance of each entry of `alphabet`."""
        return _run(self._recogniser, pixels)


_lock = ForkSafeLock()
# A forked child loads its own, since it has none of its parent's threads, and they may have held a lock.
_by_fork: dict[int, Models] = {}


def models() -> Models:
    with _lock:
        if fork_count() not in _by_fork:
            _by_fork[fork_count()] = Models()
        return _by_fork[fork_count()]


def _open(name: str, *, keeps_memory: bool) -> Any:
    file = files("rapidocr") / "models" / name
    if not file.is_file():
        raise DefinitionError(f"OCR: the installed rapidocr lacks {name}. {how_to_install('ocr')}")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = _ONLY_FATAL_ERRORS
    options.enable_cpu_mem_arena = keeps_memory
    # A plan would be kept for each size of input, and nearly every input has a new size.
    options.enable_mem_pattern = False
    return onnxruntime.InferenceSession(str(file), options, providers=["CPUExecutionProvider"])


def _run(session: Any, pixels: Pixels) -> Chances:
    blue_green_red = pixels.transpose(2, 0, 1)[::-1]
    batch = np.ascontiguousarray(blue_green_red[np.newaxis], np.float32) / 127.5 - 1
    chances: Chances = session.run(None, {"x": batch})[0][0]
    return chances
