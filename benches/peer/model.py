"""A model that answers at once. It has a process of its own, so that it never waits for the client's interpreter."""

import json
import multiprocessing
import random
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

NAME, WINDOW = "mock-model", 128_000
REPLY = "Hello from the mock model."
# Asks for a reply whose every token is the time at which it was sent.
ASK_FOR_STAMPS = "Tell me the time, again and again."
# The message with which the size of a first request is measured.
GREETING = "Good morning!"
STAMPS, STAMP_GAP = 200, 0.005
BYTES_PER_TOKEN = 4
# Its vectors are random, and as long as those of the default embedding model.
DIMENSIONS, NUMBERS = 384, [str(number) for number in range(-9, 10)]


def event(delta: dict[str, str], finish: str | None = None, **more: object) -> str:
    choice = {"index": 0, "delta": delta, "finish_reason": finish}
    chunk = {"id": "mock", "object": "chat.completion.chunk", "model": NAME, "choices": [choice], **more}
    return f"data: {json.dumps(chunk)}\n\n"


def ending(request_bytes: int, tokens: int) -> str:
    read = request_bytes // BYTES_PER_TOKEN
    usage = {"prompt_tokens": read, "completion_tokens": tokens, "total_tokens": read + tokens}
    return event({}, "stop", usage=usage) + "data: [DONE]\n\n"


class Model(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    words = [event({"role": "assistant", "content": word}) for word in REPLY.replace(" ", " |").split("|")]
    request_bytes = {"last": 0, "greeting": 0}
    stamps_are_due = False

    def do_GET(self) -> None:
        if self.path.endswith("/stamps"):
            Model.stamps_are_due = True
        elif self.path.endswith("/greeting"):
            Model.request_bytes["greeting"] = 0
        self.begin("application/json")
        self.end(json.dumps({"data": [{"id": NAME}], "request_bytes": Model.request_bytes}))

    def do_POST(self) -> None:
        # It is not parsed, since that time would count against whoever sent it.
        request = self.rfile.read(int(self.headers["content-length"]))
        if self.path.endswith("/embeddings"):
            return self.send_vectors(len(json.loads(request)["input"]))
        Model.request_bytes["last"] = len(request)
        if not Model.request_bytes["greeting"] and GREETING.encode() in request:
            Model.request_bytes["greeting"] = len(request)
        # From the end, where it usually is.
        if request.rfind(b'"stream":true') < 0:
            return self.send_whole_reply()
        self.begin("text/event-stream")
        if Model.stamps_are_due and ASK_FOR_STAMPS.encode() in request:
            Model.stamps_are_due = False
            self.send_stamps()
            self.end(ending(len(request), STAMPS))
        else:
            self.end("".join(self.words) + ending(len(request), len(self.words)))

    def send_whole_reply(self) -> None:
        choice = {"index": 0, "message": {"role": "assistant", "content": REPLY}, "finish_reason": "stop"}
        self.begin("application/json")
        self.end(json.dumps({"id": "mock", "object": "chat.completion", "model": NAME, "choices": [choice]}))

    def send_vectors(self, count: int) -> None:
        items = (f'{{"embedding": [{",".join(random.choices(NUMBERS, k=DIMENSIONS))}]}}' for _ in range(count))
        self.begin("application/json")
        self.end(f'{{"data": [{",".join(items)}]}}')

    def send_stamps(self) -> None:
        for _ in range(STAMPS):
            time.sleep(STAMP_GAP)
            self.send(event({"content": f"{time.monotonic():.6f} "}))

    def begin(self, kind: str) -> None:
        self.send_response(200)
        self.send_header("content-type", kind)
        self.send_header("transfer-encoding", "chunked")
        self.end_headers()

    def send(self, text: str, after: str = "") -> None:
        self.wfile.write(f"{len(text):x}\r\n{text}\r\n{after}".encode())

    def end(self, text: str) -> None:
        self.send(text, after="0\r\n\r\n")

    def log_message(self, format: str, *args: object) -> None:
        pass


class Server(ThreadingHTTPServer):
    def handle_error(self, request: object, client_address: object) -> None:
        """A service that is stopped hangs up in mid-request. Any other fault fails the turn that met it."""


@contextmanager
def running() -> Iterator[str]:
    """Gives the base URL."""
    with Server(("127.0.0.1", 0), Model) as server:
        process = multiprocessing.get_context("fork").Process(target=server.serve_forever, daemon=True)
        process.start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1"
        finally:
            process.kill()


def get(url: str) -> bytes:
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=10) as reply:
        return bytes(reply.read())


def request_kb(url: str, which: str) -> float:
    """`which` is "last", or "greeting" for the first that had the greeting since `await_greeting`."""
    if not (size := json.loads(get(f"{url}/models"))["request_bytes"][which]):
        raise RuntimeError(f"the model has had no such request: {which}")
    return float(size) / 1000


def await_greeting(url: str) -> None:
    get(f"{url}/greeting")


def allow_stamps(url: str) -> None:
    """For one reply, since the words that ask for them stay in the requests that follow."""
    get(f"{url}/stamps")
