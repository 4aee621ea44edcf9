#!/usr/bin/env python3
"""Stands in for the linker, and puts the functions that the service runs every day next to each other.

The kernel maps a program's file in large pieces, so code that is spread over all of it keeps all of it in memory.
This links the program, traces it through `workload.py`, and links it again in the better order. No list of
functions is kept, since their symbols change with the compiler and the dependencies.

With `--tiny PROGRAM`, it only shows that a program can be traced.
"""

import os
import platform
import subprocess
import sys
import tempfile
from array import array
from pathlib import Path

HERE = Path(__file__).resolve().parent
# Packed relocations take 20 kB, and not 1.4 MB that the loader reads at each start.
GLIBC_WITH_PACKED_RELOCATIONS = [2, 36]


def functions(program: Path) -> dict[int, list[str]]:
    """Returns the symbols at each function's offset."""
    found: dict[int, list[str]] = {}
    for line in subprocess.check_output(["readelf", "--symbols", "--wide", program], text=True).splitlines():
        match line.split():
            case [_, offset, _, "FUNC", _, _, section, name] if section != "UND":
                found.setdefault(int(offset, 16), []).append(name)
    return found


def trace(program: Path, work: Path, *options: str) -> list[str]:
    """Returns the symbols of the functions that the workload runs."""
    symbols = functions(program)
    (work / "functions").write_bytes(array("Q", symbols).tobytes())
    subprocess.run(["cc", "-O2", "-shared", "-fPIC", "-o", work / "trace.so", HERE / "trace.c"], check=True)
    root = HERE.parent.parent
    variables = {"SOUVERAINE": str(program), "PYTHONPATH": f"{root}/benches:{root}/tests/clients"}
    workload: list[str | Path] = [sys.executable, "-B", HERE / "workload.py", work, *options]
    subprocess.run(workload, env=os.environ | variables, check=True, capture_output=True, timeout=300)
    return [name for offset in sorted(set(array("Q", (work / "hits").read_bytes()))) for name in symbols[offset]]


def linker_script(symbols: list[str]) -> str:
    sections = "\n".join(f'".text.{name}" ".text.unlikely.{name}"' for name in symbols)
    return f"SECTIONS {{ .text.hot : {{ *crt*.o(.text) *({sections}) }} }} INSERT BEFORE .text;\n"


def check(program: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        symbols = trace(program, Path(folder), "--tiny")
    if "main" not in symbols or len(symbols) > len(functions(program)) / 2:
        sys.exit(f"the trace is wrong: it has {len(symbols)} functions")
    print(f"The workload runs {len(symbols)} functions.")


def link_twice(arguments: list[str]) -> None:
    link = ["cc", *arguments]
    library, version = platform.libc_ver()
    if library == "glibc" and list(map(int, version.split("."))) >= GLIBC_WITH_PACKED_RELOCATIONS:
        link.append("-Wl,-z,pack-relative-relocs")
    subprocess.run(link, check=True)
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, "order.ld")
        try:
            script.write_text(linker_script(trace(Path(link[link.index("-o") + 1]).resolve(), Path(folder))))
        except subprocess.SubprocessError as error:
            cause = (getattr(error, "stderr", None) or b"").decode(errors="replace")[-2000:]
            print(f"The program works, but uses more memory than it could: {error}\n{cause}", file=sys.stderr)
            return
        subprocess.run([*link, f"-Wl,-T,{script}"], check=True)


if __name__ == "__main__":
    if sys.argv[1] == "--tiny":
        check(Path(sys.argv[2]).resolve())
    else:
        link_twice(sys.argv[1:])
