"""Tells the runner of each of the user's files as a worker reads it, so that a later crash loses none."""

import os
import posixpath
from collections.abc import Callable
from functools import cache
from pathlib import Path

from msgspec.structs import replace

from wdsl.base.errors import UnavailableError
from wdsl.base.resources import bundled
from wdsl.hardware import code_files
from wdsl.model import Job, Measurement
from wdsl.runner.workers.imports import ImportWatch
from wdsl.runner.workers.messages import CodeRead

_import_watch = cache(ImportWatch)


def watched(job: Job, measure: Callable[[], Measurement], send: Callable[[CodeRead], None]) -> Measurement:
    """Measure, and send each file under the path that it has in the record."""
    backend = job.case.backend
    written = backend.call.rpartition(":")[0] if backend.call else backend.kernel
    if not written:
        return measure()
    named = job.locate(written).absolute()
    imports = _import_watch(named, Path(job.directory).resolve()) if backend.call else None
    folder = named.resolve().parent if imports else named.parent

    def report(path: Path) -> None:
        if path == named:
            send(CodeRead(written, code_files.read(path)))
        elif not _is_bundled(path) or _is_bundled(job.kernel_file):
            is_relative = imports or path.is_relative_to(folder)
            name = Path(os.path.relpath(path, folder)) if is_relative else path
            send(CodeRead(beside(written, name.as_posix()), code_files.read(path)))

    try:
        with code_files.listening(report):
            measurement = measure()
    except (code_files.MissingFileError, ModuleNotFoundError) as error:
        if written not in job.moved:
            raise
        raise UnavailableError(f"the record holds only the files that its own run read: {error}") from None
    if imports and measurement.plan and (sha256 := imports.sha256()):
        return replace(measurement, plan=replace(measurement.plan, kernel_sha256=sha256))
    return measurement


def beside(written: str, name: str) -> str:
    """Return the record's path for `name`, which is relative to the file that a workload calls `written`."""
    return posixpath.normpath(posixpath.join(posixpath.dirname(written.replace("\\", "/")), name))


def _is_bundled(path: Path) -> bool:
    return path.is_relative_to(bundled("kernels"))
