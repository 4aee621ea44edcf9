"""How to run ZeroClaw, the peer in Rust."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from . import chat, model, process


class ZeroClaw:
    starts = 7

    def __init__(self, tools: Path, home: Path, model_url: str) -> None:
        self.program, self.home, self.port = tools / "zeroclaw/bin/zeroclaw", home, chat.free_port()
        self.name = f"ZeroClaw {process.installed_version(tools / 'zeroclaw')}"
        (home / ".zeroclaw").mkdir(mode=0o700, parents=True)
        (home / ".zeroclaw/config.toml").write_text(f"""
            schema_version = 3
            [providers.models.custom.mock]
            uri = "{model_url}"
            model = "{model.NAME}"
            api_key = "mock"
            [risk_profiles.usual]
            [agents.main]
            model_provider = "custom.mock"
            risk_profile = "usual"
            [gateway]
            port = {self.port}
            require_pairing = false
            webhook_rate_limit_per_minute = 6000
            """)

    def serving(self) -> AbstractContextManager[process.Started]:
        variables = {"HOME": str(self.home), "XDG_RUNTIME_DIR": str(self.home), "PATH": os.environ["PATH"]}
        return process.serving([self.program, "daemon"], variables, lambda: chat.is_healthy(self.port, "/health"))

    @contextmanager
    def conversation(self) -> Iterator[chat.Say]:
        with chat.connected(self.port) as connection:
            yield lambda text: connection.turn("/webhook?agent=main", {"message": text})
