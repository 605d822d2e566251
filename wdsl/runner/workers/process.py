"""Starts, talks to and ends a worker process, or a launcher full of ranks."""

import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress

import psutil
from msgspec.structs import replace

from wdsl.runner.workers.messages import Channel, CodeRead, Measured, Message, Refused

START_TIMEOUT_SECONDS = 300.0
_STOP_TIMEOUT_SECONDS = 1.0
"""A child that is stuck inside a driver takes no signal, and the run goes on beside it."""
_AT_REST = (psutil.STATUS_STOPPED, psutil.STATUS_TRACING_STOP, psutil.STATUS_ZOMBIE)
_LOG_TAIL_BYTES = 1 << 16
_GRACE_SECONDS = {"worker": 0.2, "launcher": 5.0}
"""A child has this long to end once its pipe closes. A launcher has ranks on other nodes to end first."""
_FRAMED = re.compile(r"^-{60,}\n(.+?)\n-{60,}$", re.MULTILINE | re.DOTALL)
"""Open MPI puts an error between two rules, with the cause first and advice last."""
_WINDOWS_CAUSES = {0xC0000005: "an access violation", 0xC000001D: "an illegal instruction"}
_SIGNAL_CAUSES = {
    "SIGSEGV": "a segmentation fault",
    "SIGBUS": "a bus error",
    "SIGILL": "an illegal instruction",
    "SIGFPE": "an arithmetic fault",
    "SIGABRT": "an abort",
    "SIGKILL": "a kill, as when memory runs out",
}


def python_command(module: str) -> list[str]:
    # -P: a directory of someone else's files must not be on the path just because the user is in it.
    return [sys.executable, "-P", "-u", "-m", module]


class Process:
    """A child's crash or hang never raises: it comes back as `Refused`, and ends the child."""

    def __init__(self, command: Sequence[str], environment: Mapping[str, str], role: str = "worker") -> None:
        """`environment` is the child's whole environment, but for the path to import from."""
        self._role = role
        self._log = tempfile.TemporaryFile("a+b")  # noqa: SIM115 (closed by `close`)
        self._shown_bytes = 0
        self._greeting: Message | None = None
        self._code: dict[str, str] = {}
        self.answered_in_seconds = 0.0
        self._child = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env={**environment, "PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
            # Ctrl-C is for the runner alone: a worker that died of it would count as a failed case.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        assert self._child.stdin and self._child.stdout
        self._pipe, self._handle, self._is_paused = self._child.stdin, psutil.Process(self._child.pid), False
        self._channel = Channel(self._child.stdout, self._pipe)

    @property
    def alive(self) -> bool:
        return self._child.poll() is None

    def ask(self, message: Message, timeout_seconds: float) -> Message:
        self.send(message)
        return self.answer(timeout_seconds)

    def send(self, message: Message) -> None:
        """Send a message, waiting only for the child to start."""
        self._go_on()
        self._greeting = self._greeting or self._receive(START_TIMEOUT_SECONDS)
        if not isinstance(self._greeting, Refused):
            with suppress(OSError):
                self._channel.send(message)

    def answer(self, timeout_seconds: float) -> Message:
        """A last answer carries the user's files that the child read on its way there."""
        if isinstance(self._greeting, Refused):
            return self._greeting
        asked = time.monotonic()
        while isinstance(answer := self._receive(asked + timeout_seconds - time.monotonic()), CodeRead):
            self._code[answer.path] = answer.text
        self.answered_in_seconds = time.monotonic() - asked
        if self._code and isinstance(answer, Measured | Refused):
            code, self._code = self._code, {}
            if isinstance(answer, Refused):
                return replace(answer, code=code)
            return Measured(replace(answer.measurement, code=code))
        return answer

    def pause(self) -> None:
        """Stop all the child's threads, since a library's idle ones may spin. `send` lets them go on."""
        with suppress(psutil.Error):
            self._handle.suspend()
            self._is_paused = True
            # The child stops only once it gets a core to take the signal on, which can take several turns.
            deadline = time.monotonic() + _STOP_TIMEOUT_SECONDS
            while self._handle.status() not in _AT_REST and time.monotonic() < deadline:
                time.sleep(1e-4)

    def cpu_seconds(self) -> float:
        with suppress(psutil.Error):
            return sum(self._handle.cpu_times()[:2])
        return 0.0

    def output(self) -> str:
        """Return what the child has printed since the last call."""
        size = self._log.seek(0, os.SEEK_END)
        self._log.seek(max(self._shown_bytes, size - _LOG_TAIL_BYTES))
        self._shown_bytes = size
        return self._log.read().decode(errors="replace")

    def close(self) -> None:
        self._go_on()
        with suppress(OSError):
            self._pipe.close()
        try:
            with suppress(subprocess.TimeoutExpired):
                self._child.wait(_GRACE_SECONDS[self._role])
        finally:
            self._kill()
            self._log.close()

    def _go_on(self) -> None:
        if self._is_paused:
            self._is_paused = False
            with suppress(psutil.Error):
                self._handle.resume()

    def _receive(self, timeout_seconds: float) -> Message:
        try:
            return self._channel.receive(timeout_seconds)
        except TimeoutError:
            self._kill()
            return Refused("it did not finish within its timeout")
        except EOFError:
            with suppress(subprocess.TimeoutExpired):
                self._child.wait(5)
            self._kill()
            return Refused(self._cause_of_death())

    def _kill(self) -> None:
        """Kill the child and all that it started. A launcher's ranks have process groups of their own."""
        descendants = []
        if self.alive:
            with suppress(psutil.Error):
                descendants = self._handle.children(recursive=True)
        if sys.platform != "win32":
            with suppress(OSError):
                os.killpg(self._child.pid, signal.SIGKILL)
        self._child.kill()
        for descendant in descendants:
            with suppress(psutil.Error):
                descendant.kill()
        # A process stuck inside a driver cannot be reaped; the run goes on without it.
        with suppress(subprocess.TimeoutExpired):
            self._child.wait(10)

    def _cause_of_death(self) -> str:
        code = self._child.returncode or 0
        cause = f"the {self._role} exited with status {code}"
        if code in _WINDOWS_CAUSES:
            cause = f"the {self._role} died of {_WINDOWS_CAUSES[code]}"
        with suppress(ValueError):
            name = signal.Signals(-code).name
            cause = f"the {self._role} died of {_SIGNAL_CAUSES.get(name, 'a signal')} ({name})"
        shown_bytes = self._shown_bytes
        printed = self._channel.stray.decode(errors="replace") + self.output()
        self._shown_bytes = shown_bytes
        framed = _FRAMED.search(printed) if self._role == "launcher" else None
        text = framed[1] if framed else printed
        lines = [line.strip() for line in text.splitlines() if any(map(str.isalpha, line))]
        if framed:
            return f"{cause}; it said: {' '.join(lines[:2])[:400]}"
        return f"{cause}; it last printed: {' | '.join(lines[-3:])[-400:]}" if lines else cause
