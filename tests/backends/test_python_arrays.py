"""The `python` backend's `arrays`, `device`, `threads` and `params`. Cases on a GPU skip without one."""

import importlib.util
from pathlib import Path

import pytest

import wdsl
from tests.cases import matmul
from tests.harness import checks, job_for, measured, missing
from wdsl.base.errors import InputError, UnavailableError
from wdsl.base.resources import bundled
from wdsl.model import Backend

HERE = Path(__file__).parent
each_device = pytest.mark.parametrize("device", ["cpu", "cuda"])


@pytest.fixture(autouse=True)
def pytorch():
    if not importlib.util.find_spec("torch"):
        missing("torch", "PyTorch is not installed")


def backend(call="mine.py:prepare", arrays="torch", **options):
    return Backend("python", call=call, arrays=arrays, **options)


def seen(directory, expression, case):
    (directory / "mine.py").write_text(f"def prepare(a, b, **more): raise LookupError({expression})")
    with pytest.raises(LookupError) as raised:
        checks(job_for(case, directory=directory))
    return raised.value.args[0]


@each_device
@pytest.mark.parametrize(
    ("a", "fields", "given"),
    [
        ("bf16", {"layout": "nt", "pad": 2}, "torch.bfloat16 (1, 5) torch.bfloat16 (6, 1)"),
        ("f8_e4m3", {"batch": 2}, "torch.float8_e4m3fn (96, 32, 1) torch.float8_e4m3fn (128, 1, 32)"),
        ("q8_0", {"b": "f16"}, "torch.uint8 (34, 1) torch.float16 (1, 32)"),
    ],
)
def test_operands_arrive_in_their_true_types_and_strides(tmp_path, device, a, fields, given):
    case = matmul(3, 4, 32, a, backend=backend(device=device), **fields)
    text = "f'{a.dtype} {a.stride()} {b.dtype} {b.stride()} {a.device.type} {b.device.type}'"
    assert seen(tmp_path, text, case) == f"{given} {device} {device}"


def test_numpy_gives_true_types_if_it_is_named(tmp_path):
    assert (
        seen(tmp_path, "a.dtype.name", matmul(3, 4, 8, "bf16", backend=backend(arrays="numpy"))) == "bfloat16"
    )


def round_of(function, device, a="f32", **fields):
    call = f"framework_functions.py:{function}"
    return measured(matmul(96, 40, 128, a, backend=backend(call, device=device), reps=3, **fields), HERE)


@each_device
@pytest.mark.parametrize(("a", "fields"), [("f32", {"batch": 2, "pad": 3}), ("bf16", {"c": "bf16"})])
def test_a_product_verifies(device, a, fields):
    measurement = round_of("plain", device, a, **fields)
    assert (measurement.status, measurement.plan.details) == ("ok", {})
    assert measurement.plan.clock == {"cpu": "host", "cuda": "device"}[device]


@each_device
@pytest.mark.parametrize("function", ["every_second_call", "kept_by_version"])
def test_a_call_that_skips_work_is_wrong(device, function):
    assert round_of(function, device).status == "wrong"


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        ("joined", ""),
        ("with_a_wait", "cannot capture"),
        ("never_joined", "cannot capture"),
        ("unseen", "misses"),
    ],
)
def test_work_that_a_graph_cannot_hold_is_timed_call_by_call(function, reason):
    measurement = round_of(function, "cuda")
    assert measurement.status == "ok"
    uncaptured = measurement.plan.details.get("uncaptured", "")
    assert reason in uncaptured and bool(reason) == bool(uncaptured)
    assert any("launch cost" in warning for warning in measurement.warnings) == bool(reason)


@pytest.mark.parametrize(
    ("product", "is_captured"), [("a @ b", False), ("(a[:, :, None] * b[None]).sum(axis=1)", True)]
)
def test_cupy(tmp_path, product, is_captured):
    """CuPy refuses to call cuBLAS during a capture."""
    (tmp_path / "mine.py").write_text(f"def prepare(a, b): return lambda: {product}")
    case = matmul(33, 9, 70, backend=backend(arrays="cupy", device="cuda"), pad=1, reps=3)
    measurement = measured(case, tmp_path)
    assert (measurement.status, "uncaptured" not in measurement.plan.details) == ("ok", is_captured)


def test_the_triton_example_is_correct():
    triton = backend("triton_tiles.py:prepare", device="cuda", params={"tile_n": 64})
    case = matmul(300, 70, 203, "f16", c="f16", backend=triton, reps=3)
    measurement = measured(case, bundled("workloads", "own-kernel"))
    assert (measurement.status, measurement.plan.details) == ("ok", {})
    assert measurement.plan.params == {"tile_m": 128, "tile_n": 64, "tile_k": 64, "warps": 8}


def test_threads_hold_while_the_case_runs(tmp_path):
    import torch

    before = torch.get_num_threads()
    (tmp_path / "mine.py").write_text(
        "import threadpoolctl, torch\ndef prepare(a, b):\n"
        "    pools = lambda: [pool['num_threads'] for pool in threadpoolctl.threadpool_info()]\n"
        "    return lambda: a @ b * max(torch.get_num_threads(), *pools())"
    )
    plan, exact, _ = checks(job_for(matmul(3, 4, 8, backend=backend(threads=1)), directory=tmp_path))
    assert (plan.threads, exact.fault, torch.get_num_threads()) == (1, None, before)
    assert job_for(matmul(3, 4, 8, backend=backend()), directory=tmp_path).plan.threads is None


LISTED = """from typing import Literal
def prepare(a, b, parts: Literal[1, 2, 4] = 2, *, other: int = 0, flag: Literal[False, True] = False):
    assert parts != 4
    return lambda: sum(a[:, part::parts] @ b[part::parts] for part in range(parts))
"""


def test_params_reach_the_function(tmp_path):
    assert seen(tmp_path, "more", matmul(3, 4, 8, backend=backend(params={"tile": -7}))) == {"tile": -7}


def test_an_activation_reaches_a_function_that_takes_any_keyword(tmp_path):
    case = matmul(3, 4, 8, backend=backend(), activation="relu")
    assert seen(tmp_path, "more", case) == {"activation": "relu"}


def test_a_value_that_the_function_does_not_list_is_a_skip(tmp_path):
    (tmp_path / "mine.py").write_text(LISTED)
    plan = job_for(matmul(3, 4, 8, backend=backend(params={"other": 9})), directory=tmp_path).plan
    assert plan.params == {"other": 9, "parts": 2, "flag": 0}
    with pytest.raises(UnavailableError, match="takes parts = 1, 2, 4, not 3"):
        job_for(matmul(3, 4, 8, backend=backend(params={"parts": 3})), directory=tmp_path)


def test_tune_searches_the_listed_values(tmp_path):
    (tmp_path / "mine.py").write_text(LISTED)
    (tmp_path / "bench.wl").write_text(
        'wdsl 1\nmatmul x { shape = 8x8x8; backend = python(call = "mine.py:prepare", params(flag = true)) }'
    )
    [tuning] = wdsl.tune(wdsl.load(tmp_path / "bench.wl"), budget_seconds=100, allow_code=True)
    assert {trial.params["parts"]: bool(trial.seconds) for trial in tuning.trials} == {
        1: True,
        2: True,
        4: False,
    }


@pytest.mark.parametrize("options", ["arrays = numpy, device = cuda", "arrays = cupy, device = cpu"])
def test_arrays_that_cannot_lie_on_the_device_are_an_error(options):
    with pytest.raises(wdsl.InputError, match="cannot lie on"):
        wdsl.loads(f'wdsl 1\nmatmul x {{ shape = 8x8x8; backend = python(call = "f.py:g", {options}) }}')


def test_cupy_needs_no_device():
    workload = wdsl.loads(
        'wdsl 1\nmatmul x { shape = 8x8x8; backend = python(call = "f.py:g", arrays = CuPy) }'
    )
    assert str(workload.entries[0].case.backend) == 'python(device = cuda, call = "f.py:g", arrays = cupy)'


def test_a_parameter_that_the_function_lacks_is_named(tmp_path):
    (tmp_path / "mine.py").write_text("def prepare(a, b): return lambda: a @ b")
    with pytest.raises(InputError, match="has no parameter `tile`"):
        measured(matmul(3, 4, 8, backend=backend(params={"tile": 7})), tmp_path)
