"""Talk to an agent. It needs GEMINI_API_KEY and `pip install websockets soundfile sounddevice`.

python examples/voice.py                                  the microphone and speakers (wear headphones)
python examples/voice.py question.wav                     play the answer to a recording
python examples/voice.py question.wav --save answer.wav   save it
"""

import argparse
import asyncio
import os
import sys
import wave
from contextlib import ExitStack, suppress
from datetime import datetime

from axar import Agent, model, system_prompt, tool
from axar.errors import AxarError
from axar.live import Audio, Session, TurnComplete, connect

MICROPHONE_RATE, ANSWER_RATE, PATIENCE_SECONDS = 16000, 24000, 60


@model(os.environ.get("AXAR_LIVE_MODEL", "gemini:gemini-2.5-flash-native-audio-preview-09-2025"))
@system_prompt("You are a voice assistant. Answer in a sentence or two.")
class Assistant(Agent):
    @tool
    def now(self) -> str:
        """The local date and time."""
        return datetime.now().strftime("%A %d %B %Y, %H:%M")


def load(path: str) -> tuple[bytes, int]:
    """A sound file as 16-bit mono samples, and their rate. The server resamples."""
    import soundfile

    try:
        with open(path, "rb") as file:
            samples, rate = soundfile.read(file, always_2d=True)
    except (OSError, soundfile.LibsndfileError) as error:
        sys.exit(f"{path}: cannot be read ({getattr(error, 'error_string', error)}). Give a WAV file.")
    if not samples.any():
        sys.exit(f"{path}: holds no sound. Record it again.")
    return (samples.mean(axis=1) * 32768).clip(-32768, 32767).astype("<i2").tobytes(), rate


async def listen(session: Session) -> None:
    import sounddevice

    with sounddevice.RawInputStream(MICROPHONE_RATE, channels=1, dtype="int16") as microphone:
        while True:
            chunk, _ = await asyncio.to_thread(microphone.read, MICROPHONE_RATE // 10)
            await session.send_audio(bytes(chunk), MICROPHONE_RATE)


async def answer(session: Session, save: str | None, once: bool) -> None:
    with ExitStack() as stack:
        if save:
            file = stack.enter_context(wave.open(stack.enter_context(open(save, "wb")), "wb"))
            file.setparams((1, 2, ANSWER_RATE, 0, "NONE", ""))
            write = file.writeframes
        else:
            import sounddevice

            write = stack.enter_context(sounddevice.RawOutputStream(ANSWER_RATE, channels=1, dtype="int16")).write
        spoke = False
        while event := await asyncio.wait_for(anext(session, None), PATIENCE_SECONDS if once else None):
            if isinstance(event, Audio):
                # Audio waits in the session until it is played, so an interruption drops it there.
                await asyncio.to_thread(write, event.data)
                spoke = True
            elif isinstance(event, TurnComplete) and once and spoke:
                return


async def main(recording: str | None, save: str | None, voice: str | None) -> None:
    question = load(recording) if recording else None
    async with connect(Assistant(), voice=voice) as session:
        if question:
            await session.send_audio(*question)
            await session.end_turn()
        tasks = [asyncio.create_task(answer(session, save, once=bool(question)))]
        tasks += [] if question else [asyncio.create_task(listen(session))]
        try:
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            await asyncio.gather(*done)
        finally:
            for task in tasks:
                task.cancel()
            for message in session.messages:
                print(f"{message.role}: {message.text!r}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("recording", nargs="?", help="a WAV file; without one, the microphone")
    parser.add_argument("--save", help="a WAV file for the answer; without one, the speakers")
    parser.add_argument("--voice", help="such as Kore or Puck")
    try:
        with suppress(KeyboardInterrupt):
            asyncio.run(main(**vars(parser.parse_args())))
    except TimeoutError:
        sys.exit(f"No answer came in {PATIENCE_SECONDS} s. Check that the recording holds speech.")
    except (AxarError, OSError, ImportError) as error:
        sys.exit(str(error))
