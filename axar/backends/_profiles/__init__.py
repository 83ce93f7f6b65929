"""What differs between providers. The rest of the package reads these profiles, and tests no provider's name.

A new quirk is a field, with a default that suits most, in one of three places:

| The quirk follows | For example | It goes in |
|---|---|---|
| Who serves the model | Mistral's call ids; DeepSeek refuses a forced call | `providers.Provider` |
| The form of the request | Which files it carries; whether a speaker has a name | `apis.Api` |
| Who made the model, at any host | Claude's limits on schemas, on Bedrock too | `families.Family` |

The reasons for the end of a reply are in `stops.py`. Facts about one model, such as its window, come from LiteLLM's
table: see `_table.py`, and `_unlisted.py` for the models that it lacks.
"""

from axar.backends._profiles.apis import Api
from axar.backends._profiles.families import FAMILIES, Family, FamilyName, family_of
from axar.backends._profiles.providers import (
    Provider,
    api_named,
    canonical_name,
    provider_at,
    provider_by_prefix,
    provider_named,
)

__all__ = [
    "FAMILIES",
    "Api",
    "Family",
    "FamilyName",
    "Provider",
    "api_named",
    "canonical_name",
    "family_of",
    "provider_at",
    "provider_by_prefix",
    "provider_named",
]
