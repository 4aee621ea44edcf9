"""100 clients stream at once from 10 agents, first alone and then beside a client that never reads.

With --tiny there are only a few, and their speed is not judged.
"""

import http.client
import json
import socket
import statistics
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

from service import running  # type: ignore[import-not-found]

TINY = "--tiny" in sys.argv
AGENTS, CLIENTS, WORDS, ROUNDS = (2, 4, 20, 1) if TINY else (10, 100, 200, 5)
# At full size, far more than the sockets' buffers and the service's queue hold.
UNREAD_WORDS = WORDS * 300
MOST_SLOWDOWN = 1.25
NO_PASSES = "[consciousness]\nn1_enabled = false\nreflection_enabled = false\narchivist_enabled = false"


def ask(connection: http.client.HTTPConnection, token: str, agent: int, words: int) -> None:
    body = {"model": f"agent{agent}", "stream": True, "messages": [{"role": "user", "content": f"WORDS {words}"}]}
    connection.request("POST", "/v1/chat/completions", json.dumps(body), {"authorization": f"Bearer {token}"})


def crowd(address: str, token: str) -> list[float]:
    """Each client's seconds from its request to the end of a whole reply."""
    together = threading.Barrier(CLIENTS)

    def client(number: int) -> float:
        connection = http.client.HTTPConnection(address, timeout=60)
        together.wait()
        began = time.monotonic()
        ask(connection, token, number % AGENTS, WORDS)
        stream = connection.getresponse().read().decode()
        connection.close()
        if stream.count("word ") != WORDS or '"finish_reason":"stop"' not in stream:
            raise RuntimeError(f"a stream was not whole: {stream[-300:]}")
        return time.monotonic() - began

    with ThreadPoolExecutor(CLIENTS) as pool:
        return list(pool.map(client, range(CLIENTS)))


def never_read(address: str, token: str) -> http.client.HTTPConnection:
    connection = http.client.HTTPConnection(address, timeout=60)
    connection.connect()
    connection.sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    ask(connection, token, 0, UNREAD_WORDS)
    return connection


def main() -> None:
    with running(NO_PASSES) as service:
        for number in range(AGENTS):
            service.run("agent", "create", f"agent{number}")
        address, token = urlsplit(service.url()).netloc, service.token("crowd", "chat")
        crowd(address, token)
        times: dict[str, list[float]] = {"alone": [], "beside one that never reads": []}
        # By turns, so that a drift of the machine falls on both alike.
        for _ in range(ROUNDS):
            times["alone"] += crowd(address, token)
            stalled = never_read(address, token)
            # Its long reply is work of its own, which is not what is measured.
            time.sleep(0.5 if TINY else 3)
            times["beside one that never reads"] += crowd(address, token)
            with stalled.getresponse() as unread:
                if unread.status != 200:
                    raise RuntimeError(f"the client that never reads got status {unread.status}, and no stream")
            stalled.close()
    for name, all_times in times.items():
        median, slowest = statistics.median(all_times), max(all_times)
        print(f"{len(all_times)} streams, {name}: median {median:.2f} s, slowest {slowest:.2f} s")
    alone, beside = map(statistics.median, times.values())
    if not TINY and beside > alone * MOST_SLOWDOWN:
        sys.exit("the client that never reads slowed the others")


main()
