"""Measures Souveraine beside its last release, ZeroClaw and OpenClaw, and writes table.md and plot.svg."""

import argparse
import fcntl
import os
import shutil
import signal
import socket
import struct
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

from . import figures, model, plot, process, schedule, table
from .figures import TINY, Results, Side, note
from .openclaw import OpenClaw
from .rig import new_agent
from .rival import Rival
from .zeroclaw import ZeroClaw

SIOCSIFFLAGS, IFF_UP = 0x8914, 1
OTHERS = ["released", "zeroclaw", "openclaw"]


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="run", description=__doc__, allow_abbrev=False)
    parser.add_argument("tools", type=Path, help="the folder that the get- scripts filled")
    parser.add_argument("program", type=Path, help="the release build")
    parser.add_argument("folder", type=Path, help="where the table and the plot go")
    parser.add_argument("embedder", type=Path, help="the default embedding model, as a GGUF file")
    parser.add_argument("--beside", nargs="*", choices=OTHERS, default=OTHERS, help="default: all; name none for none")
    parser.add_argument("--tiny", action="store_true", help="only show that it works: tiny sizes, and no others")
    parser.add_argument("--sizes", type=float, nargs="+", default=[1, 10], metavar="YEARS", help="default: 1 10")
    parser.add_argument("--idle", type=float, default=60, metavar="SECONDS", help="how long wake-ups are counted")
    parser.add_argument("--scratch", type=Path, default="/var/tmp", help="for the homes; on tmpfs, fsync is free")
    parser.add_argument("--keep", action="store_true", help="keep the homes and their logs")
    if TINY:
        parser.set_defaults(beside=[], idle=0.2)
    return parser.parse_args()


def raise_loopback() -> None:
    with socket.socket() as handle:
        fcntl.ioctl(handle, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))


def describe_machine(scratch: Path) -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    processor = next((it.partition(": ")[2] for it in lines if it.startswith("model name")), os.uname().machine)
    disk = subprocess.check_output(["df", "--output=fstype", scratch], text=True).split()[-1]
    cores, load = len(os.sched_getaffinity(0)), os.getloadavg()[0]
    return f"{cores} cores of {processor}, Linux {os.uname().release}, {disk}; load {load:.1f} before the run"


def measure(options: argparse.Namespace, scratch: Path, results: Results) -> None:
    tools = options.tools.resolve()
    builds = [("Ours", options.program.resolve(), results.ours)]
    if "released" in options.beside:
        name = f"Release {process.installed_version(tools / 'released')}"
        builds.append((name, tools / "released/bin/souveraine", results.released))
    with model.running() as url, ExitStack() as stack:
        rivals: list[tuple[Side, Rival]] = []
        if "openclaw" in options.beside:
            rivals.append((results.openclaw, OpenClaw(tools, scratch / "openclaw", url)))
        if "zeroclaw" in options.beside:
            rivals.append((results.zeroclaw, ZeroClaw(tools, scratch / "zeroclaw", url)))
        for side, rival in rivals:
            side.name = rival.name
        agents = []
        for name, program, sides in builds:
            for size in options.sizes:
                sides[size] = Side(f"{name} at {size:g}x")
                home, is_released = scratch / f"{name.split()[0].lower()}-{size:g}x", sides is results.released
                rig = stack.enter_context(new_agent(program, home, url, is_released))
                agents.append(schedule.Aged(sides[size], rig, size, is_released))
        schedule.run(agents, rivals, url, options.embedder.resolve(), options.idle)


def check_is_whole(side: Side) -> None:
    rows = figures.TARGETS + figures.GROWTH + figures.OTHERS
    missing = [row.label for row in rows if not side.samples.get(row)]
    missing += [f"{row.label} (fsync)" for row, it in side.syncing.items() if not it.count]
    if missing:
        raise RuntimeError(f"no figure for: {'; '.join(missing)}")


def main() -> None:
    options = arguments()
    # So that the servers are stopped too.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    raise_loopback()
    options.folder.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix="souveraine-bench-", dir=options.scratch.resolve()))
    note(f"The homes and logs are in {scratch}, and stay there if the run fails")
    results = Results(describe_machine(scratch))
    try:
        measure(options, scratch, results)
    finally:
        # A run is long, so one that fails still gives what it has.
        text = table.render(results)
        (options.folder / "table.md").write_text(text)
        (options.folder / "plot.svg").write_text(plot.render(results))
        print(text)
    if TINY:
        check_is_whole(results.ours[1])
    if not options.keep:
        shutil.rmtree(scratch)
    note(f"Wrote table.md and plot.svg into {options.folder}")


if __name__ == "__main__":
    main()
