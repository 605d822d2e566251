"""Copies a bundled workload, with the files that it needs, to where the user can change it."""

from pathlib import Path

from wdsl.api import provenance
from wdsl.base.errors import InputError
from wdsl.language.load import load


def copy(example: str, directory: Path) -> list[Path]:
    """Return the new files. If any of them exists already, none is written."""
    workload = load(example)
    texts = workload.source.files | provenance.code_of(workload)
    copies = {directory / name: workload.locate(name) for name in texts}
    try:
        if taken := [str(path) for path in copies if path.exists()]:
            raise InputError(f"cannot copy over {', '.join(taken)}; choose another directory")
        for path, original in copies.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(original.read_bytes())
    except OSError as error:
        raise InputError(f"cannot write to the directory {directory}: {error.strerror}") from None
    return list(copies)
