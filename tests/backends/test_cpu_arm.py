"""Whole products on the Arm paths, cross-compiled and verified under qemu-user."""

import pytest

from tests import arm
from tests.backends.cpu_cases import UNEVEN
from tests.cases import matmul
from tests.harness import job_for
from wdsl import verify
from wdsl.backends.cpu.matmul import phase_tasks
from wdsl.backends.cpu.problem import Problems, defines
from wdsl.formats import BLOCK_FORMATS
from wdsl.hardware.cpu import team
from wdsl.hardware.cpu.memory import HostMemory
from wdsl.model import Backend, Timing

CPUS = {"neon": "cortex-a53", "dotprod": "cortex-a76", "i8mm": "max"}
"""The first two lack the next path's instructions."""

# Between them the cases have every encodable format, and for each path every kind of coding in both regimes.
BLOCKS = {
    "neon": [("q8_0", 13), ("q4_K", 1), ("q3_K", 13), ("iq4_nl", 3), ("iq1_s", 1)],
    "dotprod": [("q6_K", 13), ("q4_0", 1), ("q5_1", 13), ("q2_K", 2), ("mxfp4", 13), ("nvfp4", 1)],
    "i8mm": [("q8_0", 3), ("q5_K", 13), ("iq4_xs", 13), ("q4_1", 1), ("q5_0", 4), ("iq3_s", 13)],
}
PLAIN = [
    ("neon", "f32", 13, {"layout": "tn", "c": "f16"}),
    ("neon", "f64", 13, {"layout": "nt"}),
    ("neon", "f16", 2, {"b": "bf16"}),
    ("neon", "i8", 13, {}),
    ("neon", "u8", 1, {"b": "i8"}),
    ("dotprod", "u8", 13, {"layout": "nn"}),
    ("dotprod", "i8", 3, {"layout": "tt", "b": "u8"}),
    ("i8mm", "u8", 13, {"b": "i8"}),
    ("i8mm", "i8", 5, {"layout": "nt"}),
]


class Emulated(Problems):
    """A runnable of one thread, through the same team.c as on the host."""

    def __init__(self, job, program):
        strip_rows = program.call("wdsl_strip_rows") if job.case.a in BLOCK_FORMATS else 0
        super().__init__(job, strip_rows, HostMemory(new_bytes=program.allocate))
        self.add_scratch(program.call("wdsl_scratch_bytes", self.address))
        tasks = phase_tasks(job.kernel_file, lambda phase: program.call("wdsl_tasks", self.address, phase))
        self._schedule = program.share(
            team.Schedule.of(program.addresses["wdsl_task"], self.address, 1, tasks)
        )
        self._program = program

    def run(self, calls):
        self._schedule.rewind(calls)
        self._program.call("wdsl_lead", self._schedule)
        return Timing(0.0)


def assert_correct_on_arm(path, a, n, k, **fields):
    backend = Backend("cpu", path=path, threads=1)
    fields = {"batch": 2, "alpha": 2, "beta": -1} | fields
    job = job_for(matmul(37, n, k, a, backend=backend, **fields), target=arm.target())
    functions = ["wdsl_lead", "wdsl_task", "wdsl_tasks", "wdsl_scratch_bytes"]
    functions += ["wdsl_strip_rows"] * (a in BLOCK_FORMATS)
    macros = defines(job.case, job.plan)
    with arm.program([job.kernel_file, team.SOURCE], functions, [path], macros, CPUS[path]) as program:
        runnable, verifier = Emulated(job, program), verify.verifier(job)
        exact = verifier.exact_pass(runnable)
        runnable.load(verifier.operands)
        runnable.run(1)
        assert (exact.fault, verifier.bounded_pass(runnable, 1).fault) == (None, None)
        assert exact.strength == "full" or not job.case.format.encodable


@pytest.mark.parametrize(("path", "a", "n"), [(path, *case) for path in BLOCKS for case in BLOCKS[path]])
def test_block_formats(path, a, n):
    assert_correct_on_arm(path, a, n, 1024 + BLOCK_FORMATS[a].block_values)


@pytest.mark.parametrize(("path", "a", "n", "fields"), PLAIN)
def test_plain_types(path, a, n, fields):
    assert_correct_on_arm(path, a, n, 1101, pad=3, **fields)


@pytest.mark.parametrize(
    ("path", "a", "fields"),
    [
        ("neon", "q4_1", {"bias": True, "activation": "gelu", "c": "f16"}),
        ("neon", "f16", {"bias": True, "activation": "silu", "b_per": "slot"}),
        ("neon", "f64", {"activation": "gelu", "layout": "nn"}),
        ("neon", "u8", {}),
        ("dotprod", "q4_K", {"activation": "relu"}),
        ("i8mm", "q6_K", {"b_per": "slot", "bias": True, "beta": 0}),
        ("i8mm", "mxfp4", {}),
    ],
)
def test_experts_with_tiles_of_every_width(path, a, fields):
    assert_correct_on_arm(path, a, k=1280, batch=1, **UNEVEN, **fields)


def test_a_shared_a_with_a_bias():
    assert_correct_on_arm("neon", "f32", 13, 301, a_batch=1, layout="tt", bias=True, activation="relu")


@pytest.mark.parametrize(
    ("features", "a", "path"),
    [
        (("neon",), "q4_K", "neon"),
        (("neon", "dotprod"), "i8", "dotprod"),
        (("neon", "dotprod", "i8mm"), "q4_K", "i8mm"),
        (("neon", "dotprod", "i8mm"), "f32", "neon"),
    ],
)
def test_the_plan_takes_the_best_path_that_the_cpu_has(features, a, path):
    assert job_for(matmul(512, 512, 512, a), target=arm.target(features)).plan.path == path
