"""Times what seeing and keeping a small command's changes costs in large workspaces.

The agent runs the command with an overlay, and then with a bubblewrap that refuses one. Each time is from the
trail's attempt to its result, which leaves out the consent that a command without an overlay needs.
With --tiny the workspace is small, and the speed is not judged.
"""

import json
import os
import shutil
import statistics
import subprocess
import sys
from datetime import datetime
from pathlib import Path

from service import NO_PASSES, PROGRAM, Service, running  # type: ignore[import-not-found]

TINY = "--tiny" in sys.argv
# The files in a workspace, and the milliseconds that the overlay may add there.
TARGETS = {200: float("inf")} if TINY else {10_000: 30, 100_000: 150}
RUNS = 2 if TINY else 21
FILES_PER_FOLDER = 50
SCRIPT = "echo more >>0/0; mv 1/{0} 2/moved-{0}; rm 3/{0}; echo new >new-{0}"
REFUSE_OVERLAY = 'case "$*" in *--overlay*) exit 1;; esac'


def fill(workspace: Path, count: int) -> None:
    for number in range(count):
        folder = workspace / str(number // FILES_PER_FOLDER)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / str(number % FILES_PER_FOLDER)).write_text(f"{number}\n")
    os.sync()


def wrap_bubblewrap(service: Service, first: str) -> None:
    """Both runs go through a script, so that its cost cancels out."""
    wrapper = service.home / "bin/bwrap"
    wrapper.parent.mkdir(exist_ok=True)
    wrapper.write_text(f'#!/bin/sh\n{first}\nexec {shutil.which("bwrap")} "$@"\n')
    wrapper.chmod(0o755)
    service.variables["PATH"] = f"{wrapper.parent}:{os.environ['PATH']}"
    service.restart()


def milliseconds(service: Service, workspace: Path, number: int) -> float:
    message = f"CALL bash {json.dumps({'command': SCRIPT.format(number)})}"
    with subprocess.Popen(
        [PROGRAM, "ask", "--new", message],
        env=service.variables,
        cwd=workspace,
        text=True,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
    ) as ask:
        for line in ask.stderr or ():
            if "consent allow" in line:
                service.run("consent", "allow", line.split()[-1])
    lines = (service.home / ".souveraine/state/trail.jsonl").read_text().splitlines()
    attempt, result = map(json.loads, lines[-2:])
    if result["status"] != "done":
        sys.exit(f"the command failed: {result}")
    return (datetime.fromisoformat(result["time"]) - datetime.fromisoformat(attempt["time"])).total_seconds() * 1000


def measure(count: int) -> float:
    with running(NO_PASSES) as service:
        workspace = service.home / "project"
        fill(workspace, count)
        wrap_bubblewrap(service, REFUSE_OVERLAY)
        without = statistics.median(milliseconds(service, workspace, RUNS + run) for run in range(RUNS))
        wrap_bubblewrap(service, "")
        whole = statistics.median(milliseconds(service, workspace, run) for run in range(RUNS))
        service.run("undo", "bash")
        if not (workspace / f"3/{RUNS - 1}").exists():
            sys.exit("the last command was not undone")
    print(f"{count} files: {whole:.1f} ms with undo and {without:.1f} ms without, so it adds {whole - without:.1f} ms")
    return whole - without


if missed := [count for count, target in TARGETS.items() if measure(count) > target]:
    sys.exit(f"undo adds too much with {missed} files")
