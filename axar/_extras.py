"""Importing optional dependencies."""

from importlib import import_module
from typing import Any

from axar.errors import DefinitionError

# As in pyproject.toml, which is not installed. A test holds the two together.
PACKAGES = {
    "local": ["mistralrs>=0.9.5", "huggingface-hub>=0.34"],
    "pdf": ["pypdfium2>=5.16", "pillow>=12", "pypdf[crypto]>=6"],
    "ocr": ["rapidocr>=3.10,<3.11", "onnxruntime>=1.23", "opencv-python-headless>=4.10.0.84", "numpy>=2", "pillow>=12"],
    "docx": ["python-docx>=1.2"],
    "pptx": ["python-pptx>=1.0.2"],
    "xlsx": ["openpyxl>=3.1.5,<3.2"],
    "learn": ["scikit-learn>=1.6", "scipy>=1.14", "numpy>=2", "threadpoolctl>=3.5"],
    "postgres": ["psycopg[binary]>=3.2"],
    "ray": ["ray>=2.61,<2.62"],
    "mcp": ["mcp>=2.4,<3"],
    "serve": ["starlette>=1.11", "ag-ui-protocol>=1.0,<2", "uvicorn>=0.40"],
    "live": ["websockets>=15"],
    "otel": ["opentelemetry-api>=1.30"],
}
IN_DOCUMENTS = ("pdf", "ocr", "docx", "pptx", "xlsx")


class NotInstalled(DefinitionError):
    """An extra is missing."""


def require(module: str, *, extra: str) -> Any:
    """Import `module`, or say how to install the `extra` that has it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise NotInstalled(f"axar[{extra}] is not installed ({error}). {how_to_install(extra)}") from error


def how_to_install(extra: str) -> str:
    """It names the packages, since axar is not on PyPI and `pip install "axar[pdf]"` could fetch something else."""
    packages = " ".join(f'"{package}"' for package in PACKAGES[extra])
    in_checkout = f'pip install ".[{extra}]"'
    if extra in IN_DOCUMENTS:
        in_checkout += ', or ".[documents]" for every kind of file'
    return f"Run: pip install {packages} (or, in a checkout of axar: {in_checkout})"
