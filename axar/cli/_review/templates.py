"""The templates, styles and scripts in `web/`. A page holds all of its own, and loads none."""

from __future__ import annotations

import hashlib
from base64 import b64encode
from functools import cache
from importlib.resources import files
from typing import Any

import jinja2

from axar.cli._results import STATUSES
from axar.cli._terminal import safe
from axar.evaluation._wording import counted, percent


@cache
def template(name: str) -> jinja2.Template:
    return _environment().get_template(name)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_source),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_visible,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters |= {"digest": _digest, "counted": counted, "percent": percent, "grouped": "{:,}".format}
    colours = files("axar").joinpath("_web", "colours.css").read_text("utf-8")
    environment.globals |= {"source": _source, "colours": colours, "statuses": STATUSES}
    return environment


def _source(*names: str) -> str:
    return "\n".join(files(__package__).joinpath("web", name).read_text("utf-8") for name in names)


def _digest(text: str) -> str:
    """The hash by which a page's content security policy allows its own script and style."""
    return b64encode(hashlib.sha256(text.encode()).digest()).decode()


def _visible(value: Any) -> Any:
    # Jinja's own markup is a subclass of `str`, and must stay as it is.
    return safe(value) if type(value) is str else value
