"""The recorded traffic and documents that lie beside the checkout."""

import json
from pathlib import Path

import pytest

DATA = Path(__file__).resolve().parents[3] / "shared" / "data"


def rows(name):
    path = DATA / f"{name}.jsonl"
    if not path.exists():
        pytest.skip(f"needs ../shared/data/{path.name}, which is not part of the project")
    with path.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]
