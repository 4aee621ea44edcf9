"""Speaking and seeing, with the real PulseAudio, whisper.cpp, Piper and grim."""

import array
import base64
import io
import json
import os
import subprocess
from pathlib import Path

from desktop import Desktop
from PIL import Image
from support import PROGRAM, eventually, run, souveraine
from test_notices import on_screen

TOOLS = Path(os.environ["VOICE_TOOLS"])
VOICE = "en_US-ljspeech-medium"
CONFIG = f'[hearing]\nmodel = "whisper-tiny"\n[speech]\nvoice = "{VOICE}"'
# Without its random variation, Piper says a sentence the same way each time.
STEADY = ["--noise-scale", "0", "--noise-w-scale", "0"]


class Voice(Desktop):
    def setUp(self):
        super().setUp()
        models = self.home / ".souveraine/models"
        # The installed Piper belongs to the host's Python, so the one for this root's takes its place.
        self.piper = models / "speech/runtime/bin/piper"
        self.piper.parent.mkdir(parents=True)
        self.piper.write_text(f'#!/bin/sh\nPYTHONPATH={TOOLS}/rig-piper exec python3 -m piper "$@"\n')
        self.piper.chmod(0o755)
        (models / "hearing").symlink_to(TOOLS / "models/hearing")
        for file in (TOOLS / "models/speech").glob(f"{VOICE}.*"):
            (models / "speech" / file.name).symlink_to(file)
        modules = [
            "module-native-protocol-unix",
            "module-null-sink sink_name=speakers norewinds=1",
            "module-null-sink sink_name=room norewinds=1",
            "module-remap-source master=room.monitor source_name=microphone",
        ]
        self.start("pulseaudio", "pulseaudio", "-n", "--exit-idle-time=-1", *(f"--load={it}" for it in modules))
        eventually(lambda: "microphone" in subprocess.getoutput("pactl list short sources"))
        run("pactl", "set-default-source", "microphone")
        run("pactl", "set-default-sink", "speakers")

    def say(self, sentence):
        """Plays a wav file into the microphone while `listen` runs, and returns that command's events."""
        wav = self.home / "said.wav"
        run(self.piper, "--model", TOOLS / f"models/speech/{VOICE}.onnx", *STEADY, "-f", wav, input=sentence)
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE}
        with subprocess.Popen([PROGRAM, "listen", "--json"], **options) as listen:
            self.assertEqual(json.loads(listen.stdout.readline()), {"type": "listening"})
            run("paplay", "--device=room", wav)
            events = {event["type"]: event for event in map(json.loads, listen.stdout)}
        self.assertEqual(listen.returncode, 0, events)
        return events

    def test_a_timer_is_set_with_no_model_and_a_question_gets_a_spoken_answer(self):
        config = self.home / ".souveraine/config.toml"
        config.write_text(f"[server]\nenabled = false\n{CONFIG}")
        self.start_service()
        self.assertTrue(self.say("Set a timer for five minutes.")["reflex"]["done"])
        self.assertEqual([job["text"] for job in souveraine("schedule", "list")], ["Timer: 5 minutes"])
        self.assertEqual(run("pactl", "list", "short", "source-outputs").count("protocol-native"), 0)

        self.reconfigure(CONFIG)
        self.model.script(["The capital of France is Paris."])
        played = self.home / "played.raw"
        self.start("speakers", "parecord", "--raw", "--latency-msec=50", "--device=speakers.monitor", played)
        self.say("What is the capital of France?")
        self.assertIn("capital of france", self.model.requests[-1]["messages"][-1]["content"].lower())
        eventually(lambda: sum(sample > 3000 for sample in array.array("h", played.read_bytes()[:-4])) > 5000)


class Sight(Desktop):
    def test_the_agent_sees_the_screen_after_consent_and_a_sign_says_so(self):
        self.start("mako", "mako")
        self.start_service()
        self.model.script([("surface", {"command": "call", "method": "screen.look"})], ["I see."])
        ask = self.start("ask", PROGRAM, "ask", "What is on my screen?", stdin=subprocess.DEVNULL)
        run(PROGRAM, "consent", "allow", eventually(lambda: souveraine("consent", "list"))[0]["id"])
        ask.wait()
        url = self.model.requests[-1]["messages"][-1]["content"][0]["image_url"]["url"]
        self.assertEqual(Image.open(io.BytesIO(base64.b64decode(url.split(",")[1]))).size, (1280, 800))
        eventually(lambda: "A picture of your screen was taken" in str(on_screen()))
