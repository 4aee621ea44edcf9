"""Much of one thing in an agent that is otherwise new, to show how its cost grows."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

from ..words import Words
from . import lines
from .history import History
from .life import todo_file


def moments(count: int) -> list[datetime]:
    now = datetime.now(UTC)
    return [now - timedelta(hours=hours) for hours in range(count, 0, -1)]


def long_conversation(data: Path, messages: int) -> str:
    """Makes it the current one, and gives the words with which it ends."""
    (agent,) = (data / "server/agents").iterdir()
    words, times, ending = Words("long"), moments(messages // 2), "Goodbye."
    name, turns = lines.new_id("conv", times[0]), []
    for moment in times:
        answer = ending if moment == times[-1] else f"{words.some(15, 90)}."
        turns.append(lines.turn(lines.new_id("turn", moment), moment, f"{words.some(4, 30)}?", [], answer))
    (agent / "conversations").mkdir(exist_ok=True)
    (agent / f"conversations/{name}.jsonl").write_text("".join(turns))
    (agent / "current-conversation").write_text(name)
    return ending


def finished_todos(data: Path, count: int) -> None:
    (agent,) = (data / "agents").iterdir()
    words, times = Words("todos"), moments(count)
    history = History(agent, times[0], count * 2)
    for number, moment in enumerate(times):
        text, turn = f"A todo: {words.some(3, 6)}", lines.new_id("turn", moment)
        for status in ("open", "done"):
            history.write(f"tasks/todo-{number}.md", todo_file(text, status, moment), "Append to", turn, moment)
    history.finish()
