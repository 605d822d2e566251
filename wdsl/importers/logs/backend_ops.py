"""Reads the console output and the SQL output of ggml's `test-backend-ops`."""

import csv
import math
import re

from wdsl.importers.problem import DAMAGED, LeftOutError, Product, integer, product, real
from wdsl.importers.source import TextSource
from wdsl.importers.tally import Options, Tally
from wdsl.importers.text import NumberedLines

_DEVICE = re.compile(r"device description:(.*)", re.IGNORECASE)
_SIGNATURE = re.compile(r"mul_mat(_id)?\(type_a=")
_INSERT = re.compile(r"insert\s{1,9}into\s{1,9}test_backend_ops\b", re.IGNORECASE)
_ROW = re.compile(r"\s*\(([^()]*)\)\s*values\s*\((.*)\)\s*;", re.IGNORECASE)
_SQL_SIGNATURE = re.compile(r"'mul_mat(?:_id)?',\s{0,9}'type_a=")
_LONGEST_ROW = 1 << 13
_ARGUMENT = re.compile(r"(\w{1,20})=(\[[^\]]{0,80}\]|[^,]{0,40})")
_TIME = re.compile(r"runs\s{1,20}-\s{1,20}([-+.0-9e]{1,30})\s{0,20}us/run")


def read(lines: NumberedLines, tally: Tally, _: Options) -> None:
    def read_line(line: str) -> None:
        lowered = line.lower()
        if start := _SIGNATURE.search(lowered):
            arguments, closed, outcome = lowered[start.start() :].partition(")")
            if not closed:
                raise LeftOutError(DAMAGED)
            time = _TIME.search(outcome)
            found = _product(dict(_ARGUMENT.findall(arguments)), bool(start[1]))
            # `runs` counts the benchmark's repeats, not an application's calls.
            tally.add(found, 1, real(time[1]) * 1e-6 if time else None)
        elif (insert := _INSERT.search(line)) and "'mul_mat" in lowered:
            _add_row(line[insert.end() : insert.end() + _LONGEST_ROW], tally)
        elif device := _DEVICE.search(line):
            tally.name_device(device[1])

    tally.read(lines, read_line)


def _add_row(statement: str, tally: Tally) -> None:
    """Reads `(COLUMNS) VALUES (...);`. Such a file gathers many runs, so a repeat is no further call."""
    if not (parts := _ROW.match(statement)):
        raise LeftOutError(DAMAGED)
    columns = [name.strip() for name in parts[1].lower().split(",")]
    values = next(csv.reader([parts[2]], quotechar="'", skipinitialspace=True))
    if len(columns) != len(values):
        raise LeftOutError(DAMAGED)
    row = dict(zip(columns, values, strict=True))
    operation = row.get("op_name", "").lower()
    if operation not in ("mul_mat", "mul_mat_id"):
        return
    found = _product(dict(_ARGUMENT.findall(row.get("op_params", "").lower())), operation == "mul_mat_id")
    tally.name_device(row.get("device_description") or f"logged {row.get('backend_name', '')}")
    has_run = "0" not in (row.get("supported"), row.get("passed"))
    tally.add_once(found, real(row.get("time_us", "0")) * 1e-6 if has_run else None)


def _product(arguments: dict[str, str], is_routed: bool) -> Product:
    def listed(key: str) -> list[int]:
        return [integer(item.strip()) for item in arguments.get(key, "1").strip("[]").split(",")]

    m, n, k = (integer(arguments.get(key)) for key in "mnk")
    a, b = arguments.get("type_a"), arguments.get("type_b")
    features = {
        "permuted operands": listed("per") != sorted(listed("per")),
        "strided views": any(arguments.get(key, "0") != "0" for key in ("v", "m_v", "pad")),
        "several outputs": arguments.get("o", "1") != "1",
    }
    dropped = [feature for feature, is_used in features.items() if is_used]
    if is_routed:
        experts, used = integer(arguments.get("n_mats")), integer(arguments.get("n_used", "1"))
        # `b` says whether a token's column is broadcast to its experts.
        b_per = "slot" if arguments.get("b") == "0" else "token"
        return product(m, n, k, 1, dropped, a=a, b=b, experts=experts, used=used, b_per=b_per)
    a_batch = math.prod(listed("bs"))
    batch = a_batch * math.prod(listed("nr"))
    row_length = integer(arguments.get("k_v", "0")) or None
    return product(m, n, k, batch, dropped, a=a, b=b, a_batch=a_batch, lda=row_length, ldb=row_length)


SOURCE = TextSource(
    name="test-backend-ops",
    title="a test-backend-ops log",
    block="ggml",
    read=read,
    recognizes=lambda text: _SIGNATURE.search(text) or _SQL_SIGNATURE.search(text),
    mark="device description:",
    advice="`test-backend-ops perf -o MUL_MAT` prints them",
)
