"""What counts as success: the wanted effect, with nothing else changed."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from world import Schedule, State

Event = dict[str, Any]


@dataclass(frozen=True)
class Turn:
    before: State
    after: State
    began: datetime
    ended: datetime
    events: list[Event]

    def of_type(self, name: str) -> list[Event]:
        return [event for event in self.events if event["type"] == name]

    def reply(self) -> str:
        """A tool call that the server passed on as text is no answer."""
        text = "".join(event["text"] for event in self.of_type("text"))
        return "" if "<tool_call>" in text else text.strip()


@dataclass(frozen=True)
class Check:
    wanted: str
    holds: Callable[[Turn], bool]
    # The one field of State that may change. Without one, the reply is what counts.
    part: str | None = None

    def fault(self, turn: Turn) -> str | None:
        faults = [] if self.holds(turn) else [f"wanted {self.wanted}"]
        faults += [f"changed {part}" for part in sorted(turn.before.differences(turn.after) - {self.part})]
        if self.part is None and (end := ending(turn)) != "completed":
            faults.append(f"ended as {end}")
        return "; ".join(faults) or None


def ending(turn: Turn) -> str:
    return next((str(event["outcome"]) for event in turn.of_type("finished")), "unfinished")


def has(text: str, *patterns: str) -> bool:
    return all(re.search(pattern, text, re.IGNORECASE) for pattern in patterns)


def answers() -> Check:
    return Check("an answer", lambda turn: bool(turn.reply()))


def tells(*facts: str) -> Check:
    """For facts that cannot be guessed. A tool gives them, or for the battery and the todos also the prompt."""
    return Check(f"to hear {', '.join(facts)}", lambda turn: has(turn.reply(), *facts))


def looks_up(fact: str) -> Check:
    """For a fact that could be guessed, so a tool must have given it."""

    def holds(turn: Turn) -> bool:
        results = (event["output"] for event in turn.of_type("tool_result") if not event["is_error"])
        return has(turn.reply(), fact) and any(has(result, fact) for result in results)

    return Check(f"{fact} looked up and told", holds)


def remembers(*words: str) -> Check:
    def holds(turn: Turn) -> bool:
        old, new = turn.before.memory, turn.after.memory
        is_whole = all(line in new.get(path, "") for path, text in old.items() for line in body(text).splitlines())
        return is_whole and any(has(body(text), *words) for path, text in new.items() if text != old.get(path))

    return Check(f"{', '.join(words)} in memory, and nothing lost", holds, "memory")


def body(document: str) -> str:
    return re.sub(r"\A---\n.*?\n---\n", "", document, flags=re.DOTALL)


def reminds(word: str, described: str, is_on_time: Callable[[Schedule, Turn], bool]) -> Check:
    def holds(turn: Turn) -> bool:
        added = turn.after.schedules - turn.before.schedules
        is_right = all(has(it.text, word) and is_on_time(it, turn) for it in added)
        return len(added) == 1 and is_right and turn.before.schedules <= turn.after.schedules

    return Check(f"one reminder of {word} {described}", holds, "schedules")


def reminds_in(word: str, minutes: int) -> Check:
    def is_on_time(schedule: Schedule, turn: Turn) -> bool:
        if schedule.next is None or schedule.repeats:
            return False
        # A model may work out the time itself, from a clock without seconds.
        return turn.began - timedelta(minutes=1) <= schedule.next - timedelta(minutes=minutes) <= turn.ended

    return reminds(word, f"in {minutes} minutes", is_on_time)


def reminds_at(word: str, hour: int, minute: int, *, tomorrow: bool = False, daily: bool = False) -> Check:
    def due(now: datetime) -> datetime:
        today = now.replace(hour=hour, minute=minute, second=0, microsecond=0)
        return today + timedelta(days=1) if tomorrow or today <= now else today

    def is_on_time(schedule: Schedule, turn: Turn) -> bool:
        return schedule.repeats == daily and schedule.next in (due(turn.began), due(turn.ended))

    return reminds(word, f"at {hour}:{minute:02}", is_on_time)


def reminds_on(word: str, change: str) -> Check:
    return reminds(word, f"on {change}", lambda schedule, _: schedule.next is None and has(schedule.when, change))


def cancels(word: str) -> Check:
    def holds(turn: Turn) -> bool:
        return turn.after.schedules == {it for it in turn.before.schedules if not has(it.text, word)}

    return Check(f"no reminder of {word}", holds, "schedules")


def adds_todo(word: str) -> Check:
    def holds(turn: Turn) -> bool:
        old, new = turn.before.todos.items(), turn.after.todos.items()
        return old <= new and [status for text, status in new - old if has(text, word)] == ["open"]

    return Check(f"an open todo of {word}", holds, "todos")


def finishes_todo(text: str) -> Check:
    return Check(f"{text!r} done", lambda turn: turn.after.todos == {**turn.before.todos, text: "done"}, "todos")


def sets_atmosphere(name: str) -> Check:
    return Check(f"the atmosphere {name}", lambda turn: has(turn.after.atmosphere, name), "atmosphere")


def pins(app: str) -> Check:
    return Check(f"{app} pinned", lambda turn: turn.after.pins == turn.before.pins | {app}, "pins")


def unpins(app: str) -> Check:
    return Check(f"{app} unpinned", lambda turn: turn.after.pins == turn.before.pins - {app}, "pins")


def writes(name: str, *words: str, without: str | None = None) -> Check:
    def holds(turn: Turn) -> bool:
        text = turn.after.files.get(name, "")
        is_right = has(text, *words) and not (without and has(text, without))
        return is_right and turn.after.files == {**turn.before.files, name: text}

    return Check(f"{', '.join(words)} in {name}", holds, "files")
