"""Appends each finished round of each case to a file beside the record, for `--resume`."""

import glob
import os
import time
from collections.abc import Callable
from contextlib import suppress
from itertools import chain, count
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from wdsl.base.errors import InputError
from wdsl.model import Measurement
from wdsl.model.record_file import read_record

_SYNC_SECONDS = 1.0
"""A sync takes as long as a small case. Only a crash of the whole machine loses what came since the last."""


class _Header(Struct):
    fingerprint: str


class _Line(Struct):
    row: int
    round: int
    measurement: Measurement


class Journal:
    """`rounds[row]` is what has been measured. With no path, or a full disk, it is only in memory."""

    def __init__(
        self,
        path: Path | None,
        fingerprint: str,
        resume: bool,
        is_unchanged: Callable[[dict[str, str]], bool] = lambda code: True,
    ) -> None:
        """`is_unchanged` says whether the user's files are still as an earlier run read them."""
        self._is_unchanged = is_unchanged
        self.rounds: dict[int, list[Measurement]] = {}
        self.code: dict[str, str] = {}
        """These are the user's files that those rounds read. Each is kept with the first round that did."""
        self.trouble: str | None = None
        self.resumed = False
        self.notice: str | None = None
        """This tells the user what became of an earlier run's journal."""
        self._path = path
        self._synced_at = -float("inf")
        if path is None:
            return
        try:
            self._begin(path, fingerprint, resume)
        except OSError as error:
            raise InputError(f"cannot use the journal {path}: {error.strerror}") from None
        # The bare newline ends a torn line.
        self._append(b"\n" if self.resumed else msgspec.json.encode(_Header(fingerprint)) + b"\n")

    def add(self, row: int, measurement: Measurement) -> None:
        new_code = {path: text for path, text in measurement.code.items() if path not in self.code}
        line = _Line(row, len(self.rounds.get(row, ())), replace(measurement, code=new_code))
        self._keep(line)
        self._append(msgspec.json.encode(line) + b"\n")

    def discard(self) -> None:
        if self._path:
            self._path.unlink(missing_ok=True)

    def outlive_record(self) -> None:
        """Date the journal after the whole record that was just written, so that it stays `unfinished`."""
        if self._path:
            with suppress(OSError):
                os.utime(self._path, ns=(time.time_ns(),) * 2)

    def _append(self, line: bytes) -> None:
        if self._path is None or self.trouble:
            return
        try:
            with self._path.open("ab") as file:
                file.write(line)
                file.flush()
                if time.monotonic() - self._synced_at >= _SYNC_SECONDS:
                    os.fsync(file.fileno())
                    self._synced_at = time.monotonic()
        except OSError as error:
            self.trouble = f"cannot write the journal {self._path}: {error.strerror}"

    def _begin(self, path: Path, fingerprint: str, resume: bool) -> None:
        """Take up the journal of this work that got furthest, or else put the last one out of harm's way."""
        earlier = {each: _read(each) for each in unfinished(path)}
        resumable = {
            each: lines
            for each, (begun, lines) in earlier.items()
            if begun == fingerprint and all(self._is_unchanged(line.measurement.code) for line in lines)
        }
        furthest = max(resumable, key=lambda each: len(resumable[each]), default=None)
        begun, lines = earlier.get(path, (None, []))
        if resume and begun and not furthest:
            raise InputError(
                f"cannot resume: the workload, its files, the options or the devices have changed since "
                f"{path} was begun. Run without --resume to start again."
            )
        if path.exists() and not (resume and furthest == path):
            if begun and not lines:
                path.unlink()
            else:
                names = (path.with_name(f"{path.name}.old{end}") for end in chain([""], count(2)))
                aside = next(name for name in names if not os.path.lexists(name))
                path.rename(aside)
                self.notice = f"the journal of an earlier run is kept as {aside}"
        if resume and furthest:
            furthest.rename(path)
            self.resumed = True
            for line in resumable[furthest]:
                self._keep(line)
        elif furthest and resumable[furthest]:
            self.notice = (
                f"an earlier run of this stopped after {len(resumable[furthest])} of its rounds, which are "
                f"kept in {path}.old*. To go on from there, stop this run and add --resume"
            )

    def _keep(self, line: _Line) -> None:
        self.code |= line.measurement.code
        rounds = self.rounds.setdefault(line.row, [])
        if line.round == len(rounds):
            rounds.append(line.measurement)


def unfinished(path: Path) -> list[Path]:
    """List the journal if there is one, and those that were set aside and are newer than any whole record."""
    record = path.with_suffix("")
    aside = sorted(filter(Path.is_file, path.parent.glob(f"{glob.escape(path.name)}.old*")))
    with suppress(InputError):
        if aside and read_record(record).complete:
            aside = [each for each in aside if each.stat().st_mtime > record.stat().st_mtime]
    return [path, *aside] if path.exists() else aside


def _read(path: Path) -> tuple[str | None, list[_Line]]:
    """Return the file's fingerprint, if it is a journal, and the lines that are whole."""
    lines = []
    with path.open("rb") as file:
        try:
            header = msgspec.json.decode(file.readline(), type=_Header)
        except (msgspec.DecodeError, UnicodeError):
            return None, []
        for text in file:
            with suppress(msgspec.DecodeError, UnicodeError):
                lines.append(msgspec.json.decode(text, type=_Line))
    return header.fingerprint, [line for line in lines if _is_whole(line.measurement)]


def _is_whole(measurement: Measurement) -> bool:
    return measurement.status != "ok" or min(measurement.samples, default=0) > 0
