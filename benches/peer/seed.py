"""Gives a new agent a past, by writing its files directly."""

import json
import os
import subprocess
import uuid
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path

from . import model
from .figures import TINY
from .words import Words

# In a year.
FILES, MESSAGES, ACTIONS = (5, 20, 2) if TINY else (2_000, 20_000, 2_000)
FOLDERS = ["journal", "people", "projects", "reference", "notes"]
# Enough to overflow the model's window within a year, so that both sizes send requests of the same length.
CURRENT_SHARE = 0.2
TURNS_IN_OTHERS = 25


def moments(count: int, years: float) -> list[datetime]:
    end, length = datetime.now(UTC) - timedelta(hours=1), timedelta(days=365 * years)
    return [end - length * (1 - number / count) for number in range(count)]


def new_id(kind: str, moment: datetime, words: Words) -> str:
    """A version 7 UUID, as the service makes them: they sort by time."""
    bits = int(moment.timestamp() * 1000) << 80 | 7 << 76 | words.chance.getrandbits(12) << 64
    return f"{kind}-{uuid.UUID(int=bits | 2 << 62 | words.chance.getrandbits(62))}"


def line(moment: datetime, words: Words, fields: dict[str, object]) -> str:
    time = moment.isoformat().replace("+00:00", "Z")
    return json.dumps({"id": new_id("message", moment, words), "time": time, **fields}, separators=(",", ":")) + "\n"


def backdate(path: Path, moment: datetime) -> None:
    os.utime(path, (moment.timestamp(), moment.timestamp()))


def memory(folder: Path, years: float) -> None:
    words = Words("memory")
    for number, moment in enumerate(moments(round(FILES * years), years)):
        path = folder / FOLDERS[number % len(FOLDERS)] / f"{moment:%Y-%m-%d}-{number}.md"
        path.parent.mkdir(exist_ok=True)
        path.write_text(words.memory_file())
        backdate(path, moment)
    git = ["git", "-c", "user.name=Owner", "-c", "user.email=owner@souveraine.local", "-c", "gc.auto=0"]
    variables = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    # Packed, as the service leaves it after ten quiet minutes.
    for command in (["add", "."], ["commit", "--quiet", "--message", "Remember"], ["repack", "-adq", "--window=0"]):
        subprocess.run([*git, *command], cwd=folder, env=variables, check=True)


def turn(moment: datetime, words: Words) -> Iterator[str]:
    entries: list[dict[str, object]] = [
        {"type": "context", "source": "now", "text": f"{moment:%A %Y-%m-%d %H:%M} UTC"},
        {"type": "user", "text": words.some(4, 30) + "?"},
        {"type": "step", "model": model.NAME},
        {"type": "assistant", "text": words.some(15, 90) + "."},
        {"type": "finished", "outcome": "completed", "detail": ""},
    ]
    name = new_id("turn", moment, words)
    return (line(moment, words, {"turn": name, **entry}) for entry in entries)


def conversation(folder: Path, turns: list[datetime], words: Words) -> str:
    name = new_id("conv", turns[0], words)
    path = folder / f"{name}.jsonl"
    path.write_text("".join(entry for moment in turns for entry in turn(moment, words)))
    backdate(path, turns[-1])
    return name


def conversations(agent: Path, years: float) -> None:
    words, folder = Words("talk"), agent / "conversations"
    folder.mkdir(exist_ok=True)
    turns = moments(round(MESSAGES * years / 2), years)
    split = round(len(turns) * (1 - CURRENT_SHARE))
    earlier, current = turns[:split], turns[split:]
    for first in range(0, split, TURNS_IN_OTHERS):
        conversation(folder, earlier[first : first + TURNS_IN_OTHERS], words)
    (agent / "current-conversation").write_text(conversation(folder, current, words))


def trail(path: Path, years: float) -> None:
    """Repeats the one action that is there."""
    words = Words("trail")
    steps = [json.loads(it) for it in path.read_text().splitlines()]
    steps = [{key: value for key, value in step.items() if key not in ("id", "time")} for step in steps]
    with path.open("w") as file:
        for moment in moments(round(ACTIONS * years), years):
            action = new_id("action", moment, words)
            file.writelines(line(moment, words, step | {"action": action}) for step in steps)
