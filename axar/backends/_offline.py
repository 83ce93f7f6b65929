"""The switch that forbids real requests, for tests."""

import os

from axar._request import Backend
from axar.errors import DefinitionError


def check_allowed(backend: Backend) -> None:
    """Raise if requests are forbidden and `backend` does not declare that it is offline."""
    forbidden = os.environ.get("AXAR_FORBID_REQUESTS", "0") not in ("", "0")
    if forbidden and backend.offline is not True:
        raise DefinitionError(
            f"{backend.name}: real requests are forbidden here (AXAR_FORBID_REQUESTS). Use a ScriptedModel, "
            "or a Cache that has this request. A Backend of your own that sends nothing can set offline = True."
        )
