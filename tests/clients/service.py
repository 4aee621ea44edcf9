"""Runs the service in an empty home, with a private bus and a mock model that answers at once."""

import json
import os
import re
import subprocess
import tempfile
import threading
from collections import deque
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import takewhile
from pathlib import Path

PROGRAM = os.environ["SOUVERAINE"]
REPLY = "Hello from the mock model."
NO_PASSES = "[consciousness]\nn1_enabled = false\nreflection_enabled = false\narchivist_enabled = false"


class Model(BaseHTTPRequestHandler):
    """Streams REPLY word by word.

    Each line `CALL tool {json}` in a message makes it call that tool, and it then repeats the results.
    `WORDS n` makes it send n words.
    """

    wbufsize = -1

    def do_GET(self):
        self.answer(json.dumps({"data": [{"id": "mock"}]}))

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.requests.append(request | {"authorization": self.headers["authorization"]})
        last = request["messages"][-1]
        if results := list(takewhile(lambda it: it["role"] == "tool", reversed(request["messages"]))):
            deltas = [{"content": "\n".join(result["content"] for result in reversed(results))}]
        elif calls := re.findall(r"^CALL (\w+) (\{.*\})", last["content"], re.MULTILINE):
            deltas = [
                {"tool_calls": [{"index": index, "function": {"name": name, "arguments": arguments}}]}
                for index, (name, arguments) in enumerate(calls)
            ]
        elif count := re.search(r"WORDS (\d+)", last["content"]):
            deltas = [{"content": "word "}] * int(count[1])
        else:
            deltas = [{"content": word} for word in re.findall(r"\S+ ?", REPLY)]
        usage = {"prompt_tokens": 2000, "completion_tokens": len(deltas)}
        end = {"choices": [{"delta": {}, "finish_reason": "stop"}], "usage": usage}
        events = [*({"choices": [{"delta": delta}]} for delta in deltas), end]
        self.answer("".join(f"data: {json.dumps(event)}\n\n" for event in events) + "data: [DONE]\n\n")

    def answer(self, body):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


class ModelServer(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Model)
        # The latest requests' bodies, each with its Authorization header.
        self.requests = deque(maxlen=32)


class Service:
    def __init__(self, variables, requests):
        self.variables, self.requests = variables, requests
        self.home = Path(variables["HOME"])
        self.config = self.home / ".souveraine/config.toml"
        self.process = None

    def restart(self):
        self.stop()
        self.process = subprocess.Popen([PROGRAM, "server"], env=self.variables, stderr=subprocess.PIPE, text=True)
        assert any("ready" in line for line in iter(self.process.stderr.readline, "")), "the service did not start"
        # The thread reads a copy of the pipe, since the original is closed at the end while it still reads.
        threading.Thread(target=drain, args=[os.dup(self.process.stderr.fileno())], daemon=True).start()

    def stop(self):
        if self.process:
            with self.process:
                self.process.terminate()

    def attempt(self, *arguments, stdin=""):
        """Runs a command that may fail, and returns the finished process."""
        options = {"env": self.variables, "input": stdin, "capture_output": True, "text": True, "timeout": 60}
        return subprocess.run([PROGRAM, *arguments], **options)

    def run(self, *arguments, timeout=60):
        output = subprocess.check_output(
            [PROGRAM, "--json", *arguments], env=self.variables, input=b"", timeout=timeout
        )
        return json.loads(output.splitlines()[-1])

    def url(self, listener="http"):
        return next(it["detail"] for it in self.run("status")["neighbours"] if it["name"] == listener)

    def token(self, name, scope):
        return self.run("token", "create", name, "--scope", scope)["token"]


def drain(descriptor):
    with open(descriptor, "rb") as pipe:
        pipe.read()


@contextmanager
def running(more_config=""):
    with ExitStack() as stack:

        def start(*command, **options):
            process = stack.enter_context(subprocess.Popen(command, text=True, **options))
            stack.callback(process.terminate)
            return process

        home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        model = stack.enter_context(ModelServer())
        threading.Thread(target=model.serve_forever, daemon=True).start()
        (home / ".souveraine").mkdir()
        (home / ".souveraine/config.toml").write_text(f"""
            [bifrost]
            base_url = "http://127.0.0.1:{model.server_port}/v1"
            primary_model = "mock"
            [server]
            bind = "127.0.0.1:0"
            stock_shell = "127.0.0.1:0"
            [body]
            off = ["udev", "sysinfo"]
            {more_config}""")
        allowed = "".join(f'<allow {what}="*"/>' for what in ("send_destination", "receive_sender", "own"))
        rules = f'<policy context="default">{allowed}</policy>'
        (home / "bus.conf").write_text(f"<busconfig><listen>unix:path={home}/bus</listen>{rules}</busconfig>")
        bus = start(
            "dbus-daemon", "--nofork", "--print-address", f"--config-file={home}/bus.conf", stdout=subprocess.PIPE
        )
        address = bus.stdout.readline().strip()
        variables = {
            "HOME": str(home),
            "XDG_RUNTIME_DIR": str(home),
            "PATH": os.environ["PATH"],
            "DBUS_SESSION_BUS_ADDRESS": address,
            "DBUS_SYSTEM_BUS_ADDRESS": address,
        }
        service = Service(variables, model.requests)
        stack.callback(service.stop)
        service.restart()
        yield service
