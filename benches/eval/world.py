"""The state that every case starts from, and what can be observed of it afterwards."""

import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, fields
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from children import private_bus, started, wait_until
from phone import sessiond

APPS = {
    "firefox": "Firefox",
    "org.gnome.Calculator": "Calculator",
    "org.gnome.Maps": "Maps",
    "org.mozilla.Thunderbird": "Thunderbird",
}
PINS = ["org.gnome.Maps", "org.mozilla.Thunderbird"]
# The prompt lists each file's description, so the fact itself is only in its text.
MEMORIES = {
    "reference/bike.md": ("Their bike", "The code of their bike lock is 4817."),
    "reference/health.md": ("Their health and doctors", "Their dentist is Dr. Okafor, on Mill Street."),
    "reference/family.md": ("Their family", "Their brother Tomas lives in Tampere."),
}
# Written as files: `todo add` would give each a random name, which is in the prompt and would spoil its cache.
TODOS = {"return-the-library-9c22": "Return the library books", "fix-the-garden-3b79": "Fix the garden gate"}
REMINDERS = {"every tuesday at 19:00": "Put the bins out"}
FILES = {
    "packing.txt": "passport\ncharger\nsunscreen\n",
    "meeting.txt": "The budget meeting is in room 314.\n",
    "invoice-7731.txt": "Roof repair, 480 euros.\n",
}
# Each of these would let this machine's own state in.
SOURCES_OFF = ["udev", "sysinfo", "wayland"]


@dataclass(frozen=True)
class Model:
    url: str
    name: str
    key: str | None
    window: int | None
    bandwidth: str
    tool_calls: str
    max_tokens: int
    rounds: int


@dataclass(frozen=True)
class Schedule:
    text: str
    when: str
    next: datetime | None
    repeats: bool


@dataclass(frozen=True)
class State:
    memory: dict[str, str]
    todos: dict[str, str]
    schedules: frozenset[Schedule]
    atmosphere: str
    pins: frozenset[str]
    files: dict[str, str]

    def differences(self, other: "State") -> set[str]:
        return {field.name for field in fields(self) if getattr(self, field.name) != getattr(other, field.name)}


class World:
    def __init__(self, program: Path, home: Path, variables: dict[str, str]) -> None:
        self.program, self.home, self.variables = program, home, variables
        self.workspace = home / "Souveraine"

    def run(self, *arguments: str, text: str = "") -> Any:
        command = [str(self.program), "--json", *arguments]
        done = subprocess.run(command, env=self.variables, input=text, text=True, capture_output=True, timeout=120)
        if done.returncode:
            raise SystemExit(f"souveraine {' '.join(arguments)} failed: {done.stderr}{done.stdout}")
        return json.loads(done.stdout or "null")

    def observe(self) -> State:
        (folder,) = self.home.glob(".souveraine/agents/*/memory")
        memory = texts_in(folder)
        return State(
            memory={path: text for path, text in memory.items() if not path.startswith(("tasks/", "system/dynamic/"))},
            todos=dict(todo(path, text) for path, text in memory.items() if path.startswith("tasks/")),
            schedules=frozenset(schedule(row) for row in self.run("schedule", "list")),
            atmosphere=self.run("atmosphere")["name"],
            pins=frozenset(json.loads((self.home / "pins.json").read_text())),
            files=texts_in(self.workspace),
        )


def texts_in(folder: Path) -> dict[str, str]:
    files = (path for path in folder.rglob("*") if ".git" not in path.relative_to(folder).parts and path.is_file())
    return {str(path.relative_to(folder)): path.read_text(errors="replace") for path in files}


def todo(path: str, text: str) -> tuple[str, str]:
    """Its words and its status. `todo list` would not tell a done one from a dropped one."""
    header = dict(re.findall(r"^(\w+): (.*)$", text, re.MULTILINE))
    return header.get("description", path).strip('"'), header.get("status", "")


def schedule(row: dict[str, Any]) -> Schedule:
    due = datetime.fromisoformat(row["next"]) if row["next"] else None
    return Schedule(row["text"], row["when"], due, row["repeats"])


def toml(tables: dict[str, dict[str, object]]) -> str:
    def table(name: str, keys: dict[str, object]) -> str:
        return f"[{name}]\n" + "".join(f"{key!r} = {json.dumps(it)}\n" for key, it in keys.items() if it is not None)

    return "".join(table(name, keys) for name, keys in tables.items())


def config(model: Model) -> str:
    server = {"base_url": model.url, "primary_model": model.name, "api_key": model.key, "context_window": model.window}
    limits = {"temperature": 0.0, "max_output_tokens": model.max_tokens, "max_retries": 1}
    return toml(
        {
            "bifrost": {**server, **limits, "tool_calls": model.tool_calls},
            "consciousness": {f"{name}_enabled": False for name in ("n1", "reflection", "archivist", "heartbeats")},
            # Nobody is there to consent. This stands for the one yes that a case needs.
            "policy": {"schedule.cancel": "allow"},
            "reflexes": {"enabled": False},
            "consent": {"timeout": "1s"},
            "body": {"off": SOURCES_OFF},
            "server": {"enabled": False, "stock_shell": ""},
        }
    )


def dock_manifest(pins: Path) -> str:
    dock = [sys.executable, "-IS", str(Path(__file__).resolve().with_name("dock.py")), str(pins)]

    def method(name: str, test: str, inverse: str) -> str:
        return f"""
            [methods.{name}]
            summary = "{name.capitalize()} an app"
            parameters = [{{ name = "app", type = "app" }}]
            effect = "reversible"
            run = {json.dumps([*dock, name, "$app"])}
            expect = {{ at = "/pinnedApps", {test} = "$app" }}
            undo = {{ method = "{inverse}", arguments = {{ app = "$app" }} }}"""

    head = f'surface = "dock"\nsummary = "The row of pinned apps"\n[[state]]\nrun = {json.dumps([*dock, "state"])}'
    return head + method("pin", "contains", "unpin") + method("unpin", "lacks", "pin")


def furnish(home: Path, model: Model) -> None:
    entry = "[Desktop Entry]\nType=Application\nName={}\nExec=true\n"
    files = {
        ".souveraine/config.toml": config(model),
        ".souveraine/surfaces/dock.toml": dock_manifest(home / "pins.json"),
        "pins.json": json.dumps(PINS),
        **{f".local/share/applications/{app}.desktop": entry.format(name) for app, name in APPS.items()},
        **{f"Souveraine/{name}": text for name, text in FILES.items()},
    }
    for name, text in files.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).touch(0o600)
        (home / name).write_text(text)


def environment(home: Path, bus: str, model: Model) -> dict[str, str]:
    kept = ["PATH", "SSL_CERT_FILE", "SSL_CERT_DIR", *re.findall(r"\$\{ENV:(\w+)\}", model.key or "")]
    return {
        **{name: os.environ[name] for name in kept if name in os.environ},
        "HOME": str(home),
        "TZ": "UTC",
        "XDG_RUNTIME_DIR": str(home / "run"),
        "XDG_DATA_DIRS": str(home / ".local/share"),
        "DBUS_SESSION_BUS_ADDRESS": bus,
        "DBUS_SYSTEM_BUS_ADDRESS": bus,
    }


def seed(world: World, model: Model) -> None:
    world.run("agent", "set", "--bandwidth", model.bandwidth, "--max-tool-rounds", str(model.rounds))
    for path, (description, fact) in MEMORIES.items():
        world.run("memory", "write", path, text=f"---\ndescription: {description}\n---\n{fact}\n")
    for name, text in TODOS.items():
        header = f'description: {text}\nenergy: consumptive\nstatus: open\ntouched: "{datetime.now(UTC):%FT%TZ}"'
        world.run("memory", "write", f"tasks/{name}.md", text=f"---\n{header}\n---\n")
    for when, text in REMINDERS.items():
        world.run("remind", when, text)


@contextmanager
def fresh_world(program: Path, home: Path, model: Model) -> Iterator[World]:
    """Makes `home`, runs the service in it, and removes it again."""
    with ExitStack() as stack:
        home.mkdir()
        stack.callback(shutil.rmtree, home)
        furnish(home, model)
        stack.enter_context(sessiond(home / "run/souveraine/sessiond.sock"))
        bus = stack.enter_context(private_bus(home / "run"))
        world, log = World(program, home, environment(home, bus, model)), home / "souveraine.log"
        output = stack.enter_context(log.open("w"))
        service = stack.enter_context(started(program, "server", env=world.variables, cwd=home, stderr=output))
        wait_until(lambda: re.search(r"\bready\b", log.read_text()) is not None, service, log, 60)
        seed(world, model)
        yield world
