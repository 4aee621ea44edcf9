"""Our side, on an agent of one size."""

import os
import socket
import statistics
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from . import bus, chat, figures, fsync, model, process, seed
from .figures import TINY, TURNS, Row, Samples, Side, Span, Syncing, milliseconds, note, span, spans
from .words import Words

STARTS = 1 if TINY else 7
# The passes begin a second after the last turn, and would run beside whatever is measured next.
PASSES_SECONDS = 0 if TINY else 3


class Rig:
    """The service's home, and the calls that are timed."""

    def __init__(self, program: Path, home: Path, address: str, model_url: str) -> None:
        self.program, self.home, self.address, self.model_url = program, home, address, model_url
        self.data = home / ".souveraine"
        self.port = chat.free_port()
        self.client = bus.Client(address)
        self.words = Words("calls")
        self.written = 0

    def configure(self, recall: str = "") -> None:
        self.data.mkdir(mode=0o700, exist_ok=True)
        (self.data / "config.toml").write_text(f"""
            [bifrost]
            base_url = "{self.model_url}"
            primary_model = "{model.NAME}"
            context_window = {model.WINDOW}
            [server]
            bind = "127.0.0.1:{self.port}"
            stock_shell = "127.0.0.1:0"
            [surfaces]
            calls_per_minute = {TURNS * 10}
            [recall]
            {recall}""")

    def reconfigure(self, recall: str) -> None:
        self.configure(recall)
        self.client.call(bus.ROOT, "Service1.Reload")

    @contextmanager
    def serving(self, **more: str) -> Iterator[process.Started]:
        # In systemd's place, with the watchdog that the unit sets.
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
            manager.bind("")
            variables = {
                "HOME": str(self.home),
                "XDG_RUNTIME_DIR": str(self.home),
                "PATH": os.environ["PATH"],
                "DBUS_SESSION_BUS_ADDRESS": self.address,
                "DBUS_SYSTEM_BUS_ADDRESS": self.address,
                "NOTIFY_SOCKET": "@" + manager.getsockname()[1:].decode(),
                "WATCHDOG_USEC": "120000000",
            }
            with process.serving([self.program, "server"], variables | more, self.is_ready) as started:
                yield started

    def is_ready(self) -> bool:
        return chat.is_healthy(self.port, "/v1/health/") and self.client.finds_agent()

    def turns(self, count: int = TURNS) -> list[Span]:
        with self.client.listening("Finished") as signals:
            return spans(lambda: self.client.turn(signals, self.words.question()), count)

    def http_turns(self) -> list[Span]:
        (token,) = self.client.call(bus.ROOT, "Tokens1.Create", "sas", "bench", ["chat", "memory_read", "memory_write"])
        (agent,) = self.client.call(self.client.agent, "Agent1.Describe")
        return chat.turns(self.port, token, agent["name"][1], TURNS)

    def token_delays(self) -> list[float]:
        model.allow_stamps(self.model_url)
        with self.client.listening("Text", "Finished") as signals:
            heard = self.client.turn(signals, model.ASK_FOR_STAMPS)
        delays = milliseconds([(float(sent), arrived) for arrived, delta in heard for sent in delta.split()])
        if len(delays) != model.STAMPS:
            raise RuntimeError(f"{len(delays)} of {model.STAMPS} tokens arrived")
        return delays

    def surface_calls(self, count: int = TURNS) -> list[Span]:
        bus.offer_lamp(self.address)
        return spans(self.client.dim, count)

    def write(self) -> Span:
        self.written += 1
        path, text = f"reference/new-{self.written}", self.words.memory_file()
        return span(lambda: self.client.write(path, text))

    def writes(self) -> list[Span]:
        return [self.write() for _ in range(TURNS)]

    def search(self) -> Span:
        query = self.words.question()
        return span(lambda: self.client.search(query))

    def search_after_write(self) -> Span:
        self.write()
        return self.search()


def age(rig: Rig, years: float) -> None:
    with rig.serving():
        pass
    seed.age(rig.data, years)


def warm(rig: Rig) -> Samples:
    """Does what a real agent would have done long ago: builds the index, and fits the conversation to the window."""
    with rig.serving():
        index = rig.search()
        rig.turns(1)
        time.sleep(PASSES_SECONDS)
    # Or the first fsyncs would wait for the seed to be written back.
    os.sync()
    return {figures.INDEX: milliseconds([index])}


def starts(rig: Rig) -> Samples:
    ready, first_turns = [], []
    for _ in range(STARTS):
        with rig.serving() as started:
            ready.append(started.start)
            first_turns += rig.turns(1)
    return {figures.START: milliseconds(ready), figures.FIRST_TURN: milliseconds(first_turns)}


def calls(rig: Rig) -> Samples:
    """Turns come last, since they bring the passes on."""
    return {
        figures.SEARCH: milliseconds([rig.search() for _ in range(TURNS)]),
        figures.WRITE: milliseconds(rig.writes()),
        figures.FRESH_SEARCH: milliseconds([rig.search_after_write() for _ in range(TURNS // 2)]),
        figures.SURFACE: milliseconds(rig.surface_calls()),
        figures.TOKEN: rig.token_delays(),
        figures.HTTP_TURN: milliseconds(rig.http_turns()),
    }


def session(rig: Rig, idle_seconds: float) -> Samples:
    with rig.serving() as started:
        note(f"  {TURNS} turns, then idling, as process {started.pid}")
        samples = {figures.TURN: milliseconds(rig.turns())}
        samples[figures.REQUEST] = [model.last_request_kib(rig.model_url)]
        samples |= process.idle(started.pid, idle_seconds)
        note("  searches, writes, surface calls, tokens and HTTP turns")
        samples |= calls(rig)
        samples[figures.LAST_MEMORY] = [process.resident_mib(started.pid)]
        time.sleep(PASSES_SECONDS)
    return samples


def recall_cost(rig: Rig) -> Samples:
    """Turns with and without recall alternate, so that both see the same conversation and the same machine."""
    medians: dict[str, list[float]] = {"true": [], "false": []}
    with rig.serving():
        for _ in range(STARTS):
            for setting, times in medians.items():
                rig.reconfigure(f"automatic = {setting}")
                times.append(statistics.median(milliseconds(rig.turns(2 if TINY else 9)[1:])))
        time.sleep(PASSES_SECONDS)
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
        times = milliseconds([rig.search() for _ in range(TURNS)])
        (status,) = rig.client.call(rig.client.agent, "Index1.Status")
        if "problem" in status or status["missing"][1]:
            raise RuntimeError(f"the searches were not by meaning: {status}")
    return {figures.MEANING: times}


def syncing(rig: Rig) -> dict[Row, Syncing]:
    with rig.serving(**fsync.variables(rig.home)):
        timed = {figures.WRITE: rig.writes(), figures.SURFACE: rig.surface_calls(), figures.TURN: rig.turns()}
    syncs = fsync.logged(rig.home)
    return {row: fsync.share(times, syncs) for row, times in timed.items()}


def measure(program: Path, home: Path, model_url: str, embedder: Path, years: float, idle_seconds: float) -> Side:
    home.mkdir()
    with bus.private(home) as address:
        rig = Rig(program, home, address, model_url)
        rig.configure()
        note(f"Souveraine at {years:g}x: seeding")
        age(rig, years)
        note("  indexing")
        samples = warm(rig)
        note("  starts")
        samples |= starts(rig) | session(rig, idle_seconds)
        note("  time in fsync")
        side = Side(samples, syncing(rig))
        note("  recall")
        samples |= recall_cost(rig) | meaning(rig, embedder)
    missing = [row.label for row in figures.TARGETS + figures.OTHERS if not samples.get(row)]
    missing += [f"{row.label} (fsync)" for row, it in side.syncing.items() if not it.count]
    if missing:
        raise RuntimeError(f"no figure for: {'; '.join(missing)}")
    return side
