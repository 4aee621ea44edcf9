"""The lines of the record, the trail and the event log."""

import json
import os
import random
from collections.abc import Iterable, Mapping
from datetime import datetime
from pathlib import Path

from .. import model

Fields = Mapping[str, object]
compact = json.JSONEncoder(separators=(",", ":")).encode
chance = random.Random("ids")


def backdate(path: Path, moment: datetime) -> None:
    os.utime(path, (moment.timestamp(), moment.timestamp()))


def stamp(moment: datetime) -> str:
    return moment.isoformat().replace("+00:00", "Z")


def new_id(kind: str, moment: datetime, order: int = 0) -> str:
    """A version 7 UUID, as the service makes them: they sort by time, and then by `order`."""
    time, rest = f"{int(moment.timestamp() * 1000):012x}", f"{2 << 62 | chance.getrandbits(62):x}"
    return f"{kind}-{time[:8]}-{time[8:]}-7{order:03x}-{rest[:4]}-{rest[4:]}"


def lines(kind: str, moment: datetime, shared: Fields, entries: Iterable[Fields]) -> str:
    shared = {"time": stamp(moment), **shared}
    return "".join(compact({"id": new_id(kind, moment, at), **shared, **it}) + "\n" for at, it in enumerate(entries))


STEP: Fields = {
    "type": "step",
    "model": model.NAME,
    "request_bytes": 12_000,
    "tokens": 3_000,
    "usage": {"prompt_tokens": 3_000, "completion_tokens": 60},
}
FINISHED: Fields = {"type": "finished", "outcome": "completed", "detail": ""}


def turn(name: str, moment: datetime, question: str, work: list[Fields], answer: str) -> str:
    now = {"type": "context", "source": "now", "text": f"{moment:%A %Y-%m-%d %H:%M} UTC"}
    entries = [now, {"type": "user", "text": question}, *work, STEP, {"type": "assistant", "text": answer}, FINISHED]
    return lines("message", moment, {"turn": name}, entries)


def call(tool: str, arguments: Fields, output: str, action: str) -> list[Fields]:
    shared = {"call_id": action[-9:], "name": tool}
    result = {"output": output, "is_error": False, "acted": True, "action": action}
    asked = {"type": "tool_call", **shared, "arguments": json.dumps(arguments)}
    return [STEP, asked, {"type": "tool_result", **shared, **result}]


def fired_reminder(moment: datetime, text: str) -> str:
    told = f"At {moment:%H:%M} the person was sent their own reminder: {text}"
    entries = [{"type": "context", "source": "reminder", "text": told}, {"type": "notice", "text": f"Reminder: {text}"}]
    return lines("message", moment, {"turn": new_id("turn", moment)}, [*entries, FINISHED])


def action(name: str, turn: str | None, moment: datetime, request: Fields, inverse: Fields) -> str:
    steps: list[Fields] = [
        {"type": "request", **request},
        {"type": "decision", "allowed": True, "asked": False, "effect": "reversible", "code": None, "reason": None},
        {"type": "attempt"},
        {"type": "result", "status": "done", "inverse": inverse},
    ]
    return lines("trail", moment, {"turn": turn, "action": name}, steps)
