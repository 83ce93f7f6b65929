"""What the chat format loses of a turn with Claude: the order of its blocks, and which tool results are errors.

LiteLLM sends all thinking first, then the text, then the calls. Claude refuses thinking that has been moved. So the
order is noted when a reply is read, and put back once LiteLLM has converted the history.
"""

from __future__ import annotations

from collections import defaultdict, deque
from typing import Any

from axar.backends._history import FAILED, LAYOUT, Json

# For each block, its kind and the length of its text. It holds no text, since a middleware may yet change that.
Layout = list[list[Any]]

_KINDS = {"redacted_thinking": "thinking", "reasoningContent": "thinking", "toolUse": "tool_use"}
_AS_LITELLM_SENDS = ("thinking", "text", "tool_use")


def layout_of(events: list[Json]) -> Layout | None:
    """The order of the blocks in a reply from Anthropic or Bedrock, unless LiteLLM would keep it anyway."""
    blocks: dict[int, list[Any]] = {}
    for event in events:
        for index, piece in _pieces(event):
            block = blocks.setdefault(index, [_kind(piece), 0])
            if block[0] == "text":
                block[1] += len(piece.get("text") or "")

    layout = list(blocks.values())
    kinds = [kind for kind, _ in layout]
    if "thinking" not in kinds:
        return None
    is_usual = set(kinds) <= set(_AS_LITELLM_SENDS) and kinds == sorted(kinds, key=_AS_LITELLM_SENDS.index)
    return None if is_usual else layout


def restore(messages: list[Json], turns: list[Json]) -> list[Json]:
    """`turns`, which LiteLLM made of the chat `messages`, with what it lost."""
    failed = {message["tool_call_id"] for message in messages if FAILED in message}
    layouts = {
        _signature(message["thinking_blocks"][0]): message[LAYOUT]
        for message in messages
        if LAYOUT in message and message.get("thinking_blocks")
    }
    if not failed and not layouts:
        return turns

    for turn in turns:
        blocks = turn["content"]
        if not isinstance(blocks, list):
            continue
        for block in blocks:
            if block.get("type") == "tool_result" and block["tool_use_id"] in failed:
                block["is_error"] = True
            elif "toolResult" in block and block["toolResult"]["toolUseId"] in failed:
                block["toolResult"]["status"] = "error"
        thinking = next((block for block in blocks if _kind(block) == "thinking"), None)
        if thinking and (layout := layouts.get(_signature(thinking))):
            turn["content"] = _in_order(blocks, layout)
    return turns


def _pieces(event: Json) -> list[tuple[int, Json]]:
    """The blocks of a whole reply, or the piece of one in an event of a stream, with their places."""
    if "contentBlockIndex" in event:
        piece = event.get("start") or event.get("delta")
        return [(event["contentBlockIndex"], piece)] if piece else []
    if event.get("type") in ("content_block_start", "content_block_delta"):
        return [(event["index"], event.get("content_block") or event["delta"])]
    message = event["output"]["message"] if "stopReason" in event and "output" in event else event
    return list(enumerate(message.get("content") or ()))


def _kind(block: Json) -> str:
    name: str = block.get("type") or next(iter(block), "")
    return _KINDS.get(name, name)


def _signature(block: Json) -> Any:
    """What tells one block of thinking from all others, in any of its three forms."""
    reasoning = block.get("reasoningContent", block)
    signed = reasoning.get("reasoningText", reasoning)
    return signed.get("signature") or reasoning.get("data") or reasoning.get("redactedContent")


def _in_order(blocks: list[Json], layout: Layout) -> list[Json]:
    """Blocks that the layout lacks come last, and so does the rest of a text that has grown."""
    waiting: defaultdict[str, deque[Json]] = defaultdict(deque)
    for block in blocks:
        waiting[_kind(block)].append(block)
    texts_left = sum(kind == "text" for kind, _ in layout)

    ordered = []
    for kind, length in layout:
        texts_left -= kind == "text"
        if not waiting[kind]:
            continue
        block = waiting[kind].popleft()
        if kind == "text" and texts_left:
            head, rest = block["text"][:length], block["text"][length:]
            if not head.strip():  # A blank block is refused, so it joins the next.
                waiting[kind].appendleft(block)
                continue
            if rest.strip():
                waiting[kind].appendleft({**block, "text": rest})
                block = {**block, "text": head}
        ordered.append(block)
    return ordered + [block for left in waiting.values() for block in left]
