"""A second process that runs functions, so that torch stays apart from Qt and can be stopped.

It is a plain subprocess. multiprocessing would run the host's main script again, and napari's
console has none. The two ends trust each other; nothing from a file is ever unpickled.
"""

import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import IO, Any

from napari_holotomo.core.errors import HolotomoError, MachineError, OutputExistsError

_POLL_S = 0.05
_START = (
    "import sys; sys.path[:] = sys.argv[1:]; "
    "from napari_holotomo.learning.worker import serve; serve()"
)
_CRASHED = (
    "The process that runs PyTorch stopped (exit code {}), perhaps for lack of memory. "
    "Close other programs and try again."
)


class Worker:
    """Starts on first use, and again after a crash. It ends when this process does."""

    def __init__(self) -> None:
        self.process: subprocess.Popen[bytes] | None = None
        self._replies: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._one_call = threading.Lock()

    def call(
        self,
        function: Callable[..., Any],
        callbacks: Mapping[str, Callable[..., None]] | None = None,
        waiting: Callable[[], None] = lambda: None,
    ) -> Any:
        """The result of `function(**callbacks)`: a module's function, or a `partial` of one.

        The callbacks run on this thread, and so does `waiting`, many times a second. Raising from
        either ends the process at once.
        """
        callbacks = callbacks or {}
        request = pickle.dumps((function, list(callbacks)), pickle.HIGHEST_PROTOCOL)
        with self._one_call:
            process = self._running()
            assert process.stdin is not None
            try:
                with suppress(OSError, ValueError):  # it has died, which the replies will tell
                    _send(process.stdin, request)
                kind, value = self._answer(process, callbacks, waiting)
            except BaseException:
                self.stop()
                raise
        if kind == "error":
            raise value
        return value

    def stop(self) -> None:
        process, self.process = self.process, None
        if process is not None and process.stdin is not None:
            process.kill()
            process.wait()
            with suppress(OSError):
                process.stdin.close()

    def _running(self) -> "subprocess.Popen[bytes]":
        if (process := self.process) is not None and process.poll() is None:
            return process
        self.stop()
        self.process = process = subprocess.Popen(
            [sys.executable, "-c", _START, *map(str, sys.path)],
            # OpenMP's threads would spin as they wait, and stall each other on busy cores.
            env={"OMP_WAIT_POLICY": "PASSIVE", **os.environ},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        self._replies = queue.SimpleQueue()
        replies = self._replies
        _listen(process.stdout, replies.put, partial(replies.put, ("ended", None)))
        return process

    def _answer(
        self,
        process: "subprocess.Popen[bytes]",
        callbacks: Mapping[str, Callable[..., None]],
        waiting: Callable[[], None],
    ) -> tuple[str, Any]:
        while True:
            waiting()
            try:
                kind, value = self._replies.get(timeout=_POLL_S)
            except queue.Empty:
                continue
            if kind == "ended":
                with suppress(subprocess.TimeoutExpired):
                    process.wait(1)
                raise MachineError(_CRASHED.format(process.returncode))
            if kind != "callback":
                return kind, value
            callbacks[value[0]](*value[1])


def serve() -> None:
    """The worker's own side."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C in a terminal is meant for the host
    incoming, outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    nowhere = os.open(os.devnull, os.O_RDWR)
    for stream in (0, 1):  # what libraries print or read must not get among the messages
        os.dup2(nowhere, stream)
    requests: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    _listen(incoming, requests.put, partial(os._exit, 0))
    one_reply = threading.Lock()

    def reply(kind: str, value: Any) -> None:
        with one_reply:
            _send(outgoing, (kind, value))

    def call_back(name: str, *values: Any) -> None:
        reply("callback", (name, values))

    while True:
        try:
            function, names = pickle.loads(requests.get())
            reply("result", function(**{name: partial(call_back, name) for name in names}))
        except (MachineError, OutputExistsError) as error:
            reply("error", error)
        except HolotomoError as error:  # unpickling a subclass might import torch
            reply("error", HolotomoError(str(error), status=error.status))
        except MemoryError:
            reply("error", MemoryError())
        except Exception as error:
            fault = RuntimeError(repr(error))  # unpickling torch's own errors would import it
            fault.add_note(traceback.format_exc())
            reply("error", fault)


def _send(stream: IO[bytes], message: Any) -> None:
    stream.write(pickle.dumps(message, pickle.HIGHEST_PROTOCOL))
    stream.flush()


def _listen(stream: Any, heard: Callable[[Any], None], ended: Callable[[], None]) -> None:
    def read() -> None:
        try:
            with stream, suppress(EOFError, OSError, pickle.UnpicklingError):
                while True:
                    heard(pickle.load(stream))
        finally:
            ended()

    threading.Thread(target=read, name="holotomo-worker", daemon=True).start()
