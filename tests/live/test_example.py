import base64
import runpy
import sys
import time
import wave
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import numpy
import pytest
import soundfile

from tests.live.server import DONE, audio, hears, says

EXAMPLE = str(Path(__file__).parents[2] / "examples" / "voice.py")
TONE = 0.5 * numpy.sin(numpy.arange(50_000) / 9)


@pytest.fixture
def voice(live, monkeypatch, tmp_path):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["voice.py", *arguments])
        runpy.run_path(EXAMPLE, run_name="__main__")

    monkeypatch.chdir(tmp_path)
    return run


@pytest.mark.parametrize(
    ("rate", "channels", "subtype", "format"),
    [
        (16000, 1, "PCM_16", "WAV"),
        (44100, 2, "PCM_16", "WAV"),
        (8000, 1, "PCM_U8", "WAV"),
        (48000, 2, "PCM_24", "WAVEX"),
        (44100, 2, "FLOAT", "WAV"),
    ],
)
def test_a_recording_gets_a_saved_answer(live, voice, capsys, rate, channels, subtype, format):
    @live.script
    def _(peer):
        peer.accept()
        while "audio" in peer.read()["realtimeInput"]:
            pass
        peer.send(hears("Hi"), says("Hello"), audio(b"\1\2"), audio(b"\3\4"), DONE)
        peer.wait()

    soundfile.write("in.wav", numpy.stack([TONE] * channels, axis=1), rate, subtype, format=format)
    voice("in.wav", "--save", "out.wav")
    chunks = [frame["realtimeInput"]["audio"] for frame in live.peers[0].frames[1:-1]]
    sent = numpy.frombuffer(b"".join(base64.b64decode(chunk["data"]) for chunk in chunks), "<i2") / 32768
    assert numpy.abs(sent - TONE).max() < 0.01 and chunks[0]["mimeType"] == f"audio/pcm;rate={rate}"
    with wave.open("out.wav") as saved:
        assert (saved.getframerate(), saved.readframes(9)) == (24000, b"\1\2\3\4")
    assert capsys.readouterr().out == "user: 'Hi'\nassistant: 'Hello'\n"


def test_a_file_that_cannot_be_used_is_named(live, voice):
    Path("notes.wav").write_text("Not a recording")
    soundfile.write("silent.wav", numpy.zeros(100), 16000)
    for name, why in [("notes.wav", "not recognised"), ("absent.wav", "No such file"), ("silent.wav", "no sound")]:
        with pytest.raises(SystemExit, match=f"{name}: .*{why}"):
            voice(name)
    assert live.peers == []


def test_the_microphone_and_speakers_with_stand_in_devices(live, voice, monkeypatch):
    played = []

    def record(frames):
        time.sleep(0.02) if not live.peers[0].frames[1:] else time.sleep(1)
        return b"\7\0" * frames, False

    def device(rate, channels, dtype):
        return nullcontext(SimpleNamespace(read=record, write=played.append))

    monkeypatch.setitem(sys.modules, "sounddevice", SimpleNamespace(RawInputStream=device, RawOutputStream=device))
    live.script(lambda peer: (peer.accept(audio(b"\1\2")), peer.read()))
    voice()
    assert played == [b"\1\2"]
    assert base64.b64decode(live.peers[0].frames[1]["realtimeInput"]["audio"]["data"]) == b"\7\0" * 1600
