"""Tools that run at the provider."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from axar.errors import DefinitionError


@dataclass(frozen=True)
class ProviderTool:
    """A tool that the provider runs itself, within one request.

    Args:
        tool: `"web_search"`, `"code_execution"`, or the provider's own dict.

    Raises:
        DefinitionError: If it is none of these.

    Example:
        ```python
        @toolset(ProviderTool("web_search"))
        class Researcher(Agent):
            pass
        ```
    """

    tool: Literal["web_search", "code_execution"] | Mapping[str, Any]

    def __post_init__(self) -> None:
        is_own_dict = isinstance(self.tool, Mapping) and bool(self.tool)
        if not is_own_dict and self.tool not in ("web_search", "code_execution"):
            raise DefinitionError(
                f"ProviderTool: {self.tool!r} is unknown. Give 'web_search', 'code_execution' or the provider's dict."
            )
