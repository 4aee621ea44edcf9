"""Runs the service in an empty home, with a private bus and a mock model that answers at once."""

import json
import os
import re
import subprocess
import tempfile
import threading
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

PROGRAM = os.environ["SOUVERAINE"]
REPLY = "Hello from the mock model."


class Model(BaseHTTPRequestHandler):
    """Streams REPLY word by word.

    The message `CALL tool {json}` makes it call that tool and repeat the result. `WORDS n` makes it send n words.
    """

    wbufsize = -1

    def do_GET(self):
        self.answer(json.dumps({"data": [{"id": "mock"}]}))

    def do_POST(self):
        last = json.loads(self.rfile.read(int(self.headers["content-length"])))["messages"][-1]
        if last["role"] == "tool":
            deltas = [{"content": last["content"]}]
        elif call := re.search(r"CALL (\w+) (\{.*\})", last["content"]):
            deltas = [{"tool_calls": [{"index": 0, "function": {"name": call[1], "arguments": call[2]}}]}]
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


class Service:
    def __init__(self, variables):
        self.variables = variables

    def run(self, *arguments):
        command = [PROGRAM, "--json", *arguments]
        return json.loads(subprocess.check_output(command, env=self.variables, input=b"", timeout=60).splitlines()[-1])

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
        model = stack.enter_context(ModelServer(("127.0.0.1", 0), Model))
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
        server = start(PROGRAM, "server", env=variables, stderr=subprocess.PIPE)
        assert any("ready" in line for line in iter(server.stderr.readline, "")), "the service did not start"
        # The thread reads a copy of the pipe, since the original is closed at the end while it still reads.
        threading.Thread(target=drain, args=[os.dup(server.stderr.fileno())], daemon=True).start()
        yield Service(variables)
