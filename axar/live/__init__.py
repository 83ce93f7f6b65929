"""Talk to an agent by voice, through Gemini Live. It needs the extra `live`."""

from axar.events import RunWarning, ThinkingDelta, ToolEnd, ToolProgress, ToolStart
from axar.live._events import Audio, InputTranscript, Interrupted, OutputTranscript, TurnComplete
from axar.live._session import Session, connect

__all__ = [
    "Audio",
    "InputTranscript",
    "Interrupted",
    "OutputTranscript",
    "RunWarning",
    "Session",
    "ThinkingDelta",
    "ToolEnd",
    "ToolProgress",
    "ToolStart",
    "TurnComplete",
    "connect",
]
