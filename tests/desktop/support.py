"""Shared by the desktop tests: a scripted model, and functions that drive the service and the shell."""

import json
import os
import queue
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

PROGRAM = os.environ.get("SOUVERAINE", "/run/rig/souveraine")
HOLD = object()
NO_PASSES = "[consciousness]\nn1_enabled = false\nreflection_enabled = false\narchivist_enabled = false\n"


class Model(ThreadingHTTPServer):
    """Streams each queued reply. A reply is a list of text, (tool, arguments) calls and HOLD, which pauses it."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.replies = queue.Queue()
        self.released = threading.Semaphore(0)
        self.requests = []
        self.fetched = []
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def script(self, *replies):
        for reply in replies:
            self.replies.put(reply)

    def configure(self, home, more=""):
        config = Path(home, ".souveraine/config.toml")
        config.parent.mkdir(parents=True, exist_ok=True)
        # Turn off the passes, which would consume scripted replies, and the HTTP API, which would bind fixed ports.
        rest = "[server]\nenabled = false\n" + ("" if "[consciousness]" in more else NO_PASSES)
        config.write_text(f'[bifrost]\nbase_url = "{self.url}/v1"\nprimary_model = "scripted"\n{more}\n{rest}')

    def handle_error(self, request, client_address):
        """Ignores errors, because some tests kill the service in the middle of a reply."""


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.fetched.append(self.path)
        self.send_error(404)

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.requests.append({"headers": self.headers, **body})
        self.send_response(200)
        self.end_headers()
        for index, part in enumerate(["ok"] if self.server.replies.empty() else self.server.replies.get()):
            if part is HOLD:
                self.server.released.acquire()
            elif isinstance(part, str):
                self.send_event({"delta": {"content": part}})
            else:
                call = {"index": index, "function": {"name": part[0], "arguments": json.dumps(part[1])}}
                self.send_event({"delta": {"tool_calls": [call]}})
        self.send_event({"delta": {}, "finish_reason": "stop"})

    def send_event(self, choice):
        self.wfile.write(f"data: {json.dumps({'choices': [choice]})}\n\n".encode())

    def log_message(self, *_):
        pass


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, check=False, timeout=20, **{"input": "", **options})
    assert done.returncode == 0, f"{command}: {done.stdout}{done.stderr}"
    return done.stdout.strip()


def souveraine(*arguments):
    return json.loads(run(PROGRAM, "--json", *arguments))


def belief(key):
    return souveraine("body")[key]


def believes(key, value):
    """Waits until the key has this value, and returns the belief."""
    return eventually(lambda: (found := belief(key))["value"] == value and found)


def source(name):
    """Returns a source's status. It uses `status`, because querying the body would claim the sensors."""
    return next(it for it in souveraine("status")["neighbours"] if it["name"] == name)


def call(method, **arguments):
    command = [PROGRAM, "--json", "surface", "call", method, json.dumps(arguments)]
    return json.loads(subprocess.run(command, capture_output=True, check=False, timeout=40).stdout)


def eventually(check):
    """Retries until `check` returns a true value. It polls, because the screen has no events to wait for."""
    deadline = time.monotonic() + 40
    while True:
        try:
            result = check()
            assert result, "it never came to hold"
            return result
        except (AssertionError, json.JSONDecodeError):
            if time.monotonic() > deadline:
                raise
            time.sleep(0.05)
