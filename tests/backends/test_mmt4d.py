from contextlib import closing

import numpy as np
import pytest
from msgspec.structs import replace

from tests import arm
from tests.cases import without_guards
from tests.harness import assert_correct, checks, job_for, target_of
from wdsl import backends, catalog, verify
from wdsl.backends.cpu import mmt4d
from wdsl.backends.peers import iree
from wdsl.backends.tiles import TileCalls
from wdsl.base.errors import UnavailableError
from wdsl.model import Backend, Job, Mmt4d
from wdsl.planning.lower import lower

X86 = [
    ("avx2", "f32", (8, 8, 1)),
    ("avx2", "i8", (8, 8, 2)),
    ("avx512", "f32", (16, 16, 1)),
    ("avx512", "i8", (16, 16, 2)),
    ("avx512_vnni", "i8", (16, 16, 2)),
    ("avx512_vnni", "i8", (16, 16, 4)),
    ("avx512_bf16", "bf16", (16, 16, 2)),
]
ARM = [
    ("neon", "f32", (8, 8, 1)),
    ("neon", "i8", (8, 8, 1)),
    ("dotprod", "i8", (8, 8, 4)),
    ("i8mm", "i8", (8, 8, 8)),
]
PORTABLE = [("generic", "f32", (8, 8, 1)), ("generic", "i8", (3, 5, 7)), ("generic", "bf16", (6, 20, 2))]
SIZES = [{"k": 1}, {"m": 2, "n": 3, "k": 67}, {"m": 3, "n": 1, "k": 32, "accumulate": True}]


def case_on(backend, path, a, tile, **fields):
    return Mmt4d(backend=Backend(backend, path=path), a=a, tile=tile, **fields)


def assert_correct_where_present(backend, path, a, tile):
    if path != "generic" and path not in target_of(backend).features:
        pytest.skip(f"this CPU lacks {path}")
    for sizes in SIZES:
        assert assert_correct(case_on(backend, path, a, tile, **sizes)).path == path


@pytest.mark.parametrize(("path", "a", "tile"), X86 + PORTABLE)
def test_kernel(path, a, tile):
    assert_correct_where_present("cpu", path, a, tile)


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("path", "a", "tile"), [row for row in X86 + ARM + PORTABLE if row[2] != (16, 16, 4)]
)
def test_iree(path, a, tile):
    assert_correct_where_present("iree", path, a, tile)


@pytest.mark.heavy
@pytest.mark.parametrize(("path", "a", "tile"), ARM)
def test_iree_has_each_arm_ukernel_that_its_manifest_lists(path, a, tile):
    target_of("iree")
    assert iree.compiled_module(Mmt4d(a=a, tile=tile), 1, path, "aarch64")


@pytest.mark.heavy
def test_iree_is_refused_where_it_would_fall_back_to_scalar_code():
    target_of("iree")
    with pytest.raises(UnavailableError, match="no avx2 ukernel"):
        iree.compiled_module(Mmt4d(tile=(1, 1, 1)), 1, "avx2", "x86_64")


@pytest.mark.parametrize(("path", "a", "tile"), X86)
def test_x86_kernel_builds_whatever_this_cpu_has(path, a, tile):
    if "x86_64" not in target_of("cpu").features:
        pytest.skip("not an x86 machine")
    case = case_on("cpu", path, a, tile)
    target = replace(target_of("cpu"), features=(path,))
    with closing(mmt4d.prepare(job_for(case, target=target))) as runnable:
        assert runnable.plan.kernel_sha256


def emulated_program(job, cpu):
    sources = [job.kernel_file, mmt4d.CALLS_SOURCE]
    return arm.program(sources, ["mmt4d_calls", "mmt4d_tile"], [job.plan.path], mmt4d.defines(job.case), cpu)


def emulated_runnable(job, program):
    runnable = TileCalls(job, program.allocate)
    arguments = [
        program.addresses["mmt4d_tile"],
        program.share(mmt4d.problem(job.case, job.plan)),
        *runnable.arrays,
    ]
    runnable.make_calls = lambda *calls: program.call("mmt4d_calls", *arguments, *calls)
    return runnable


@pytest.mark.parametrize(("path", "a", "tile"), ARM)
def test_arm_kernel_under_emulation(path, a, tile, monkeypatch):
    jobs = [job_for(case_on("cpu", path, a, tile, **sizes), target=arm.target()) for sizes in SIZES]
    with emulated_program(jobs[0], "cortex-a53" if path == "neon" else "max") as program:
        monkeypatch.setattr(mmt4d, "prepare", lambda job: emulated_runnable(job, program))
        for job in jobs:
            _, exact, bounded = checks(job)
            assert (exact.fault, bounded.fault) == (None, None)


def test_the_dotprod_kernel_really_needs_dotprod():
    job = job_for(case_on("cpu", "dotprod", "i8", (8, 8, 4)), target=arm.target())
    with emulated_program(job, "cortex-a53") as program, pytest.raises(arm.CrashError, match="Illegal"):
        emulated_runnable(job, program).run(1)


def test_every_row_of_the_manifest_is_tested():
    rows = [row for row in catalog.manifest("cpu").kernels if row.kind == "mmt4d"]
    listed = {(row.path, types.a) for row in rows for types in row.types}
    assert listed == {(path, a) for path, a, _ in X86 + ARM + PORTABLE}


def test_operands_have_the_layout_that_the_language_states():
    job = job_for(case_on("cpu", "generic", "i8", (3, 5, 7), m=2, n=4, k=6, accumulate=True))
    operands = verify.verifier(job).operands
    lhs, rhs = (
        operands["a"].reshape(2, 6, 3, 7).astype(np.int32),
        operands["b"].reshape(4, 6, 5, 7).astype(np.int32),
    )
    with closing(mmt4d.prepare(job)) as runnable:
        runnable.load(operands)
        runnable.run(3)
        gained = without_guards(runnable.read("c") - operands["c"])
    assert np.array_equal(gained, 3 * np.einsum("ikac,jkbc->ijab", lhs, rhs).ravel())


@pytest.mark.parametrize("backend", ["cpu", pytest.param("iree", marks=pytest.mark.heavy)])
def test_calls_rotate_through_the_copies_of_a_cold_case(backend):
    case = case_on(backend, "generic", "i8", (3, 5, 7), k=2, accumulate=True, cache="cold")
    job = job_for(case, target=replace(target_of(backend), cache_bytes=3 * case.input_bytes // 2))
    with closing(backends.module(backend).prepare(job)) as runnable:
        for copy, value in zip(runnable.copies, (1, 10, 100), strict=True):
            copy["a"][:], copy["b"][:], copy["c"][:] = value, 1, 0
        runnable.run(2)
        runnable.run(3)
        assert set(without_guards(runnable.read("c"))) == {14 * (1 + 10 + 100 + 1 + 10)}


def test_the_fastest_kernel_for_the_tile_is_the_default():
    def path(a, tile, features):
        return job_for(Mmt4d(a=a, tile=tile), target=arm.target(features)).plan.path

    assert path("i8", (16, 16, 2), ("avx2", "avx512", "avx512_vnni")) == "avx512_vnni"
    assert path("i8", (8, 8, 8), ("neon", "dotprod", "i8mm")) == "i8mm"
    assert path("i8", (8, 8, 8), ("neon",)) == "generic"


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("out[row * N0 + column] = (", "out[column * M0 + row] = ("),
        ("for (; k > 0;", "for (; k > 1;"),
        ("accumulate ? (sum_t)", "!accumulate ? (sum_t)"),
        ("    for (int64_t row = 0;", "    out[M0 * N0] = 0;\n    for (int64_t row = 0;"),
    ],
    ids=["transposed", "last step dropped", "accumulate inverted", "past the output"],
)
def test_a_fault_in_a_users_kernel_is_caught(right, wrong, tmp_path):
    bundled = job_for(case_on("cpu", "generic", "f32", (4, 8, 1)))
    source = bundled.kernel_file.read_text().replace('"tile.h"', '"mmt4d/tile.h"')
    assert right in source
    (tmp_path / "mine.c").write_text(source.replace(right, wrong))
    (tmp_path / "mine.toml").write_text(
        '[[kernel]]\nname = "mine"\nkind = "mmt4d"\nsource = "mine.c"\ntypes = [{ mul = "f32", acc = "f32" }]'
    )
    case = replace(bundled.case, backend=Backend("cpu", kernel="mine.toml"))
    plan = lower(case, bundled.target, catalog.read_manifest(tmp_path / "mine.toml"))
    _, exact, _ = checks(Job(case, plan, bundled.target, str(tmp_path)))
    assert exact.fault
