"""The HTTP client that both sides get."""

import json
import socket
from contextlib import closing
from http.client import HTTPConnection, HTTPException

from .figures import Span, spans
from .model import REPLY
from .words import Words


def free_port() -> int:
    """Nothing else can take it meanwhile, since the network namespace is ours."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def is_healthy(port: int, path: str) -> bool:
    with closing(HTTPConnection("127.0.0.1", port, timeout=30)) as connection:
        try:
            connection.request("GET", path)
            return connection.getresponse().status == 200
        except (OSError, HTTPException):
            return False


def turns(port: int, token: str, agent: str, count: int) -> list[Span]:
    """One conversation on one connection. OpenClaw finds it by `user`, and we by the history."""
    words = Words("chat")
    headers = {"authorization": f"Bearer {token}", "content-type": "application/json"}
    messages: list[dict[str, str]] = []

    def turn() -> None:
        messages.append({"role": "user", "content": words.question()})
        body = {"model": agent, "user": "bench", "messages": messages[-3:]}
        connection.request("POST", "/v1/chat/completions", json.dumps(body).encode(), headers)
        answer = connection.getresponse().read().decode()
        if REPLY not in answer:
            raise RuntimeError(f"a turn of {agent} failed: {answer[:500]}")
        messages.append({"role": "assistant", "content": REPLY})

    with closing(HTTPConnection("127.0.0.1", port, timeout=120)) as connection:
        return spans(turn, count)
