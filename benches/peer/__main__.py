"""Measures Souveraine beside OpenClaw against one instant model, and writes table.md and plot.svg."""

import argparse
import fcntl
import os
import shutil
import signal
import socket
import struct
import subprocess
import tempfile
from pathlib import Path

from . import model, openclaw, ours, plot, table
from .figures import TINY, Results, note

SIOCSIFFLAGS, IFF_UP = 0x8914, 1


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="run", description=__doc__, allow_abbrev=False)
    parser.add_argument("tools", type=Path, help="the folder that get-openclaw filled")
    parser.add_argument("program", type=Path, help="the release build")
    parser.add_argument("folder", type=Path, help="where the table and the plot go")
    parser.add_argument("embedder", type=Path, help="the default embedding model, as a GGUF file")
    parser.add_argument("--only-ours", action="store_true", help="leave OpenClaw out")
    parser.add_argument("--tiny", action="store_true", help="only show that it works: tiny sizes, and no OpenClaw")
    parser.add_argument("--sizes", type=float, nargs="+", default=[1, 10], metavar="YEARS", help="default: 1 10")
    parser.add_argument("--idle", type=float, default=60, metavar="SECONDS", help="how long wake-ups are counted")
    parser.add_argument("--scratch", type=Path, default="/var/tmp", help="for the homes; on tmpfs, fsync is free")
    parser.add_argument("--keep", action="store_true", help="keep the homes and their logs")
    if TINY:
        parser.set_defaults(only_ours=True, idle=0.2)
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


def measure(options: argparse.Namespace, scratch: Path) -> Results:
    results = Results(describe_machine(scratch))
    with model.running() as url:
        for size in options.sizes:
            results.ours[size] = ours.measure(
                options.program.resolve(), scratch / f"{size:g}x", url, options.embedder.resolve(), size, options.idle
            )
        if not options.only_ours:
            results.peer_name = openclaw.name(options.tools)
            results.peer = openclaw.measure(options.tools.resolve(), scratch / "openclaw", url, options.idle)
    return results


def main() -> None:
    options = arguments()
    # So that the servers are stopped too.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    raise_loopback()
    options.folder.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix="souveraine-bench-", dir=options.scratch.resolve()))
    note(f"The homes and logs are in {scratch}, and stay there if the run fails")
    results = measure(options, scratch)
    text = table.render(results)
    (options.folder / "table.md").write_text(text)
    (options.folder / "plot.svg").write_text(plot.render(results))
    print(text)
    if not options.keep:
        shutil.rmtree(scratch)
    note(f"Wrote table.md and plot.svg into {options.folder}")


if __name__ == "__main__":
    main()
