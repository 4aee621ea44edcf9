"""What is measured on a Souveraine agent that is new, or has much of only one thing."""

import itertools
import math
import os
import time

from . import chat, figures, seed
from .figures import LIMIT_SECONDS, TINY, Samples, Span, milliseconds, repeat, span
from .rig import Rig

RUNS = 1 if TINY else 5


def turns(rig: Rig) -> Samples:
    with rig.serving(), rig.app("all") as app:
        return chat.with_new_agent(app.letta(rig.agent("id")), rig.model_url)


def show(rig: Rig, size: float) -> Samples:
    last_words = seed.long_conversation(rig.data, round(figures.SHOWN_MESSAGES * size))
    with rig.serving():
        times = repeat(lambda: rig.command("conversation", "show", printing=last_words), RUNS)
    return {figures.SHOW: milliseconds(times)}


def todos(rig: Rig, size: float) -> Samples:
    seed.finished_todos(rig.data, round(figures.FINISHED_TODOS * size))
    os.sync()
    with rig.serving():
        # This builds the index, which the turns would otherwise run beside.
        rig.client.search("todo")
        rig.turns(1)
        return {figures.TODO_TURN: milliseconds(rig.turns())}


def frontmatter(rig: Rig, size: float) -> Samples:
    """Each write changes every value, so that the old keys and the new ones have to be merged."""
    values = itertools.count()

    def write() -> Span:
        value = next(values)
        keys = "".join(f"key{number}: {value}\n" for number in range(round(figures.KEYS * size)))
        text = f"---\ndescription: Keys\n{keys}---\nText.\n"
        try:
            return span(lambda: rig.client.write("reference/keys", text, timeout=LIMIT_SECONDS))
        except TimeoutError:
            return time.monotonic(), math.inf

    with rig.serving():
        creation = write()
        return {figures.FRONTMATTER: milliseconds([creation] if creation[1] == math.inf else repeat(write, RUNS))}
