"""A Unity player's process, and the line to it.

Python is the gRPC server. The player calls with its output, and the reply is our next command.
"""

import socket
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import Executor, Future
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

import grpc
import psutil

from ...errors import UserError
from .messages import CLOSING, OK, SERVICE, classes

PATIENCE = 120.0  # seconds that a living player may stay silent
LOG_TAIL = 2000  # bytes


class Player:
    """What `unityagents` calls a communicator. Whatever breaks off an exchange closes it."""

    def __init__(self, preferred_port: int) -> None:
        self.preferred_port, self.closed = preferred_port, False
        self.process: subprocess.Popen[bytes] | None = None
        self._server: grpc.Server | None = None
        self._message = classes()["UnityMessage"]
        self._calls: SimpleQueue[Any] = SimpleQueue()
        self._replies: SimpleQueue[Any] = SimpleQueue()
        self._worker = _Daemon()
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 (closed in `close`)

    def launch(self, executable: Path, no_graphics: bool) -> None:
        self._listen()
        flags = ["-nographics", "-batchmode"] if no_graphics else []
        try:
            self.process = subprocess.Popen(
                [executable, *flags, "--port", str(self.port)],
                stdin=subprocess.DEVNULL,
                stdout=self._log,
                stderr=subprocess.STDOUT,
                # A group of its own: interrupting a notebook signals the kernel's whole group.
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
            )
        except OSError as error:
            raise UserError(
                f"Cannot start {executable}: {error.strerror}. "
                "Is it a whole Unity build, for this system and processor?"
            ) from None

    def initialize(self, inputs: Any) -> Any:
        greeting = self.exchange(None)
        self.exchange(inputs)
        return greeting

    def exchange(self, inputs: Any) -> Any:
        try:
            if inputs is not None:
                self._replies.put(self._message(header={"status": OK}, unity_input=inputs))
            call = self._next_call()
            if call.header.status != OK:
                raise UserError("The Unity player quit: was its window closed?")
            return call.unity_output
        except BaseException:
            self.close()  # otherwise every later answer would be one step late
            raise

    def close(self) -> None:
        if self.closed:
            return
        self.closed = True
        self._replies.put(self._message(header={"status": CLOSING}))
        if self.process and self.process.poll() is None:
            with suppress(psutil.Error):  # a build may be a script that starts the real player
                for child in psutil.Process(self.process.pid).children(recursive=True):
                    child.kill()
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(0.5)
            self.process.kill()
            self.process.wait()
        if self._server:
            self._server.stop(None).wait(2)
        self._worker.shutdown()
        self._log.close()

    def _listen(self) -> None:
        """The player dials "localhost", so the port must be ours on both loopback addresses."""
        hosts = [host for host in ("127.0.0.1", "::1") if _bindable(host, 0)]
        port = self.preferred_port
        for _ in range(20):
            if all(_bindable(host, port) for host in hosts):
                server = grpc.server(self._worker, options=[("grpc.so_reuseport", 0)])
                with suppress(RuntimeError):  # taken since we looked
                    for host in hosts:
                        server.add_insecure_port(
                            f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
                        )
                    break
            port = _bindable(hosts[0], 0)
        else:
            raise UserError("There is no free port on loopback for the Unity player")
        exchange = grpc.unary_unary_rpc_method_handler(
            self._answer, self._message.FromString, self._message.SerializeToString
        )
        handler = grpc.method_handlers_generic_handler(SERVICE, {"Exchange": exchange})
        server.add_generic_rpc_handlers([handler])
        server.start()
        self._server, self.port = server, port

    def _answer(self, call: Any, context: object) -> Any:
        self._calls.put(call)
        return self._replies.get()

    def _next_call(self) -> Any:
        assert self.process
        deadline = time.monotonic() + PATIENCE
        while time.monotonic() < deadline:
            code = self.process.poll()
            with suppress(Empty):
                return self._calls.get(timeout=0.1)
            if code is not None:
                raise UserError(f"The Unity player stopped, with exit code {code}.{self._tail()}")
        raise UserError(f"The Unity player has been silent for {PATIENCE:g} s.{self._tail()}")

    def _tail(self) -> str:
        self._log.seek(max(0, self._log.seek(0, 2) - LOG_TAIL))
        text = self._log.read().decode(errors="replace").strip()
        return f" Its log ends:\n{text}" if text else ""


def _bindable(host: str, port: int) -> int:
    """The port that a server gets there, or 0 if it gets none."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    with (
        suppress(OSError, OverflowError),
        socket.create_server((host, port), family=family) as probe,
    ):
        return probe.getsockname()[1]
    return 0


class _Daemon(Executor):
    """A call may wait for its reply for ever, and Python waits for a pool's threads at exit."""

    def __init__(self) -> None:
        self._jobs: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        threading.Thread(target=self._work, daemon=True).start()

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        future: Future[Any] = Future()
        self._jobs.put(lambda: future.set_result(fn(*args, **kwargs)))
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._jobs.put(None)

    def _work(self) -> None:
        while job := self._jobs.get():
            job()
