"""Measures the service at rest, after some everyday use, while 50 schedules wait for files, processes and a disk.

With --tiny it rests only for a moment, and nothing is judged.
"""

import json
import os
import subprocess
import sys

from peer import figures, process

from service import Service, running  # type: ignore[import-not-found]

WATCHERS = 50
TRIGGERS = [
    "when ~/in/{}/*.iso appears",
    "when ~/in/{}/film is complete",
    "when ~/in/{} changes",
    "when the disk is over 99%",
]
CALLS: list[tuple[str, dict[str, str]]] = [
    ("memory", {"command": "write", "path": "reference/kiln", "content": "The kiln fires at cone 6."}),
    ("memory", {"command": "read", "path": "reference/kiln"}),
    ("write", {"path": "list.txt", "content": "clay\n"}),
    ("read", {"path": "list.txt"}),
    ("body", {}),
]


def use(service: Service) -> None:
    # A command's folder is its turn's workspace, and one turn writes a file.
    (service.home / "work").mkdir()
    os.chdir(service.home / "work")
    service.run("ask", "Good morning")
    for tool, arguments in CALLS:
        service.run("ask", f"CALL {tool} {json.dumps(arguments)}")
    service.run("remind", "tomorrow at 9", "Call the bank")
    service.run("search", "kiln")
    service.run("status")


def watch(service: Service, triggers: list[str]) -> None:
    for number in range(WATCHERS):
        (service.home / f"in/{number}").mkdir(parents=True)
        service.run("remind", triggers[number % len(triggers)].format(number), f"Number {number}")


def main() -> None:
    with running() as service, subprocess.Popen(["cat"], stdin=subprocess.PIPE) as watched:
        service.variables |= process.unit_variables()
        service.restart()
        use(service)
        watch(service, [*TRIGGERS, f"when process {watched.pid} ends"])
        (samples,) = process.idle([service.process.pid], 0.2 if figures.TINY else 60)
    for row, (value,) in samples.items():
        print(f"With {WATCHERS} watchers: {row.label.partition(',')[0]}: {figures.number(value)} {row.unit}")
    if not figures.TINY and any(row.most and value > row.most for row, (value,) in samples.items()):
        sys.exit("that is over the budget")


if __name__ == "__main__":
    main()
