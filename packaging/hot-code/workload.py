"""Ordinary use of the service, against mock models, under the tracer that is in the given folder."""

import json
import os
import re
import shlex
import sys
import time
import urllib.request
from pathlib import Path

import watchers
from peer import figures, model, seed
from peer.words import Words

import service as fixture  # type: ignore[import-not-found]

# The passes begin a second after a turn, and idle threads end after ten.
REST_SECONDS = 0 if figures.TINY else 12
# Enough for each pass to run.
TURNS = 2 if figures.TINY else 60


def trace_the_service(work: Path) -> None:
    """Leaves the commands untraced, since their code does not stay in memory."""
    variables = f"LD_PRELOAD={work}/trace.so TRACE_FUNCTIONS={work}/functions TRACE_HITS={work}/hits"
    script = f'#!/bin/sh\n[ "$1" != server ] || export {variables}\nexec {shlex.quote(fixture.PROGRAM)} "$@"\n'
    fixture.PROGRAM = work / "souveraine"
    fixture.PROGRAM.write_text(script)
    fixture.PROGRAM.chmod(0o755)


def talk_over_http(service: fixture.Service) -> None:
    headers = {"Authorization": f"Bearer {service.token('app', 'chat')}", "Content-Type": "application/json"}
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    url = f"http://{service.url().removeprefix('http://')}/v1"
    opener.open(f"{url}/health/").read()
    for stream in (True, False):
        body = {"model": "souveraine", "stream": stream, "messages": [{"role": "user", "content": "Hello"}]}
        opener.open(urllib.request.Request(f"{url}/chat/completions", json.dumps(body).encode(), headers)).read()


def first_days(service: fixture.Service) -> None:
    watchers.use(service)
    watchers.watch(service, [*watchers.TRIGGERS, f"when process {os.getpid()} ends"])
    service.restart()
    talk_over_http(service)
    service.run("remind", "in 1 second", "Tea")
    service.run("todo", "add", "Glaze the bowls")
    service.run("atmosphere", "set", "ocean")
    (service.home / "in/0/debian.iso").write_text("")


def a_year_later(service: fixture.Service, url: str) -> None:
    service.stop()
    seed.age(service.home / ".souveraine", 1)
    server = f'base_url = "{url}"\ncontext_window = {model.WINDOW}'
    service.config.write_text(re.sub("base_url = .*", server, service.config.read_text()) + "[recall]\n")
    service.restart()
    service.run("index")
    words = Words("workload")
    for _ in range(TURNS):
        service.run("ask", words.question())
    time.sleep(REST_SECONDS)


def main() -> None:
    trace_the_service(Path(sys.argv[1]))
    with model.running() as url, fixture.running() as service:
        service.config.write_text(service.config.read_text().replace('["udev", "sysinfo"]', "[]"))
        service.variables |= {"SOUVERAINE_ASK_CURRENT": "1", "NOTIFY_SOCKET": "@none", "WATCHDOG_USEC": "4000000"}
        first_days(service)
        a_year_later(service, url)


if __name__ == "__main__":
    main()
