"""The peer's side. Its agent is new, which favours it."""

import json
import os
import secrets
from contextlib import AbstractContextManager
from pathlib import Path

from . import chat, figures, model, process
from .figures import TURNS, Side, milliseconds, note

STARTS = 3


def name(tools: Path) -> str:
    package = json.loads((tools / "openclaw/node_modules/openclaw/package.json").read_text())
    return f"OpenClaw {package['version']}"


def config(port: int, token: str, model_url: str) -> dict[str, object]:
    """With all that would look for the network turned off."""
    limits = {"contextWindow": model.WINDOW, "maxTokens": 4096}
    models = [{"id": model.NAME, "name": "Mock", "reasoning": False, "input": ["text"], **limits}]
    provider = {"baseUrl": model_url, "apiKey": "mock", "api": "openai-completions", "models": models}
    return {
        "gateway": {
            "mode": "local",
            "bind": "loopback",
            "port": port,
            "auth": {"mode": "token", "token": token},
            "http": {"endpoints": {"chatCompletions": {"enabled": True}}},
        },
        "update": {"checkOnStart": False, "auto": {"enabled": False}},
        "telemetry": {"enabled": False},
        "discovery": {"mdns": {"mode": "off"}},
        "memory": {"search": {"provider": "none"}},
        "models": {"catalogRefresh": {"enabled": False}, "mode": "replace", "providers": {"mock": provider}},
        "agents": {"defaults": {"model": {"primary": f"mock/{model.NAME}"}}},
    }


def serving(tools: Path, home: Path, port: int) -> AbstractContextManager[process.Started]:
    variables = {
        "HOME": str(home),
        "TMPDIR": str(home),
        "PATH": f"{tools}/node/bin:{os.environ['PATH']}",
        "NODE_COMPILE_CACHE": str(home / "compiled"),
        "DO_NOT_TRACK": "1",
        "OPENCLAW_NO_AUTO_UPDATE": "1",
        "OPENCLAW_DISABLE_BONJOUR": "1",
        "OPENCLAW_NO_RESPAWN": "1",
    }
    command = [f"{tools}/openclaw/node_modules/.bin/openclaw", "gateway", "run"]
    return process.serving(command, variables, lambda: chat.is_healthy(port, "/readyz"))


def measure(tools: Path, home: Path, model_url: str, idle_seconds: float) -> Side:
    port, token = chat.free_port(), secrets.token_hex()
    (home / ".openclaw").mkdir(parents=True)
    (home / ".openclaw/openclaw.json").write_text(json.dumps(config(port, token, model_url)))
    note("OpenClaw: starts")
    starts = []
    for _ in range(STARTS):
        with serving(tools, home, port) as started:
            starts.append(started.start)
    with serving(tools, home, port) as started:
        note(f"  {TURNS} turns, then idling, as process {started.pid}")
        turns = milliseconds(chat.turns(port, token, "openclaw", TURNS))
        request = model.last_request_kib(model_url)
        samples = process.idle(started.pid, idle_seconds)
    # The very first start made its home and filled its compile cache.
    samples[figures.START] = milliseconds([*starts[1:], started.start])
    samples |= {figures.TURN: turns, figures.HTTP_TURN: turns, figures.FIRST_TURN: turns[:1]}
    return Side(samples | {figures.REQUEST: [request]})
