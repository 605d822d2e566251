"""Made-up records, for tests of reports and comparisons."""

import statistics

from msgspec.structs import replace

from tests.cases import matmul
from wdsl.model import Check, Plan, Record, Result
from wdsl.model.record import VERSION, Environment, Group, Provenance


def result(name="block", case=None, rounds=(1e-3, 1e-3, 1e-3), *, plan=(), **fields):
    """A good result whose rounds have these median times. `plan` changes fields of the plan."""
    case = case or matmul(256, 256, 256)
    backend = case.backend
    seconds = statistics.median(rounds)
    planned = {
        "backend": backend.name,
        "device": "Test CPU",
        "path": backend.path,
        "mul": "f32",
        "acc": "f32",
    }
    defaults = {
        "plan": Plan(**planned | {"kernel": f"{backend.name}_{backend.path or 'default'}"} | dict(plan)),
        "status": "ok",
        "seconds": seconds,
        "rate": case.operations / seconds,
        "bandwidth": (case.input_bytes + case.output_bytes) / seconds,
        "spread": 0.01,
        "samples": tuple((0.99 * median, median, 1.01 * median) for median in rounds),
        "exact": Check("full"),
        "bounded": Check("full"),
        "inputs_sha256": "0" * 64,
    }
    return Result(name=name, kind=case.kind, case=case, **defaults | fields)


def untimed(status, reason, name="block", case=None, **fields):
    case = case or matmul(256, 256, 256)
    return Result(name=name, kind=case.kind, case=case, status=status, reason=reason, **fields)


def over_groups(rates, size=2, **fields):
    """A result under MPI, with a group for each rate; None is a wrong group."""
    groups = tuple(
        Group(
            ranks=tuple(range(place * size, (place + 1) * size)),
            device=f"GPU {place % 6}",
            seconds=rate and 1e9 / rate,
            rate=rate,
            status="ok" if rate else "wrong",
            host=f"node{place // 6}",
        )
        for place, rate in enumerate(rates)
    )
    case = matmul(1024, 1024, 1024, ranks=size * len(groups), group=size)
    return replace(result("gemm", case), groups=groups, **fields)


def record(*results, complete=True, source=None, **environment):
    return Record(
        version=VERSION,
        complete=complete,
        source=source or Provenance(),
        environment=Environment(**environment),
        results=results,
    )
