"""The record's account of what was run: workloads, the user's code, the hashes of data, the commit."""

import base64
import hashlib
import posixpath
import re
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path

from wdsl import catalog
from wdsl.case import Backend, File, Matmul
from wdsl.errors import InputError
from wdsl.record import Provenance
from wdsl.workload import Workload

BINARY_PREFIX = "base64:"
_INCLUDE = re.compile(r'^\s*#\s*include\s*"([^"]+)"', re.MULTILINE)


def describe(workloads: Sequence[Workload]) -> Provenance:
    code: dict[str, str] = {}
    data: dict[str, str] = {}
    for workload in workloads:
        for backend in backends_of(workload):
            _add_code(code, workload, backend)
        for written in data_paths(workload):
            data[written] = sha256(workload.locate(written))
    commit = _git(workloads[0].directory, "rev-parse", "HEAD")
    changes = (
        _git(workloads[0].directory, "status", "--porcelain", "--untracked-files=no") if commit else None
    )
    sources = tuple(workload.source for workload in workloads)
    return Provenance(sources, code, data, commit, None if changes is None else bool(changes))


def backends_of(workload: Workload) -> Iterator[Backend]:
    named = (backend for entry in workload.entries for backend in (entry.case.backend, entry.case.baseline))
    return filter(None, dict.fromkeys(named))


def data_paths(workload: Workload) -> list[str]:
    cases = (entry.case for entry in workload.entries if isinstance(entry.case, Matmul))
    data = (each for case in cases for each in (case.a_data, case.b_data))
    return list(dict.fromkeys(each.path for each in data if isinstance(each, File)))


def sha256(path: Path) -> str:
    try:
        if not path.is_file():
            raise InputError(f"the data file {path} is missing, or is not a regular file")
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def _add_code(code: dict[str, str], workload: Workload, backend: Backend) -> None:
    def add(written: str, path: Path) -> None:
        if written in code:
            return
        try:
            content = path.read_bytes()
        except OSError as error:
            raise InputError(f"{backend}: cannot read {path}: {error.strerror}") from None
        code[written] = text = _as_text(content)
        for name in _INCLUDE.findall(text):
            if (path.parent / name).is_file():
                add(_beside(written, name), path.parent / name)

    if backend.call:
        written = backend.call.rpartition(":")[0]
        add(written, workload.locate(written))
    if backend.kernel:
        manifest = workload.locate(backend.kernel)
        add(backend.kernel, manifest)
        for kernel in catalog.read_manifest(manifest).kernels:
            if not kernel.source:
                raise InputError(f"{manifest}: kernel {kernel.name} needs a `source`")
            add(_beside(backend.kernel, kernel.source), manifest.parent / kernel.source)


def _beside(written: str, name: str) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(written), name))


def _as_text(content: bytes) -> str:
    try:
        return content.decode()
    except UnicodeError:
        return BINARY_PREFIX + base64.b64encode(content).decode()


def _git(directory: str, *arguments: str) -> str | None:
    # A repository's own configuration can name a program for `status` to run.
    command = ["git", "-c", "core.fsmonitor=false", "--no-optional-locks", "-C", directory, *arguments]
    try:
        done = subprocess.run(
            command, capture_output=True, text=True, errors="replace", timeout=10, check=True
        )
    except (OSError, subprocess.SubprocessError):
        return None
    return done.stdout.strip()
