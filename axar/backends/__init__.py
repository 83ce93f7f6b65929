"""Ways to reach a model."""

from axar._request import Backend, Delta, ModelInfo, OutputFormat, Reply, Request, ToolSchema
from axar._settings import Settings
from axar.backends._catalog import alist_models, assume, list_models, model_info

__all__ = [
    "Backend",
    "Delta",
    "ModelInfo",
    "OutputFormat",
    "Reply",
    "Request",
    "Settings",
    "ToolSchema",
    "alist_models",
    "assume",
    "list_models",
    "model_info",
]
