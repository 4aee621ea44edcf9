"""What happens in an agent's years, turn by turn."""

import hashlib
import json
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from pathlib import Path

from ..figures import TINY
from ..words import Words
from . import lines
from .history import History
from .lines import Fields, backdate, new_id

# In a year. Every second one writes to memory.
TURNS = 20 if TINY else 10_000
FOLDERS = ["journal", "people", "projects", "reference", "notes"]
# Enough to overflow the model's window within a year, so that both sizes send requests of the same length.
CURRENT_SHARE = 0.2
TURNS_IN_OTHERS = 25
# One turn in so many comes from an app, and is a conversation of its own.
APP_EVERY = 20
APP_LABEL = {"app": "app 7bef2227", "summary": None, "is_usual": False, "is_shared": False, "instructions": None}
# The service keeps no more.
EVENT_DAYS = 30
# It is said and noted in these turns, so to forget it rewrites nearly all of the history.
PHRASE, TURNS_WITH_PHRASE = "Wendelin Quarrow", {10, 100, 200}


class Life:
    def __init__(self, data: Path, turns: int, beginning: datetime) -> None:
        (self.agent,) = (data / "agents").iterdir()
        self.data, self.words = data, Words("life")
        self.history = History(self.agent, beginning, turns // 2)
        self.events_since = datetime.now(UTC) - timedelta(days=EVENT_DAYS)
        self.notes: list[str] = []
        self.trail: list[str] = []
        self.events: dict[str, list[str]] = defaultdict(list)
        self.records: dict[str, list[str]] = defaultdict(list)
        self.last_used: dict[str, datetime] = {}
        self.labels: dict[str, Fields] = {}
        self.number, self.now = 0, beginning
        self.turn = self.conversation = self.todo = self.todo_path = self.mention = ""

    def live(self, number: int, now: datetime, is_new_conversation: bool) -> None:
        self.number, self.now, self.turn = number, now, new_id("turn", now)
        self.mention = f" {PHRASE}" if number in TURNS_WITH_PHRASE else ""
        if is_new_conversation:
            self.conversation = new_id("conv", now)
        conversation = self.conversation
        if number % APP_EVERY == 5:
            conversation = new_id("conv", now, 1)
            self.labels[conversation] = APP_LABEL
        self.log("message", agent=self.agent.name, conversation=conversation, turn=self.turn)
        writes = {0: self.add_note, 2: self.add_todo, 4: self.add_note, 6: self.finish_todo, 8: self.append}
        work = writes[number % 10]() if number % 2 == 0 else []
        question, answer = f"{self.words.some(4, 30)}{self.mention}?", f"{self.words.some(15, 90)}."
        self.record(conversation, lines.turn(self.turn, now, question, work, answer))
        self.log("turn", agent=self.agent.name, turn=self.turn, outcome="completed")
        if number % 10 == 1:
            self.remind()
        elif number % 10 in (3, 7):
            inverse = {"kind": "atmosphere", "before": ["default", "#ff8c42"], "left": ["ocean_depths", "#4169e1"]}
            self.act(None, "atmosphere.set", {"name": "ocean"}, inverse | {"was_held": False})

    def add_note(self) -> list[Fields]:
        path = f"{FOLDERS[len(self.notes) % len(FOLDERS)]}/{self.now:%Y-%m-%d}-{len(self.notes)}.md"
        text = self.words.memory_file() + (f"- Ask{self.mention}.\n" if self.mention else "")
        self.notes.append(path)
        arguments = {"command": "write", "path": path, "content": text}
        return self.write("memory.write", arguments, path, text)

    def append(self) -> list[Fields]:
        path, line = self.words.chance.choice(self.notes), f"- {self.words.some(8, 20)}.\n"
        arguments = {"command": "append", "path": path, "content": line}
        return self.write("memory.append", arguments, path, self.history.files[path][0] + line)

    def add_todo(self) -> list[Fields]:
        self.todo = self.words.some(3, 6)
        self.todo_path = f"tasks/{self.todo.lower().replace(' ', '-')[:30].rstrip('-')}-{self.number:04x}.md"
        text = todo_file(self.todo, "open", self.now)
        return self.write("todo.add", {"command": "add", "text": self.todo}, self.todo_path, text)

    def finish_todo(self) -> list[Fields]:
        text = todo_file(self.todo, "done", self.now)
        return self.write("todo.mark", {"command": "done", "text": self.todo}, self.todo_path, text)

    def write(self, method: str, arguments: Fields, path: str, text: str) -> list[Fields]:
        verb = "Write" if method == "memory.write" else "Append to"
        commit = self.history.write(path, text, verb, self.turn, self.now)
        self.log("memory", agent=self.agent.name, commit=commit)
        action = self.act(self.turn, method, arguments, {"kind": "memory", "agent": self.agent.name, "commit": commit})
        return lines.call(method.partition(".")[0], arguments, f"Saved {path}.", action)

    def remind(self) -> None:
        """A reminder's file is deleted when it has fired, so only the trail and the record have it."""
        text = self.words.some(2, 8)
        file = {"path": f"{self.agent}/schedules/reminder-{self.number:04x}.md", "before": None}
        inverse = {"kind": "file", **file, "left": hashlib.sha256(text.encode()).hexdigest(), "effect": "reversible"}
        self.act(None, "schedule.remind", {"when": "in 10 minutes", "text": text}, inverse)
        self.record(self.conversation, lines.fired_reminder(self.now + timedelta(minutes=10), text))
        self.log("schedule", agent=self.agent.name, kind="reminder")

    def act(self, turn: str | None, method: str, arguments: Fields, inverse: Fields) -> str:
        """An action outside a turn is the owner's."""
        name = new_id("action", self.now)
        who = {"caller": self.agent.name, "asker": "Souveraine"} if turn else {"caller": "owner", "asker": "you"}
        self.trail.append(
            lines.action(name, turn, self.now, {**who, "method": method, "arguments": arguments}, inverse)
        )
        self.log("action", action=name)
        return name

    def record(self, conversation: str, text: str) -> None:
        self.records[conversation].append(text)
        self.last_used[conversation] = self.now

    def log(self, event: str, **fields: str) -> None:
        if self.now > self.events_since:
            line = lines.compact({"time": lines.stamp(self.now), "type": event, **fields})
            self.events[f"events-{self.now:%Y-%m-%d}.jsonl"].append(line + "\n")

    def save(self) -> None:
        self.history.finish()
        server = self.data / "server/agents" / self.agent.name
        for folder in (server / "conversations", self.data / "events"):
            folder.mkdir(exist_ok=True)
        for name, turns in self.records.items():
            path = server / f"conversations/{name}.jsonl"
            path.write_text("".join(turns))
            backdate(path, self.last_used[name])
        (server / "current-conversation").write_text(self.conversation)
        (server / "labels.json").write_text(json.dumps(self.labels, indent=2))
        (self.data / "state/trail.jsonl").write_text("".join(self.trail))
        for name, events in self.events.items():
            (self.data / "events" / name).write_text("".join(events))


def todo_file(text: str, status: str, touched: datetime) -> str:
    fields = f"energy: consumptive\nstatus: {status}\ntouched: {touched:%Y-%m-%dT%H:%M:%SZ}"
    return f"---\ndescription: {json.dumps(text)}\n{fields}\n---\n"


def age(data: Path, years: float) -> None:
    """The data folder must have one agent, and the service must be stopped."""
    # Whole tens, so that each todo is finished.
    turns, length = round(TURNS * years / 10) * 10, timedelta(days=365 * years)
    beginning, first_current = datetime.now(UTC) - timedelta(hours=1) - length, round(turns * (1 - CURRENT_SHARE))
    life = Life(data, turns, beginning)
    for number in range(turns):
        is_new = number == first_current or (number < first_current and number % TURNS_IN_OTHERS == 0)
        life.live(number, beginning + length * (number / turns), is_new)
    life.save()
