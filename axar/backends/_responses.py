"""What the chat format loses of a reply from the Responses API: its items' ids, and which text is only commentary.

A reasoning item is refused unless the item that followed it comes back too, with its id. So a reply's layout is noted
when it is read, and the items are rebuilt from that.
"""

from __future__ import annotations

from collections.abc import Iterator

from axar.backends._activity import output_items
from axar.backends._history import LAYOUT, Json


def items_in(events: list[Json]) -> list[Json]:
    return [item for event in events for item in output_items(event)]


def texts_of(items: list[Json]) -> tuple[str, str]:
    """The commentary and the answer. Commentary with no answer after it, as before a call, is the reply's text."""
    commentary = [_text(item) for item in items if _is_commentary(item)]
    answers = [_text(item) for item in items if item["type"] == "message" and not _is_commentary(item)]
    if not any(answers):
        return "", "".join(commentary)
    return "\n\n".join(commentary), "".join(answers)


def layout_of(items: list[Json]) -> list[Json]:
    """The items without the text, the arguments and the reasoning, which the message has."""
    has_own_commentary = bool(texts_of(items)[0])
    layout = []
    for item in items:
        kept = {name: item[name] for name in ("type", "id", "phase", "call_id") if item.get(name)}
        if item["type"] == "message" and has_own_commentary and _is_commentary(item):
            kept["text"] = _text(item)
        elif item["type"] == "message":
            kept["length"] = len(_text(item))
        elif item["type"] not in ("reasoning", "function_call"):
            kept = item
        layout.append(kept)
    return layout


def marked_for_replay(message: Json, takes_ids: bool) -> Json:
    """A chat message as `input_items` wants it.

    Reasoning goes back only with the ids of the items after it, which older and altered messages lack.
    """
    if message["role"] != "assistant" or (takes_ids and _whole_items(message)):
        return message
    kept = {name: value for name, value in message.items() if name not in ("reasoning_items", "thinking_blocks")}
    return {**kept, LAYOUT: []}


def input_items(message: Json) -> list[Json] | None:
    """The items of an assistant's chat message, or `None` if the message is not one of ours."""
    if LAYOUT not in message:
        return None
    return _whole_items(message) or _items_without_ids(message)


def _items_without_ids(message: Json) -> list[Json]:
    items = []
    if text := message.get("content"):
        phase = message.get("provider_specific_fields", {}).get("phase")
        items.append({"role": "assistant", "content": text, **({"phase": phase} if phase else {})})
    for call in message.get("tool_calls") or ():
        items.append({"type": "function_call", "call_id": call["id"], **call["function"]})
    return items


def _whole_items(message: Json) -> list[Json] | None:
    """The items as the API wrote them, or `None` if the message no longer has what its layout lists."""
    layout = message.get(LAYOUT) or ()
    calls = list(message.get("tool_calls") or ())
    reasoning = {item.get("id"): item for item in message.get("reasoning_items") or ()}
    text = message.get("content") or ""
    with_text = [entry for entry in layout if "length" in entry]
    if not layout or len(calls) != sum(entry["type"] == "function_call" for entry in layout):
        return None
    if bool(text) != bool(with_text) or not all("id" in entry for entry in layout):
        return None

    items = []
    for entry in layout:
        if entry["type"] == "reasoning":
            found = reasoning.get(entry["id"], {})
            encrypted = {"encrypted_content": found["encrypted_content"]} if found.get("encrypted_content") else {}
            items.append({**entry, "summary": found.get("summary") or [], **encrypted})
        elif entry["type"] == "function_call":
            call = calls.pop(0)
            items.append({**entry, "call_id": call["id"], **call["function"]})
        elif "length" in entry:
            length = len(text) if entry is with_text[-1] else entry["length"]
            items.append(_message_item(entry, text[:length]))
            text = text[length:]
        elif entry["type"] == "message":
            items.append(_message_item(entry, entry["text"]))
        else:
            items.append(dict(entry))

    while items and items[-1]["type"] == "reasoning":  # The reply was cut off while the model thought.
        items.pop()
    return items


class Commentary:
    """Holds streamed commentary until it is known whether an answer follows, and so whether it is a thought."""

    def __init__(self) -> None:
        self._held: list[str] = []
        self._has_answer = False

    def sort(self, chunk: Json, phase: str | None) -> Iterator[Json]:
        """The chunks to pass on for this one, which is of a message in this `phase`."""
        delta = (chunk.get("choices") or [{}])[0].get("delta") or {}
        if delta.get("content"):
            if phase == "commentary":
                self._held.append(delta["content"])
                return
            self._has_answer = True
            yield from self._release("commentary")
        yield chunk

    def finish(self, items: list[Json]) -> Iterator[Json]:
        commentary, answer = texts_of(items)
        yield from self._release("commentary" if commentary else "content")
        if commentary and not self._has_answer:  # Under a schema, LiteLLM drops every message but the first.
            yield _chunk("content", answer)

    def _release(self, field: str) -> Iterator[Json]:
        if self._held:
            yield _chunk(field, "".join(self._held))
            self._held = []


def _chunk(field: str, text: str) -> Json:
    return {"choices": [{"delta": {field: text}}]}


def _message_item(entry: Json, text: str) -> Json:
    kept: Json = {name: entry[name] for name in ("type", "id", "phase") if name in entry}
    content = [{"type": "output_text", "text": text, "annotations": []}]
    return {**kept, "role": "assistant", "status": "completed", "content": content}


def _is_commentary(item: Json) -> bool:
    return bool(item["type"] == "message" and item.get("phase") == "commentary")


def _text(item: Json) -> str:
    return "".join(part.get("text") or "" for part in item["content"])
