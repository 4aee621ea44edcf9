"""What is measured on a Souveraine agent with a past."""

import json
import math
import os
import shutil
import statistics
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from . import chat, figures, fsync, model, process, seed
from .figures import TINY, TURNS, Row, Samples, Syncing, milliseconds, repeat, seconds, span, spans
from .rig import PASSES_SECONDS, Rig

STARTS = 1 if TINY else 7
EXPORTS, PAGES, PAGE_SIZE = (1, 1, 10) if TINY else (3, 9, 50)


def warm(rig: Rig, is_released: bool) -> Samples:
    """Does what a real agent would have done long ago: builds the index, and fits the conversation to the window."""
    with rig.serving():
        # The last release builds its index at the first search.
        index = rig.search() if is_released else span(rig.client.index)
        rig.turns(1)
        time.sleep(PASSES_SECONDS)
    # Or the first fsyncs would wait for the seed to be written back.
    os.sync()
    return {figures.INDEX: seconds([index])}


@contextmanager
def used(rig: Rig) -> Iterator[int]:
    """Gives the id of a service that has run the turns after which idle memory is measured."""
    with rig.serving() as started:
        for _ in range(TURNS):
            rig.turns(1)
        yield started.pid


def starts(rig: Rig) -> Samples:
    ready, first_turns = [], []
    for _ in range(STARTS):
        with rig.serving() as started:
            ready.append(started.start)
            first_turns += rig.turns(1)
    return {figures.START: milliseconds(ready), figures.FIRST_TURN: milliseconds(first_turns)}


def calls(rig: Rig) -> Samples:
    with rig.serving() as started:
        samples = {figures.TURN: milliseconds(rig.turns()), figures.REQUEST: [model.request_kb(rig.model_url, "last")]}
        time.sleep(PASSES_SECONDS)
        samples[figures.SEARCH] = milliseconds(repeat(rig.search))
        samples[figures.WRITE] = milliseconds(rig.writes())
        samples[figures.FRESH_SEARCH] = milliseconds(repeat(rig.search_after_write, TURNS // 2))
        samples[figures.SURFACE] = milliseconds(rig.surface_calls())
        samples[figures.TOKEN] = rig.token_delays()
        with rig.app("chat", "memory_read", "memory_write") as app:
            samples[figures.HTTP_TURN] = chat.turns(app.openai(rig.agent("name")))
        samples[figures.LAST_MEMORY] = [process.mib(started.pid, "VmRSS")]
        time.sleep(PASSES_SECONDS)
    return samples


def letta(rig: Rig) -> Samples:
    """The app has every right, so it is offered every tool and may read every conversation."""
    with rig.serving(), rig.app("all") as app:
        agent = rig.agent("id")

        def page() -> None:
            if len(json.loads(app.request("GET", f"/v1/agents/{agent}/messages?limit={PAGE_SIZE}"))) != PAGE_SIZE:
                raise RuntimeError("a page of messages is not full")

        pages = milliseconds(spans(page, PAGES))
        request = chat.first_request_kb(app.letta(agent), rig.model_url)
        time.sleep(PASSES_SECONDS)
    return {figures.LETTA_PAGE: pages, figures.FIRST_REQUEST: [request]}


def recall_cost(rig: Rig) -> Samples:
    """Turns with and without recall alternate, so that both see the same conversation and the same machine."""
    medians: dict[str, list[float]] = {"true": [], "false": []}
    with rig.serving():
        for _ in range(STARTS):
            for setting, times in medians.items():
                rig.reconfigure(f"automatic = {setting}")
                rig.turns(1)
                times.append(statistics.median(milliseconds(rig.turns(1 if TINY else 8))))
        time.sleep(PASSES_SECONDS)
    rig.configure()
    return {figures.RECALL: [max(0.01, on - off) for on, off in zip(*medians.values(), strict=True)]}


def meaning(rig: Rig, embedder: Path) -> Samples:
    """The real model embeds each query. The passages get random vectors, which take as long to search."""
    with rig.serving():
        rig.reconfigure('model = "random"')
        rig.client.index()
    (rig.data / "models/recall").mkdir(parents=True)
    (rig.data / "models/recall/real.gguf").symlink_to(embedder)
    (vectors,) = (rig.data / "server/vectors").iterdir()
    vectors.write_bytes(vectors.read_bytes().replace(b" random\n", b" local:real\n", 1))
    rig.configure('model = "local:real"')
    with rig.serving():
        rig.search()
        time.sleep(PASSES_SECONDS)
        # The passes may have written notes since the vectors were made.
        rig.client.index()
        times = milliseconds(repeat(rig.search))
        (status,) = rig.client.call(rig.client.agent, "Index1.Status")
        if "problem" in status or status["missing"][1]:
            raise RuntimeError(f"the searches were not by meaning: {status}")
    # What follows is compared with the last release, which has no vectors.
    shutil.rmtree(rig.data / "models/recall")
    vectors.unlink()
    rig.configure()
    return {figures.MEANING: times}


def syncing(rig: Rig) -> dict[Row, Syncing]:
    with rig.serving(**fsync.variables(rig.home)):
        timed = {figures.WRITE: rig.writes(), figures.SURFACE: rig.surface_calls(), figures.TURN: rig.turns()}
    syncs = fsync.logged(rig.home)
    return {row: fsync.share(times, syncs) for row, times in timed.items()}


def export(rig: Rig) -> Samples:
    archive = rig.home / "export.tar.gz"

    def timed() -> figures.Span:
        archive.unlink(missing_ok=True)
        return rig.command("agent", "export", archive)

    with rig.serving():
        return {figures.EXPORT: seconds(repeat(timed, EXPORTS))}


def forget(rig: Rig) -> Samples:
    """It must come last, since it can be done once, and may be left half done."""
    os.sync()
    with rig.serving() as started:
        samples = {figures.FORGET: seconds([rig.command("memory", "forget", "--yes", seed.PHRASE, printing=".md")])}
        if samples[figures.FORGET] != [math.inf]:
            time.sleep(process.SETTLING_SECONDS)
            samples[figures.FORGET_MEMORY] = [process.mib(started.pid, "VmRSS")]
            samples[figures.FORGET_ANONYMOUS] = [process.mib(started.pid, "RssAnon")]
    return samples
