"""What is measured on another program of our kind. Its agent is new, which favours it."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Protocol

from . import chat, figures, process
from .figures import Samples, milliseconds


class Rival(Protocol):
    name: str
    starts: int

    def serving(self) -> AbstractContextManager[process.Started]: ...

    def conversation(self) -> AbstractContextManager[chat.Say]: ...


def measure(rival: Rival, model_url: str) -> Samples:
    starts = []
    for _ in range(rival.starts):
        with rival.serving() as started:
            starts.append(started.start)
    with rival.serving() as started, rival.conversation() as say:
        samples = chat.with_new_agent(say, model_url)
    # The very first start made its home and filled its caches.
    return samples | {figures.START: milliseconds([*starts[1:], started.start])}


@contextmanager
def used(rival: Rival) -> Iterator[int]:
    """Gives the id of a process that has run the turns after which idle memory is measured."""
    with rival.serving() as started:
        with rival.conversation() as say:
            chat.turns(say)
        yield started.pid
