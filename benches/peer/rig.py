"""A home with a private bus, in which one build of the service is started and called."""

import math
import os
import socket
import subprocess
import time
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from . import bus, chat, model, process, seed
from .figures import LIMIT_SECONDS, TINY, TURNS, Span, milliseconds, repeat, span, spans
from .words import Words

# The passes begin a second after the last turn, and would run beside whatever is measured next.
PASSES_SECONDS = 0 if TINY else 3


class Rig:
    def __init__(self, program: Path, home: Path, address: str, model_url: str, is_released: bool = False) -> None:
        self.program, self.home, self.address, self.model_url = program, home, address, model_url
        self.data = home / ".souveraine"
        self.port = chat.free_port()
        self.client = bus.Client(address)
        self.words = Words("calls")
        self.written = 0
        # The unit of the last release sets none.
        self.unit_variables = {} if is_released else process.unit_variables()
        self.variables = {
            "HOME": str(home),
            "XDG_RUNTIME_DIR": str(home),
            "PATH": os.environ["PATH"],
            "DBUS_SESSION_BUS_ADDRESS": address,
            "DBUS_SYSTEM_BUS_ADDRESS": address,
        }

    def configure(self, recall: str = "") -> None:
        self.data.mkdir(mode=0o700, exist_ok=True)
        # The last release does not know the section.
        section = f"[recall]\n{recall}" if recall else ""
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
            {section}""")

    def reconfigure(self, recall: str) -> None:
        self.configure(recall)
        self.client.call(bus.ROOT, "Service1.Reload")

    @contextmanager
    def serving(self, **more: str) -> Iterator[process.Started]:
        # In systemd's place, with the watchdog that the unit sets.
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
            manager.bind("")
            watchdog = {"NOTIFY_SOCKET": "@" + manager.getsockname()[1:].decode(), "WATCHDOG_USEC": "120000000"}
            variables = self.variables | self.unit_variables | watchdog | more
            with process.serving([self.program, "server"], variables, self.is_ready) as started:
                yield started

    def is_ready(self) -> bool:
        return chat.is_healthy(self.port, "/v1/health/") and self.client.finds_agent()

    def agent(self, field: str) -> str:
        return str(self.client.call(self.client.agent, "Agent1.Describe")[0][field][1])

    def app(self, *scopes: str) -> AbstractContextManager[chat.Connection]:
        (token,) = self.client.call(bus.ROOT, "Tokens1.Create", "sas", f"bench-{uuid.uuid4().hex[:8]}", list(scopes))
        return chat.connected(self.port, token)

    def command(self, *words: str | Path, printing: str = "") -> Span:
        """Times a command. One that is given up never ends, and the service should then be restarted."""
        began = time.monotonic()
        try:
            output = subprocess.check_output(
                [self.program, *words], env=self.variables, cwd=self.home, input=b"", timeout=LIMIT_SECONDS
            )
        except subprocess.TimeoutExpired:
            return began, math.inf
        ended = time.monotonic()
        if printing.encode() not in output:
            raise RuntimeError(f"{words} did not print {printing!r}: {output[:500]!r}")
        return began, ended

    def turns(self, count: int = TURNS) -> list[Span]:
        with self.client.listening("Finished") as signals:
            return spans(lambda: self.client.turn(signals, self.words.question()), count)

    def token_delays(self) -> list[float]:
        model.allow_stamps(self.model_url)
        with self.client.listening("Text", "Finished") as signals:
            heard = self.client.turn(signals, model.ASK_FOR_STAMPS)
        delays = milliseconds([(float(sent), arrived) for arrived, delta in heard for sent in delta.split()])
        if len(delays) != model.STAMPS:
            raise RuntimeError(f"{len(delays)} of {model.STAMPS} tokens arrived")
        return delays

    def surface_calls(self) -> list[Span]:
        bus.offer_lamp(self.address)
        return spans(self.client.dim)

    def write(self) -> Span:
        self.written += 1
        path, text = f"reference/new-{self.written}", self.words.memory_file()
        return span(lambda: self.client.write(path, text))

    def writes(self) -> list[Span]:
        return repeat(self.write)

    def search(self) -> Span:
        # A tiny agent may have none of a question's words.
        query = seed.PHRASE if TINY else self.words.question()
        return span(lambda: self.client.search(query))

    def search_after_write(self) -> Span:
        self.write()
        return self.search()


@contextmanager
def new_agent(program: Path, home: Path, model_url: str, is_released: bool) -> Iterator[Rig]:
    """The service has made its first agent, and is stopped."""
    home.mkdir(parents=True)
    with bus.private(home) as address:
        rig = Rig(program, home, address, model_url, is_released)
        rig.configure()
        with rig.serving():
            pass
        yield rig
