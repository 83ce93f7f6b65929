"""The learned file. It is a stored format: what one release wrote, every later one must read."""

from __future__ import annotations

import json
from collections.abc import Mapping
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np

from axar.errors import StoreError
from axar.learning._candidates import FORMS, KINDS, TRAITS, Extent
from axar.learning._judge import Judge
from axar.learning._knowledge import FieldForecast, Forecast, Knowledge
from axar.learning._labelled import Example, Labelled, Library
from axar.learning._reader import Vocabulary, Weights

_FORMAT = "axar-learned"
_VERSION = 1
_ABOUT = "This file holds the full text of the labelled documents. Share it as you would them."
_DAMAGED = "is damaged or cut short. Restore a copy, or run learn again."
# A `datetime` is a `date` too, so it comes first.
_MOMENTS: dict[str, Any] = {"datetime": datetime, "date": date, "time": time}


class Setup(NamedTuple):
    """What it was learned with. `fields` has the kind of each field of the type."""

    fields: Mapping[str, str]
    model: str
    example_tokens: int


def encode(knowledge: Knowledge, setup: Setup) -> str:
    forecast = knowledge.forecast
    data = {
        "format": _FORMAT,
        "version": _VERSION,
        "about": _ABOUT,
        "fields": setup.fields,
        "model": setup.model,
        "example_tokens": setup.example_tokens,
        "max_error": knowledge.max_error,
        "threshold": knowledge.threshold,
        "least_likeness": knowledge.least_likeness,
        "may_overrule": list(knowledge.may_overrule),
        "covered": list(knowledge.covered),
        "forecast": forecast._asdict() | {"fields": {name: each._asdict() for name, each in forecast.fields.items()}},
        "judge": knowledge.judge.weights,
        "reader": {field: _encode_weights(each, knowledge.vocabulary) for field, each in knowledge.weights.items()},
        "labelled": [_encode_labelled(each) for each in knowledge.library.labelled],
    }
    return json.dumps(data, separators=(",", ":"))


def decode(written: str, where: str) -> tuple[Knowledge, Setup]:
    try:
        data = json.loads(written)
    except (ValueError, RecursionError):
        if _FORMAT in written[:40]:
            raise StoreError(f"{where}: {_DAMAGED}") from None
        data = None
    if not isinstance(data, dict) or data.get("format") != _FORMAT:
        raise StoreError(f"{where}: is not a file that `learn` wrote. Check the path.")
    if data.get("version") != _VERSION:
        problem = f"has format version {data.get('version')}, and this axar reads {_VERSION}"
        raise StoreError(f"{where}: {problem}. Upgrade axar.")
    try:
        return _decode_knowledge(data), Setup(dict(data["fields"]), str(data["model"]), int(data["example_tokens"]))
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
        raise StoreError(f"{where}: {_DAMAGED}") from error


def _decode_knowledge(data: Mapping[str, Any]) -> Knowledge:
    names = dict.fromkeys(name for reader in data["reader"].values() for name in reader["tokens"])
    vocabulary = {name: column for column, name in enumerate(names)}
    forecast = _decode_forecast(data["forecast"])
    if len(data["labelled"]) != forecast.documents + forecast.chosen:
        raise ValueError("Labelled documents were added or removed.")
    return Knowledge(
        library=Library([_decode_labelled(each) for each in data["labelled"]], forecast.documents),
        vocabulary=vocabulary,
        weights={field: _decode_weights(reader, vocabulary) for field, reader in data["reader"].items()},
        judge=Judge({name: float(weight) for name, weight in data["judge"].items()}),
        may_overrule=list(map(str, data["may_overrule"])),
        covered=list(map(str, data["covered"])),
        max_error=float(data["max_error"]),
        threshold=None if data["threshold"] is None else float(data["threshold"]),
        least_likeness=float(data["least_likeness"]),
        forecast=forecast,
    )


def _decode_forecast(data: Mapping[str, Any]) -> Forecast:
    counts = {name: [int(each[count]) for count in FieldForecast._fields] for name, each in data["fields"].items()}
    return Forecast(
        documents=int(data["documents"]),
        chosen=int(data["chosen"]),
        fields={name: FieldForecast(*each) for name, each in counts.items()},
        wrong=int(data["wrong"]),
        curve=[(int(accepted), int(wrong)) for accepted, wrong in data["curve"]],
        documents_needed=data["documents_needed"] and int(data["documents_needed"]),
        notes=list(map(str, data["notes"])),
    )


def _encode_weights(weights: Weights, vocabulary: Vocabulary) -> dict[str, Any]:
    rows = weights.tokens.round(3).tolist()
    return {
        "extent": weights.extent._asdict(),
        "absent": weights.absent,
        "forms": weights.forms.tolist(),
        "tokens": {name: rows[column] for name, column in vocabulary.items() if any(rows[column])},
    }


def _decode_weights(data: Mapping[str, Any], vocabulary: Vocabulary) -> Weights:
    extent = Extent(data["extent"]["kind"], int(data["extent"]["tokens"]), int(data["extent"]["lines"]))
    if extent.kind not in KINDS:
        raise ValueError(extent.kind)
    tokens = np.zeros((len(vocabulary), 3))
    for name, row in data["tokens"].items():
        tokens[vocabulary[name]] = row
    return Weights(extent, tokens, np.array(data["forms"], dtype=float).reshape(TRAITS * FORMS), float(data["absent"]))


def _encode_labelled(labelled: Labelled) -> dict[str, Any]:
    data: dict[str, Any] = {"text": labelled.text}
    data["values"] = {field: [_encode_value(value) for value in values] for field, values in labelled.values.items()}
    if example := labelled.example:
        data["answer"] = example.answer
        if example.text != labelled.text:
            data["passages"] = example.text
    return data


def _decode_labelled(data: Mapping[str, Any]) -> Labelled:
    values = {field: [_decode_value(value) for value in values] for field, values in data["values"].items()}
    example = Example(str(data.get("passages", data["text"])), str(data["answer"])) if "answer" in data else None
    return Labelled(data["text"], values, example)


def _encode_value(value: Any) -> Any:
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, (int, float, Decimal)):
        return {"number": str(value)}
    for name, kind in _MOMENTS.items():
        if isinstance(value, kind):
            return {name: value.isoformat()}
    return str(value)


def _decode_value(data: Any) -> Any:
    if not isinstance(data, dict):
        return data
    ((name, text),) = data.items()
    return Decimal(text) if name == "number" else _MOMENTS[name].fromisoformat(text)
