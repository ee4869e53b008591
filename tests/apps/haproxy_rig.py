"""A real HAProxy before back ends that only sleep, under a light load. Everything is on this machine."""

import asyncio
import functools
import heapq
import itertools
import json
import os
import random
import shutil
import socket
import subprocess
import tempfile
import threading
import time
from dataclasses import dataclass
from pathlib import Path

HAPROXY = shutil.which("haproxy", path=os.environ["PATH"] + ":/usr/sbin")
LONGEST_LOAD_S = 1800
MOST_IN_FLIGHT = 400

CONFIG = """
global
  nbthread 1
  maxconn 450
  log stdout format raw local0
  stats socket {folder}/admin.sock level admin
  stats socket fd@{reader} level user
defaults
  mode http
  log global
  option httplog
  timeout connect 5s
  timeout client 30s
  timeout server 30s
frontend app
  bind {folder}/front.sock
  default_backend app
backend fewest
  balance leastconn
backend app
  balance roundrobin
"""


@dataclass
class Backend:
    """Its workers take requests in order. A service time is the sum of four exponential ones."""

    name: str
    mean_s: float
    workers: int
    cost: float
    status: int = 200


def ask(path, command):
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(10)
        connection.connect(str(path))
        connection.sendall(command.encode() + b"\n")
        return connection.makefile().read()


class Rig:
    """Arrivals are Poisson, or with `steady` the same number in each quarter of a second."""

    def __init__(self, backends, weights, rate, seed=0, steady=True):
        self.backends, self.first_weights, self.rate, self.steady = backends, weights, rate, steady
        self.random = random.Random(seed)
        self.answers = []  # Of each: when it came, how long it took, and what that cost.
        self.stopping = False

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp())
        self.log, self.socket = self.folder / "haproxy.log", self.folder / "admin.sock"
        self.listeners = [socket.create_server(("127.0.0.1", 0), backlog=500) for _ in self.backends]
        self.reader = socket.create_server(("127.0.0.1", 0))
        self.read_only_address = f"127.0.0.1:{self.reader.getsockname()[1]}"
        lines = [
            f"  server {backend.name} 127.0.0.1:{listener.getsockname()[1]} weight {weight}\n"
            for backend, listener, weight in zip(
                self.backends, self.listeners, self.first_weights, strict=True
            )
        ]
        (self.folder / "haproxy.cfg").write_text(
            CONFIG.format(folder=self.folder, reader=self.reader.fileno()) + "".join(lines)
        )
        self.start_haproxy()
        self.thread = threading.Thread(target=lambda: asyncio.run(self.run()), daemon=True)
        self.thread.start()
        return self

    def __exit__(self, *_):
        self.stopping = True
        self.thread.join()
        self.stop_haproxy()
        self.reader.close()
        shutil.rmtree(self.folder)

    def start_haproxy(self):
        with self.log.open("a") as log:
            command = [HAPROXY, "-db", "-f", self.folder / "haproxy.cfg"]
            self.haproxy = subprocess.Popen(command, stdout=log, pass_fds=[self.reader.fileno()])
        for _ in range(400):
            try:
                return self.weights()
            except OSError:
                time.sleep(0.05)
        self.stop_haproxy()
        raise TimeoutError("HAProxy did not start")

    def stop_haproxy(self):
        self.haproxy.terminate()
        self.haproxy.wait()

    def weights(self):
        return [int(ask(self.socket, f"get weight app/{one.name}").split()[0]) for one in self.backends]

    def set_weights(self, weights):
        pairs = zip(self.backends, weights, strict=True)
        ask(self.socket, ";".join(f"set weight app/{one.name} {weight}" for one, weight in pairs))

    def measure(self, settle_s, seconds):
        """Cost and p95 as the clients see them, and not from HAProxy's log."""
        time.sleep(settle_s)
        start = time.monotonic()
        time.sleep(seconds)
        answers = [answer for answer in self.answers if answer[0] >= start]
        latencies = sorted(latency for _, latency, _ in answers)
        cost = self.rate * sum(cost for _, _, cost in answers) / len(answers)
        return cost, 1000 * latencies[int(0.95 * len(latencies))]

    def command(self, *flags, log=None, socket=None, backend="app"):
        costs = ",".join(f"{one.name}={one.cost}" for one in self.backends)
        words = [os.environ["TAILGRAD_PROGRAM"], "fluid", "control", log or self.log, "--threads", 1]
        words += ["--socket", socket or self.socket, "--backend", backend, "--state", self.folder / "state"]
        return [str(word) for word in [*words, "--cost", costs, *flags]]

    def control(self, *flags, **places):
        """Yields each step as it is made. The controller is killed when the generator is closed."""
        with subprocess.Popen(self.command("--json", *flags, **places), stdout=subprocess.PIPE) as process:
            try:
                yield from map(json.loads, process.stdout)
                assert process.wait() == 0
            finally:
                process.kill()

    async def serve(self, backend, free_at, reader, writer):
        try:
            await reader.readuntil(b"\r\n\r\n")
            now = time.monotonic()
            done = max(now, free_at[0]) + self.random.gammavariate(4, backend.mean_s / 4)
            heapq.heapreplace(free_at, done)
            await asyncio.sleep(done - now)
            writer.write(f"HTTP/1.1 {backend.status} -\r\nConnection: close\r\n\r\n{backend.cost}".encode())
        except (OSError, asyncio.IncompleteReadError):
            pass
        writer.close()

    async def request(self, number):
        try:
            reader, writer = await asyncio.open_unix_connection(self.folder / "front.sock")
        except OSError:
            return
        try:
            start = time.monotonic()
            writer.write(f"GET /items/{number} HTTP/1.0\r\n\r\n".encode())
            cost = float((await reader.read()).rpartition(b"\n")[2])
            now = time.monotonic()
            self.answers.append((now, now - start, cost * (now - start)))
        except (OSError, ValueError):
            pass
        finally:
            writer.close()

    def arrivals(self):
        if not self.steady:
            yield from itertools.accumulate(self.random.expovariate(self.rate) for _ in itertools.count())
        for quarter in itertools.count():
            yield from sorted((quarter + self.random.random()) / 4 for _ in range(self.rate // 4))

    async def run(self):
        servers = [
            await asyncio.start_server(functools.partial(self.serve, one, [0.0] * one.workers), sock=listener)
            for one, listener in zip(self.backends, self.listeners, strict=True)
        ]
        start, in_flight = time.monotonic(), set()
        for number, at in enumerate(self.arrivals()):
            await asyncio.sleep(start + at - time.monotonic())
            if self.stopping or at > LONGEST_LOAD_S:
                break
            if len(in_flight) < MOST_IN_FLIGHT:
                task = asyncio.create_task(self.request(number))
                in_flight.add(task)
                task.add_done_callback(in_flight.discard)
        if in_flight:
            await asyncio.wait(in_flight, timeout=3)
        asyncio.get_running_loop().set_exception_handler(lambda *_: None)  # What is left is cancelled.
        for server in servers:
            server.close()
