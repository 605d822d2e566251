"""A record as JSON text, and as a file."""

import os
import re
from pathlib import Path

import msgspec
from msgspec import Struct

from wdsl.base.errors import InputError
from wdsl.base.files import write_atomically
from wdsl.base.text import decode
from wdsl.formats import PLAIN_TYPES, QUANTIZED
from wdsl.model.fields import COUNT
from wdsl.model.kinds import KINDS, Case
from wdsl.model.record import VERSION, Record

PathLike = str | os.PathLike[str]

_UPGRADE = "if a newer wdsl wrote it, upgrade wdsl"
_LIST_OF_NUMBERS = re.compile(rb"\[\n[-+.,\de\s]+\]")


class _Versioned(Struct):
    version: int


def record_json(record: Record) -> str:
    """Write a key a line, for git's diffs, but keep each list of numbers on one line."""
    spread_out = msgspec.json.format(msgspec.json.encode(record), indent=1)
    text = _LIST_OF_NUMBERS.sub(lambda found: b"[" + b" ".join(found[0][1:-1].split()) + b"]", spread_out)
    return text.decode() + "\n"


def write_record(record: Record, path: PathLike) -> None:
    write_atomically(Path(path), record_json(record).encode())


def read_record(path: PathLike) -> Record:
    """Open a record of this or any earlier version."""
    return parse_record(_read_bytes(Path(path)), path)


def parse_record(content: bytes, path: PathLike) -> Record:
    """`path` is for messages. PowerShell's `>` writes UTF-16, and some editors add a byte-order mark."""
    try:
        text = decode(content)
        version = msgspec.json.decode(text, type=_Versioned).version
        if version > VERSION:
            raise InputError(
                f"{path} is a version {version} record, and this wdsl reads up to {VERSION}: upgrade wdsl"
            )
        record = _decode(path, text)
    except UnicodeError:
        raise InputError(f"{path} is not a wdsl record: it is not text") from None
    except msgspec.ValidationError as error:
        raise InputError(f"{path} is not a wdsl record: {error}") from None
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"{path} is not a wdsl record, or is cut short: {error}") from None
    if damage := _damage(record):
        raise InputError(f"{path} is damaged: {damage}")
    return record


def _decode(path: PathLike, text: str) -> Record:
    """A later wdsl may add types, kinds of block and other words without changing the record's version."""
    try:
        record = msgspec.json.decode(text, type=Record)
    except msgspec.ValidationError as error:
        raise InputError(f"this wdsl cannot read {path}: {error}; {_UPGRADE}") from None
    types = {getattr(result.case, operand, "f32") for result in record.results for operand in "abc"}
    if unknown := types - PLAIN_TYPES.keys() - QUANTIZED.keys():
        raise InputError(
            f"{path} has the type {min(unknown)[:40]!r}, which this wdsl does not know; {_UPGRADE}"
        )
    return record


def _read_bytes(path: Path) -> bytes:
    try:
        if path.is_char_device():
            raise InputError(f"{path} is a device, not a record")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def _damage(record: Record) -> str | None:
    """Find what is wrong in ways that the types cannot rule out, and that readers would trip over."""
    if record.version < 1:
        return f"there is no version {record.version}"
    for index, result in enumerate(record.results):
        times: list[float | None] = [end(each) for each in result.samples if each for end in (min, max)]
        times += [*result.calibration_seconds, result.seconds, result.rate, result.speedup]
        times += [*result.round_speedups, *(result.speedup_interval or ())]
        times += [figure for group in result.groups or () for figure in (group.seconds, group.rate)]
        if any(time is not None and not 1e-100 < time < 1e100 for time in times):
            return f"result {index} has a time or a rate that is not a positive number"
        if result.status == "ok" and not (
            result.seconds and result.rate and result.plan and result.samples and all(result.samples)
        ):
            return f"result {index} is ok but lacks its plan or its times"
        if result.baseline_index is not None and not 0 <= result.baseline_index < len(record.results):
            return f"result {index} has a baseline that is not in the record"
        if result.kind != result.case.kind:
            return f"result {index} is a {result.kind} with the fields of a {result.case.kind}"
        if result.rate and not result.seconds:
            return f"result {index} has a rate but no time"
        if field := _impossible_field(result.case):
            return f"result {index} has an impossible value for {field}"
    return None


def _impossible_field(case: Case) -> str | None:
    counts = [
        (name, getattr(case, name))
        for name, field in KINDS[case.kind].fields.items()
        if field.domain == COUNT
    ]
    counts += [("tile", size) for size in getattr(case, "tile", ())]
    for field, count in [*counts, *(("params", abs(value) or 1) for value in case.backend.params.values())]:
        if not 0 < count <= 2**63:
            return field
    return None
