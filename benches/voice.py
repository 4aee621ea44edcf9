"""Times a reflex, hearing and speech.

whisper.cpp and Piper are the real ones, from the data folder that is given. The sound server is two scripts: one
plays a sentence into the microphone at its natural pace, and one notes when the first sound reaches the speakers.
With --tiny each is done once, and the speed is not judged.
"""

import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

from jeepney import DBusAddress, Properties, new_method_call  # type: ignore[import-not-found]
from jeepney.io.blocking import open_dbus_connection  # type: ignore[import-not-found]

from service import NO_PASSES, PROGRAM, Service, running  # type: ignore[import-not-found]

TINY = "--tiny" in sys.argv
MODELS = Path(sys.argv[1], "models").resolve()
WHISPER = "whisper-tiny" if TINY else "whisper-base"
VOICE = "en_US-ljspeech-medium"
REFLEX_RUNS, VOICE_RUNS = (1, 1) if TINY else (101, 7)
MAX_REFLEX_MILLISECONDS = 30
NAME = "org.souveraine.Service1"
# 16 ms of sound at a time: the sentence, and then silence.
MICROPHONE = """
import os, sys, time
speech, began = open(os.path.expanduser("~/speech"), "rb").read(), time.time()
open(os.path.expanduser("~/speech-ends"), "w").write(str(began + len(speech) / 32000))
for start in range(0, 10**9, 512):
    time.sleep(max(0, began + (start + 512) / 32000 - time.time()))
    os.write(1, speech[start : start + 512].ljust(512, bytes(1)))
"""
SPEAKERS = """
import os, sys, time
if os.read(0, 2):
    open(os.path.expanduser("~/sound-begins"), "w").write(str(time.time()))
sys.stdin.buffer.read()
"""


def reflex_milliseconds(service: Service, phrases: list[str]) -> float:
    """Returns the median time of the call, which ends after the effect, the trail and the record."""
    with open_dbus_connection(service.variables["DBUS_SESSION_BUS_ADDRESS"]) as bus:
        root = Properties(DBusAddress("/org/souveraine", NAME, NAME))
        [(_, path)] = bus.send_and_get_reply(root.get("DefaultAgent")).body
        times = []
        for run in range(REFLEX_RUNS):
            phrase = phrases[run % len(phrases)]
            call = new_method_call(DBusAddress(path, NAME, "org.souveraine.Agent1"), "Reflex", "s", (phrase,))
            began = time.perf_counter()
            [reply] = bus.send_and_get_reply(call).body
            times.append((time.perf_counter() - began) * 1000)
            if not reply["done"][1]:
                sys.exit(f"{phrase} did not work: {reply}")
    return statistics.median(times)


def install_sound_server(service: Service) -> None:
    programs = service.home / "bin"
    programs.mkdir()
    for name, script in ("parec", MICROPHONE), ("pacat", SPEAKERS):
        (programs / name).write_text(f"#!{sys.executable}{script}")
        (programs / name).chmod(0o755)
    service.variables["PATH"] = f"{programs}:{os.environ['PATH']}"
    (service.home / ".souveraine/models").symlink_to(MODELS)
    speak = [f"{MODELS}/speech/runtime/bin/piper", "--model", f"{MODELS}/speech/{VOICE}.onnx", "--output-raw"]
    spoken = subprocess.check_output(speak, input=b"What is the capital of France?")
    cut_silence = "areverse,silenceremove=start_periods=1:start_threshold=-45dB,areverse"
    resample = f"ffmpeg -v error -f s16le -ar 22050 -i - -af {cut_silence} -f s16le -ar 16000 -".split()
    (service.home / "speech").write_bytes(subprocess.check_output(resample, input=spoken))


def voice_seconds(service: Service) -> tuple[float, float, float]:
    """Returns the pause that ends the recording, the time from the speech's end to the text, and that to sound."""
    command, times = [PROGRAM, "listen", "--json"], {}
    with subprocess.Popen(command, env=service.variables, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as listen:
        for event in map(json.loads, listen.stdout or ()):
            times[event["type"]] = time.time()
            if event["type"] == "heard" and "capital of france" not in event["text"].lower():
                sys.exit(f"it misheard: {event}")
    ends, begins = (float((service.home / name).read_text()) for name in ("speech-ends", "sound-begins"))
    return times["transcribing"] - ends, times["heard"] - ends, begins - times["speaking"]


CONFIG = f"""{NO_PASSES}
[surfaces]
calls_per_minute = 1000
[hearing]
model = "{WHISPER}"
[speech]
voice = "{VOICE}"
"""

with running(CONFIG) as service:
    reflexes = {
        "a theme": reflex_milliseconds(service, ["Light theme", "Dark theme"]),
        "a timer": reflex_milliseconds(service, ["Timer ten minutes"]),
    }
    install_sound_server(service)
    pause, heard, sound = map(statistics.median, zip(*(voice_seconds(service) for _ in range(VOICE_RUNS)), strict=True))

for name, milliseconds in reflexes.items():
    print(f"a reflex, from text to effect, for {name}: {milliseconds:.1f} ms")
print(f"from the end of speech to the text, with {WHISPER}: {heard:.2f} s, of which the pause is {pause:.2f} s")
print(f"from the first sentence to sound: {sound:.2f} s")
if not TINY and max(reflexes.values()) > MAX_REFLEX_MILLISECONDS:
    sys.exit(f"a reflex takes over {MAX_REFLEX_MILLISECONDS} ms")
