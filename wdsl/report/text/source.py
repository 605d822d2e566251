"""Writes a record's own files, and the commands that run them again."""

import shlex

from wdsl.model import Record
from wdsl.model.record import BINARY_PREFIX, Settling
from wdsl.model.workload import Source, override_name
from wdsl.report.text.escape import for_terminal

_SIDES = {"baseline": "--old", "backend": "--new"}


def run_command(record: Record, source: Source) -> str:
    """Give the command that runs this workload from its own directory, quoted for a POSIX shell."""
    ab = record.source.ab
    if ab and not _SIDES.keys() <= set(map(override_name, source.overrides)):
        return _ab_in_python(record, source, ab)
    words = ["wdsl", "ab" if ab else "run", _as_argument(source.main)]
    for each in source.overrides:
        side = _SIDES.get(override_name(each)) if ab else None
        words += [side, each.partition("=")[2].strip()] if side else ["--set", each]
    if ab:
        words += ["--tolerance", f"{100 * ab.tolerance:g}%"]
        words += ["--budget", f"{ab.budget_seconds:g}s"] if ab.budget_seconds else []
    words += [word for each in source.only for word in ("--only", each)]
    words += ["--device", source.device] if source.device else []
    return shlex.join(words + _permissions(record))


def _ab_in_python(record: Record, source: Source, ab: Settling) -> str:
    """The command line cannot take the two sides from the file, as `wdsl.ab` can."""
    workload = f"wdsl.load({_as_argument(source.main)!r}, {source.overrides!r}, {source.only!r})"
    options = f"tolerance={ab.tolerance}, budget_seconds={ab.budget_seconds}, device={source.device!r}"
    call = f"wdsl.ab({workload}, {options}, allow_code={bool(_permissions(record))})"
    return shlex.join(["python", "-c", f"import wdsl; print({call}.comparison)"])


def reproduce_command(record: Record, path: str) -> str:
    return shlex.join(["wdsl", "reproduce", _as_argument(path), *_permissions(record)])


def source_text(record: Record) -> str:
    """Give each file under a comment that names it. A lone workload's text is ready to be saved."""
    pieces = []
    for source in record.source.workloads:
        if source.overrides or source.only or source.device:
            pieces.append(f"# {for_terminal(run_command(record, source))}")
    for path, text in (found := files(record)):
        pieces.append(f"# ==> {for_terminal(path)} <==\n{text}\n" if len(found) > 1 else text)
    return "\n".join(pieces)


def embedding_notice(record: Record) -> str | None:
    """Name the files that the record embeds although the command did not name them."""
    used = (name for source in record.source.workloads for name in source.files if name != source.main)
    names = dict.fromkeys([*used, *record.source.code])
    return f"the record embeds {', '.join(map(for_terminal, names))}" if names else None


def files(record: Record) -> list[tuple[str, str]]:
    """Give each file's path and text, with control characters spelled out."""
    found = [pair for source in record.source.workloads for pair in source.files.items()]
    found += [
        (path, "(not text)" if text.startswith(BINARY_PREFIX) else text)
        for path, text in record.source.code.items()
    ]
    return [(path, "\n".join(map(_printable, text.splitlines()))) for path, text in found]


def _printable(line: str) -> str:
    return "\t".join(map(for_terminal, line.split("\t")))


def _as_argument(path: str) -> str:
    return f"./{path}" if path.startswith(("-", "example:")) else path


def _permissions(record: Record) -> list[str]:
    cases = (result.case for result in record.results)
    names_code = any(each and each.code for case in cases for each in (case.backend, case.baseline))
    return ["--allow-code"] if names_code or record.source.code else []
