"""The order of a run. Only one program runs while anything is timed, but all idle together."""

from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from . import figures, fresh, ours, process, rival, seed
from .figures import Side, note
from .rig import Rig, new_agent


@dataclass(frozen=True)
class Aged:
    """A build of Souveraine with an agent of one size."""

    side: Side
    rig: Rig
    years: float
    is_released: bool


def prepare(aged: Aged) -> None:
    note(f"{aged.side.name}: seeding and indexing")
    seed.age(aged.rig.data, aged.years)
    aged.side.samples |= ours.warm(aged.rig, aged.is_released)


def idle(programs: list[tuple[Side, Callable[[], AbstractContextManager[int]]]], seconds: float) -> None:
    with ExitStack() as stack:
        pids = []
        for side, used in programs:
            note(f"{side.name}: {figures.TURNS} turns before idling")
            pids.append(stack.enter_context(used()))
        note(f"Idling, as the processes {pids}")
        for (side, _), samples in zip(programs, process.idle(pids, seconds), strict=True):
            side.samples |= samples


def time_fresh(aged: Aged) -> None:
    def agent(name: str) -> AbstractContextManager[Rig]:
        return new_agent(aged.rig.program, aged.rig.home / name, aged.rig.model_url, aged.is_released)

    note(f"{aged.side.name}: new agents")
    if aged.years == 1:
        with agent("new") as rig:
            aged.side.samples |= fresh.turns(rig)
    for measure in (fresh.show, fresh.todos, fresh.frontmatter):
        with agent(measure.__name__) as rig:
            aged.side.samples |= measure(rig, aged.years)


def time_aged(aged: Aged, embedder: Path) -> None:
    side, rig = aged.side, aged.rig
    note(f"{side.name}: starts and calls")
    for measure in (ours.starts, ours.calls, ours.letta):
        side.samples |= measure(rig)
    if not aged.is_released:
        note(f"{side.name}: fsync, recall and meaning")
        side.syncing = ours.syncing(rig)
        side.samples |= ours.recall_cost(rig) | ours.meaning(rig, embedder)
    note(f"{side.name}: export and forget")
    for measure in (ours.export, ours.forget):
        side.samples |= measure(rig)


def run(agents: list[Aged], rivals: list[tuple[Side, rival.Rival]], url: str, embedder: Path, seconds: float) -> None:
    for side, program in rivals:
        note(f"{side.name}: starts and turns")
        side.samples |= rival.measure(program, url)
    for aged in agents:
        prepare(aged)
    # This build comes last, so that it has the shortest rest.
    programs = [(side, partial(rival.used, program)) for side, program in rivals]
    idle([*programs, *((aged.side, partial(ours.used, aged.rig)) for aged in reversed(agents))], seconds)
    for aged in agents:
        time_fresh(aged)
        time_aged(aged, embedder)
