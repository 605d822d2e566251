"""Records with changed values, and what must hold of any that opens."""

import json
from functools import cache

from msgspec.structs import replace

import wdsl
from tests import records
from wdsl.model.record_file import record_json
from wdsl.report import render
from wdsl.report.compare.text import render_comparison

_WORKLOAD = """
rounds = 2; reps = 3; inner = 1; warmup = 1; backend = numpy
matmul sweep {
  m = [8, 16, 32]; n = 8; k = 32; calls = 3; a = [f32, q8_0]
  expect time == 1ms within 10% on "logged"
  expect rate >= 1 GFLOPS
}
matmul pair { shape = 8x8x8; baseline = numpy(threads = 1); expect speedup > 1; expect bandwidth > 1 GB/s }
mmt4d tile { tile = 8x8x1; k = 4 }
dot4 chain { lanes = 64; steps = 4; variant = alu }
"""
_VALUES = (
    *(0, 1, -1, 2, 2**31, 2**63, -(2**63), 10**30, 10**400, 0.5, -0.5, 1e-320, 1e-99, 1e99, 1e308, -1e308),
    *(
        None,
        True,
        False,
        "",
        " ",
        "x",
        "\n",
        "\x1b[2J|`<",
        "all",
        "ok",
        "wrong",
        "q4_K",
        "speedup",
        "w" * 300,
    ),
    *([], {}, [[]], [0], [1, 2, 3], [0, 0, 0], ["x"], {"x": 1}, {"name": []}),
)


@cache
def real_record():
    """From a run, with a result under MPI and two with no time beside it."""
    record = wdsl.run(wdsl.loads(_WORKLOAD))
    added = (
        records.over_groups([1e9, 2e9, None]),
        records.untimed("wrong", "why"),
        records.untimed("failed", ""),
    )
    return replace(record, results=record.results + added)


def _places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from _places(value[key])


def damaged_record(random, sound=None):
    """Still JSON: values are removed, repeated, swapped, or replaced, mostly by others of their type."""
    data = json.loads(record_json(sound or real_record()))
    for _ in range(random.choice((1, 1, 2, 3, 6))):
        places = list(_places(data))
        (parent, key), (other, other_key) = random.choice(places), random.choice(places)
        alike = [value for value in _VALUES if type(value) is type(parent[key])]
        match random.randrange(8):
            case 0:
                del parent[key]
            case 1 if isinstance(parent, list):
                parent.append(parent[key])
            case 2:
                parent[key] = json.loads(json.dumps(other[other_key]))
            case kind:
                parent[key] = json.loads(json.dumps(random.choice(alike if kind > 3 else _VALUES)))
    return json.dumps(data).encode()


def check_record(path, sound=None):
    """A record that opens can be shown, and compared with itself and with a sound one."""
    record, sound = wdsl.read_record(path), sound or real_record()
    comparisons = [wdsl.compare(*pair) for pair in ((record, record), (sound, record), (record, sound))]
    for format in ("table", "md", "csv"):
        assert render([record], format)
        assert all(render_comparison(comparison, format) for comparison in comparisons)
