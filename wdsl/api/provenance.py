"""Describes for the record what was run: workloads, the user's code, the hashes of data and the commit."""

import hashlib
import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from wdsl import catalog
from wdsl.api import git
from wdsl.base.errors import InputError
from wdsl.formats.files import lookup, operand
from wdsl.hardware import code_files
from wdsl.model import Backend, Workload
from wdsl.model.record import Provenance
from wdsl.runner.workers.own_code import beside


def describe(workloads: Sequence[Workload]) -> Provenance:
    code: dict[str, str] = {}
    data: dict[str, str] = {}
    for workload in workloads:
        _merge(code, code_of(workload), workload)
        _merge(data, {written: sha256(path) for written, path in data_paths(workload).items()}, workload)
    sources = tuple(workload.source for workload in workloads)
    commit, is_dirty = git.state(directory := workloads[0].directory)
    return Provenance(sources, code, data, commit, is_dirty, commit and git.commit_date(directory))


def reread(workloads: Sequence[Workload], paths: Iterable[str]) -> dict[str, str]:
    """Read again the files that an earlier run read, leaving out those that have gone."""
    found = {written: next(filter(Path.is_file, _places(workloads, written)), None) for written in paths}
    return {written: code_files.read(path) for written, path in found.items() if path}


def data_paths(workload: Workload) -> dict[str, Path]:
    """Give each file that data comes from, by its path in the record."""
    cases = [entry.case for entry in workload.entries]
    uses = ((file, file is getattr(case, "routing", None)) for case in cases for file in case.data_files())
    paths = {}
    for file, is_routing in dict.fromkeys(uses):
        named = workload.locate(file.path)
        # The folder keeps its spelling, so that private names go from it here as they do in the workload.
        folder = (
            posixpath.join(file.path, "") if lookup.is_folder(named) else re.sub(r"[^/\\]*\Z", "", file.path)
        )
        for path in (lookup.files if is_routing else operand.files)(named, file.tensor):
            paths[file.path if path == named else folder + path.name] = path
    return paths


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


def code_of(workload: Workload) -> dict[str, str]:
    """Read the files that the backends name. Workers report what those include or import."""
    code: dict[str, str] = {}
    for backend in workload.backends():
        try:
            code |= {written: code_files.read(path) for written, path in _named_files(workload, backend)}
        except InputError as error:
            raise InputError(f"{backend}: {error}") from None
    return code


def _named_files(workload: Workload, backend: Backend) -> Iterator[tuple[str, Path]]:
    if backend.call and (written := backend.code_path):
        yield written, workload.locate(written)
    if backend.kernel:
        manifest = workload.locate(backend.kernel)
        yield backend.kernel, manifest
        for kernel in catalog.read_manifest(manifest).kernels:
            if not kernel.source:
                raise InputError(f"{manifest}: kernel {kernel.name} needs a `source`")
            yield beside(backend.kernel, kernel.source), manifest.parent / kernel.source


def _places(workloads: Sequence[Workload], written: str) -> Iterator[Path]:
    for workload in workloads:
        for named in filter(None, (backend.code_path for backend in workload.backends() if backend.call)):
            # Python imports from beside the file that a link leads to.
            if (main := workload.locate(named)).is_symlink():
                yield main.resolve().parent / posixpath.relpath(written, beside(named, "."))
        yield workload.locate(written)
