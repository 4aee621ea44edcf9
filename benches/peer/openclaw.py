"""How to run OpenClaw, the peer in Node."""

import json
import os
import secrets
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from . import chat, model, process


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


class OpenClaw:
    starts = 3

    def __init__(self, tools: Path, home: Path, model_url: str) -> None:
        self.tools, self.home, self.port, self.token = tools, home, chat.free_port(), secrets.token_hex()
        self.name = f"OpenClaw {process.installed_version(tools / 'openclaw')}"
        (home / ".openclaw").mkdir(parents=True)
        (home / ".openclaw/openclaw.json").write_text(json.dumps(config(self.port, self.token, model_url)))

    def serving(self) -> AbstractContextManager[process.Started]:
        variables = {
            "HOME": str(self.home),
            "TMPDIR": str(self.home),
            "PATH": f"{self.tools}/node/bin:{os.environ['PATH']}",
            "NODE_COMPILE_CACHE": str(self.home / "compiled"),
            "DO_NOT_TRACK": "1",
            "OPENCLAW_NO_AUTO_UPDATE": "1",
            "OPENCLAW_DISABLE_BONJOUR": "1",
            "OPENCLAW_NO_RESPAWN": "1",
        }
        command = [f"{self.tools}/openclaw/node_modules/.bin/openclaw", "gateway", "run"]
        return process.serving(command, variables, lambda: chat.is_healthy(self.port, "/readyz"))

    @contextmanager
    def conversation(self) -> Iterator[chat.Say]:
        with chat.connected(self.port, self.token) as connection:
            yield connection.openai("openclaw")
