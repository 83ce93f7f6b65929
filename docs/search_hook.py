"""Makes the site's search list `Agent.run` before `Agent.run_detailed`.

The search matches by prefix and ranks the rarer word higher, and it folds away all but a page's best section.
"""

import json
from pathlib import Path
from typing import Any


def on_post_build(config: Any) -> None:
    path = Path(config.site_dir, "search", "search_index.json")
    index = json.loads(path.read_text(encoding="utf-8"))
    members = {entry["location"]: entry for entry in index["docs"] if "#axar." in entry["location"]}
    for location, entry in members.items():
        if any(other.startswith(f"{location}_") for other in members):
            entry["boost"] = 2
    path.write_text(json.dumps(index), encoding="utf-8")
