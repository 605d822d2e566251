"""The record's account of what was run: workloads, the user's code, the hashes of data, the commit."""

import base64
import hashlib
import posixpath
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from wdsl import catalog
from wdsl.api import git
from wdsl.case import Backend, File, Matmul
from wdsl.errors import InputError
from wdsl.formats import tensor_files
from wdsl.record import BINARY_PREFIX, Provenance
from wdsl.workload import Workload

_INCLUDE = re.compile(r'^\s*#\s*include\s*"([^"]+)"', re.MULTILINE)
_IMPORT = re.compile(r"(?:^|[;:])[ \t]*(?:from[ \t]+(\w+)|import[ \t]+([\w., \t]+))", re.MULTILINE)


def describe(workloads: Sequence[Workload]) -> Provenance:
    code: dict[str, str] = {}
    data: dict[str, str] = {}
    for workload in workloads:
        _merge(code, _code_of(workload), workload)
        _merge(data, {path: sha256(workload.locate(path)) for path in data_paths(workload)}, workload)
    sources = tuple(workload.source for workload in workloads)
    return Provenance(sources, code, data, *git.state(workloads[0].directory))


def backends_of(workload: Workload) -> Iterator[Backend]:
    named = (backend for entry in workload.entries for backend in (entry.case.backend, entry.case.baseline))
    return filter(None, dict.fromkeys(named))


def data_paths(workload: Workload) -> list[str]:
    cases = (entry.case for entry in workload.entries if isinstance(entry.case, Matmul))
    data = (each for case in cases for each in (case.a_data, case.b_data))
    paths = []
    for file in dict.fromkeys(each for each in data if isinstance(each, File)):
        paths.append(file.path)
        named = workload.locate(file.path)
        if tensor_files.parts(named) and (part := tensor_files.find(named, file.tensor)[0]) != named:
            paths.append(_beside(file.path, part.name))
    return list(dict.fromkeys(paths))


def sha256(path: Path) -> str:
    try:
        if not path.is_file():
            raise InputError(f"the data file {path} is missing, or is not a regular file")
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def _merge(files: dict[str, str], more: dict[str, str], workload: Workload) -> None:
    for written, content in more.items():
        if files.setdefault(written, content) != content:
            raise InputError(
                f"{workload.source.main} and an earlier workload mean different files by {written!r}, and a "
                "record holds one file under each path: run them apart, or rename one of the files"
            )


def _code_of(workload: Workload) -> dict[str, str]:
    """The files that the backends name, and those beside them that they include or import."""
    code: dict[str, str] = {}
    for backend in backends_of(workload):
        pending = list(_named_files(workload, backend))
        while pending:
            written, path = pending.pop(0)
            if written in code:
                continue
            try:
                code[written] = text = _as_text(path.read_bytes())
            except OSError as error:
                raise InputError(f"{backend}: cannot read {path}: {error.strerror}") from None
            names = _imported(text, path.parent) if path.suffix == ".py" else _INCLUDE.findall(text)
            pending += [
                (_beside(written, name), path.parent / name)
                for name in names
                if (path.parent / name).is_file()
            ]
    return code


def _named_files(workload: Workload, backend: Backend) -> Iterator[tuple[str, Path]]:
    if backend.call:
        written = backend.call.rpartition(":")[0]
        yield written, workload.locate(written)
    if backend.kernel:
        manifest = workload.locate(backend.kernel)
        yield backend.kernel, manifest
        for kernel in catalog.read_manifest(manifest).kernels:
            if not kernel.source:
                raise InputError(f"{manifest}: kernel {kernel.name} needs a `source`")
            yield _beside(backend.kernel, kernel.source), manifest.parent / kernel.source


def _imported(text: str, directory: Path) -> Iterator[str]:
    """The files of this directory that a module's imports may mean. A package counts whole."""
    for found in _IMPORT.finditer(text):
        for clause in (found[1] or found[2]).split(","):
            for name in re.findall(r"\w+", clause)[:1]:
                yield f"{name}.py"
                if (directory / name / "__init__.py").is_file():
                    modules = sorted((directory / name).rglob("*.py"))
                    yield from (module.relative_to(directory).as_posix() for module in modules)


def _beside(written: str, name: str) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(written), name))


def _as_text(content: bytes) -> str:
    try:
        return content.decode()
    except UnicodeError:
        return BINARY_PREFIX + base64.b64encode(content).decode()
