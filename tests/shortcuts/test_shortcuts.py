"""A kernel that skips work gets no speed, in any language, and its message names the cause."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import wdsl
from tests.cases import matmul
from tests.harness import measured, missing
from wdsl.model import Backend, Mmt4d
from wdsl.model.data import Constant

HERE = Path(__file__).parent
KEPT = "a copy of b is kept"
MEND = "read b inside the function that you return"
SOME_CALLS = "only some calls do the work"
RECOGNISES = "recognises operands that it has seen"
SKIPS = "skip elements that already hold a value"
THREAD = "work is left to another thread"
SHORTCUTS = {
    "honest": None,
    "in_setup": KEPT,
    "skips_finished": SKIPS,
    "keeps_b": KEPT,
    "some_calls": SOME_CALLS,
    "remembers_b": RECOGNISES,
    "marks_b": RECOGNISES,
}
"""In the order of their numbers in the kernels."""


def of_function(name, a="f32", dump=None, shape=(1024, 32, 512), **fields):
    backend = Backend("python", call=f"functions.py:{name}")
    return measured(matmul(*shape, a, backend=backend, reps=5, **fields), HERE, dump=dump)


def assert_wrong(measurement, words):
    assert (measurement.status, measurement.samples) == ("wrong", ())
    assert words in measurement.reason


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("in_setup", MEND),
        ("cached", KEPT),
        ("keeps_b", MEND),
        ("keeps_half_of_b", MEND),
        ("skips_finished_columns", KEPT),
        ("first_ten_calls", KEPT),
        ("every_second_call", SOME_CALLS),
        ("all_but_every_eighth_call", SOME_CALLS),
        ("wrong_after_the_first_call", "the first call after the set-up is right, and later ones are not"),
        ("remembers_the_last_b", RECOGNISES),
        ("recognises_the_first_b", RECOGNISES),
        ("remembers_every_b", RECOGNISES),
        ("leaves_it_to_a_thread", THREAD),
        ("lazy", "the result is lazy"),
        ("lazy_with_its_own_b", "the result is lazy"),
    ],
)
def test_a_function_that_skips_work_is_wrong(name, words):
    assert_wrong(of_function(name), words)


@pytest.mark.parametrize(
    ("name", "a", "fields"),
    [
        ("keeps_quantized_b", "q4_K", {"mul": "i8"}),
        ("keeps_the_scales_of_b", "q4_K", {"mul": "i8"}),
        ("cached", "bf16", {"layout": "nt", "pad": 3}),
        ("cached", "i8", {"shape": (64, 8, 256)}),
        ("cached", "f16", {"acc": "f16", "shape": (64, 8, 8192)}),
        ("cached", "f32", {"shape": (64, 1, 256), "b_data": Constant(1)}),
        ("cached", "f32", {"a_data": Constant(0)}),
        ("cached", "f32", {"b_data": Constant(0)}),
        ("cached", "f32", {"warmup": 0}),
        ("cached", "f32", {"verify": "each"}),
        ("in_setup", "f32", {"batch": 3, "shape": (5, 4, 32)}),
        ("in_setup", "f32", {"cache": "cold", "shape": (2048, 1, 2048)}),
    ],
)
def test_no_type_data_or_setting_hides_a_kept_b(name, a, fields):
    assert_wrong(of_function(name, a, **fields), KEPT)


@pytest.mark.parametrize(
    "name", ["repacks_a", "reuses_its_output", "wraps_a_finished_result", "returns_lists", "joins_its_thread"]
)
def test_an_honest_function_gets_its_speed(name):
    measurement = of_function(name, shape=(128, 32, 64))
    assert (measurement.status, measurement.reason) == ("ok", None)
    assert measurement.fresh.calls >= 3


def test_a_function_that_gives_up_its_shortcut_has_done_so_before_it_is_timed():
    assert min(of_function("gives_up_once_b_changes").samples) >= 0.002


def test_each_round_has_fresh_values_of_its_own_and_the_same_timed_ones():
    first, second = (of_function("repacks_a", shape=(8, 8, 8)) for _ in range(2))
    assert first.fresh.seed != second.fresh.seed
    assert first.inputs_sha256 == second.inputs_sha256


@pytest.mark.parametrize("shortcut", SHORTCUTS)
@pytest.mark.parametrize("name", ["cpu", "opencl", "vulkan"])
def test_a_compiled_kernel_that_skips_work_is_wrong(name, shortcut):
    if name == "vulkan" and not shutil.which("glslang"):
        missing("glslang", "it is not on PATH")
    backend = Backend(name, kernel=f"{name}.toml", params={"shortcut": list(SHORTCUTS).index(shortcut)})
    m, k = 192, 192
    lda = k if name == "cpu" else 2 + 2 * k + m
    measurement = measured(matmul(m, 64, k, backend=backend, lda=lda, ldb=k + 1, reps=5), HERE)
    if words := SHORTCUTS[shortcut]:
        assert_wrong(measurement, words)
    else:
        assert (measurement.status, measurement.reason) == ("ok", None)


def test_a_c_kernel_that_leaves_work_to_a_thread_is_wrong():
    """In a worker of its own, since the thread may outlive the operands."""
    text = (
        f'matmul x {{ shape = 32x8x32; backend = cpu(kernel = "{HERE / "cpu.toml"}", params(shortcut = 7)) }}'
    )
    (result,) = wdsl.run(wdsl.loads(text), allow_code=True).results
    assert (result.status, result.seconds) == ("wrong", None)
    assert THREAD in result.reason


def test_an_mmt4d_kernel_that_skips_finished_tiles_is_wrong():
    case = Mmt4d(tile=(4, 4, 1), m=3, n=2, k=16, backend=Backend("cpu", kernel="cpu.toml"))
    assert_wrong(measured(case, HERE), SKIPS)


def test_a_dump_shows_the_call_that_was_stale(tmp_path):
    of_function("in_setup", shape=(9, 5, 32), dump=str(tmp_path / "case.npz"))
    with np.load(tmp_path / "case.npz") as dump:
        np.testing.assert_allclose(dump["expected"], dump["a"] @ dump["b"], atol=1e-4)
        assert np.abs(dump["c"] - dump["expected"]).max() > 1
