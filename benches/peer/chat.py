"""The HTTP client that every program gets."""

import itertools
import json
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection, HTTPException

from . import figures, model
from .figures import TURNS, Samples, milliseconds, span
from .words import Words

# Runs a turn with this message.
Say = Callable[[str], None]
# All are free, since the network namespace is ours.
PORTS = itertools.count(20_000)


def free_port() -> int:
    """Gives each port once. Outgoing connections never take one, since they get theirs from a higher range."""
    return next(PORTS)


def is_healthy(port: int, path: str) -> bool:
    with closing(HTTPConnection("127.0.0.1", port, timeout=30)) as connection:
        try:
            connection.request("GET", path)
            return connection.getresponse().status == 200
        except (OSError, HTTPException):
            return False


class Connection:
    def __init__(self, http: HTTPConnection, token: str) -> None:
        self.http = http
        self.headers = {"content-type": "application/json"} | ({"authorization": f"Bearer {token}"} if token else {})

    def request(self, method: str, path: str, body: object = None) -> str:
        self.http.request(method, path, None if body is None else json.dumps(body).encode(), self.headers)
        reply = self.http.getresponse()
        text = reply.read().decode()
        if reply.status != 200:
            raise RuntimeError(f"{method} {path} failed with {reply.status}: {text[:500]}")
        return text

    def turn(self, path: str, body: object) -> None:
        if model.REPLY not in (answer := self.request("POST", path, body)):
            raise RuntimeError(f"a turn at {path} failed: {answer[:500]}")

    def openai(self, agent: str) -> Say:
        """One conversation. OpenClaw finds it by `user`, and we by the history."""
        messages: list[dict[str, str]] = []

        def say(text: str) -> None:
            messages.append({"role": "user", "content": text})
            self.turn("/v1/chat/completions", {"model": agent, "user": "bench", "messages": messages[-3:]})
            messages.append({"role": "assistant", "content": model.REPLY})

        return say

    def letta(self, agent: str) -> Say:
        return lambda text: self.turn(f"/v1/agents/{agent}/messages", {"input": text})


@contextmanager
def connected(port: int, token: str = "") -> Iterator[Connection]:
    with closing(HTTPConnection("127.0.0.1", port, timeout=300)) as http:
        yield Connection(http, token)


def turns(say: Say) -> list[float]:
    """All are run however long they take, since idle memory is measured after them."""
    words = Words("chat")
    return milliseconds([span(lambda: say(words.question())) for _ in range(TURNS)])


def first_request_kb(say: Say, model_url: str) -> float:
    model.await_greeting(model_url)
    say(model.GREETING)
    return model.request_kb(model_url, "greeting")


def with_new_agent(say: Say, model_url: str) -> Samples:
    return {figures.NEW_REQUEST: [first_request_kb(say, model_url)], figures.NEW_TURN: turns(say)}
