"""A Unity player's process, and the line to it.

Python is the gRPC server. The player calls with its output, and the reply is our next command.
"""

import os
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

from ..errors import UserError
from .messages import CLOSING, OK, SERVICE, VERSION

PATIENCE = 120.0  # seconds that a living player may stay silent
LOG_TAIL = 2000  # bytes
QUIT = "The Unity player quit: was its window closed?"


class Player(grpc.GenericRpcHandler):
    """What `unityagents` calls a communicator. Whatever breaks off an exchange closes it."""

    def __init__(self, executable: Path, preferred_port: int, message_class: Any) -> None:
        self.executable, self.preferred_port, self.closed = executable, preferred_port, False
        self.process: subprocess.Popen[bytes] | None = None
        self._server: grpc.Server | None = None
        self._message = message_class
        self._calls: SimpleQueue[Any] = SimpleQueue()
        self._replies: SimpleQueue[Any] = SimpleQueue()
        self._worker = _Daemon()
        self._folder = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        # A player prints a banner, and what the system says of a crash. The rest goes to its log.
        self._log, self._printed = (Path(self._folder.name, name) for name in ("log", "printed"))

    def launch(self, no_graphics: bool) -> None:
        self._listen()
        flags = ["-nographics", "-batchmode"] if no_graphics else []
        # A later player calls only if it gets the port by its own flag. Then we can refuse it.
        ports = ["--mlagents-port", str(self.port), "--port", str(self.port)]
        try:
            with self._printed.open("wb") as printed:
                self.process = subprocess.Popen(
                    [self.executable, *flags, "-logFile", self._log, *ports],
                    stdin=subprocess.DEVNULL,
                    stdout=printed,
                    stderr=subprocess.STDOUT,
                    env=_no_proxy_for_localhost(),
                    # A group of its own: interrupting a notebook signals the kernel's whole group.
                    start_new_session=True,
                    creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
                )
        except OSError as error:
            raise UserError(
                f"Cannot start {self.executable}: {error.strerror}. "
                "Is it a whole Unity build, for this system and processor?"
            ) from None

    def initialize(self, inputs: Any) -> Any:
        greeting = self.exchange(None)
        if (version := greeting.rl_initialization_output.version) != VERSION:
            raise self._unsuited(version)
        self.exchange(inputs)
        return greeting

    def exchange(self, inputs: Any) -> Any:
        try:
            if inputs is not None:
                self._replies.put(self._message(header={"status": OK}, unity_input=inputs))
            call = self._next_call()
            if call is None:
                raise self._unsuited("a later protocol")
            if call.header.status != OK:
                raise UserError(QUIT)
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
        self._folder.cleanup()

    def service(self, handler_call_details: Any) -> Any:
        """gRPC asks here who answers each call."""
        if handler_call_details.method != f"/{SERVICE}/Exchange":
            self._calls.put(None)
            return None
        return grpc.unary_unary_rpc_method_handler(
            self._answer, self._message.FromString, self._message.SerializeToString
        )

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
        server.add_generic_rpc_handlers([self])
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
            if code == 0:
                raise UserError(QUIT + self._tail())
            if code is not None:
                raise UserError(f"The Unity player stopped, with exit code {code}.{self._tail()}")
        raise UserError(f"The Unity player has been silent for {PATIENCE:g} s.{self._tail()}")

    def _unsuited(self, protocol: str) -> UserError:
        return UserError(
            f"{self.executable} speaks {protocol}, not {VERSION}. This needs Udacity's build, or "
            "another made with ML-Agents 0.4. Or leave it out to use the built-in simulator."
        )

    def _tail(self) -> str:
        tail = ""
        for words, path in (("Its log ends", self._log), ("It printed", self._printed)):
            with suppress(FileNotFoundError), path.open("rb") as file:
                file.seek(max(0, file.seek(0, os.SEEK_END) - LOG_TAIL))
                if text := file.read().decode(errors="replace").strip():
                    tail += f"\n{words}:\n{text}"
        return tail


def _no_proxy_for_localhost() -> dict[str, str]:
    """The player's variables. Its gRPC would dial `http_proxy`, even to reach this machine."""
    variables = dict(os.environ)
    for name in ("no_proxy", "no_grpc_proxy"):
        variables[name] = f"{os.environ.get(name, '')},localhost".lstrip(",")
    return variables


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
