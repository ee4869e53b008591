"""The peers run in a process of their own, so that one that crashes, hangs or spoils the GPU's context costs
only its own entry in the table."""

import contextlib
import multiprocessing
import os
import signal
import warnings
from multiprocessing.connection import Connection
from typing import Any

# Has glibc keep freed memory. Otherwise PyTorch spends much of a pass on page faults.
KEEP_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(1 << 40)}


class PeerError(Exception):
    pass


def one_line(error: BaseException) -> str:
    lines = str(error).strip().splitlines()
    return lines[0][:160] if lines else type(error).__name__


def serve(pipe: Connection, device: str, seconds: float, threads: int) -> None:
    warnings.simplefilter("ignore")
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends this process
    peers = None
    for method, arguments in iter(pipe.recv, None):
        try:
            from racing.measure import Peers  # PyTorch may be missing, and the parent does without it

            peers = peers or Peers(device, seconds, threads)
            pipe.send((getattr(peers, method)(*arguments), None, True))
        except Exception as error:  # whatever a peer raises goes into the table
            pipe.send((None, one_line(error), peers is None or peers.is_usable()))


class Worker:
    def __init__(self, device: str, seconds: float, threads: int) -> None:
        self.settings = device, seconds, threads
        self.start()

    def start(self) -> None:
        context = multiprocessing.get_context("spawn")
        self.pipe, far_end = context.Pipe()
        os.environ.update(KEEP_MEMORY | dict(os.environ))
        self.process = context.Process(target=serve, args=(far_end, *self.settings))
        self.process.start()
        far_end.close()

    def stop(self) -> None:
        with contextlib.suppress(OSError):
            self.pipe.send(None)
        self.process.join(3)
        self.process.kill()
        self.process.join()

    def call(self, method: str, *arguments: object, limit_s: float = 120) -> Any:
        """Calls a method of racing.measure.Peers."""
        try:
            self.pipe.send((method, arguments))
            answered = self.pipe.poll(limit_s)
            value, error, usable = (
                self.pipe.recv() if answered else (None, f"stopped after {limit_s:.0f} s", False)
            )
        except (EOFError, OSError):
            value, error, usable = None, "its process died", False
        if not usable:
            self.stop()
            self.start()
        if error is not None:
            raise PeerError(error)
        return value
