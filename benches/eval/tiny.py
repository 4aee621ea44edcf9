"""Shows that evaluate.py works, on three cases and a scripted model that gets one of them wrong.

usage: tiny.py PROGRAM
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from support import Model  # type: ignore[import-not-found]

# The tool call and then the answer, in the order of cases.py.
SCRIPT = {
    "talk-morning": (("schedule", {"command": "remind", "when": "in 20 minutes", "text": "Wake up"}), "Morning!"),
    "dock-pin": (("surface", {"command": "call", "method": "dock.pin", "args": {"app": "firefox"}}), "Pinned."),
    "body-network": (("body", {}), "A cellular one."),
}


def main(program: str) -> None:
    model = Model()
    for call, answer in SCRIPT.values():
        model.script([call], [answer])
    with tempfile.TemporaryDirectory() as output:
        options = ["--url", f"{model.url}/v1", "--model", "scripted", "--output", output, "--only", *SCRIPT]
        command = [sys.executable, "-B", str(Path(__file__).with_name("evaluate.py")), program, *options]
        report = subprocess.check_output(command, text=True)
        failures = "".join(file.read_text() for file in Path(output).iterdir())
    if "talk 0/1, dock 1/1, body 1/1\nScore: 2 of 3" not in report or "fault: changed schedules\n" not in failures:
        sys.exit(f"{report}{failures}\nOnly talk-morning should fail, because it sets a reminder.")
    print("The evaluation passed the two right turns, and failed the wrong one.")


if __name__ == "__main__":
    main(*sys.argv[1:])
