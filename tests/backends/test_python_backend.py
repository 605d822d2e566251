import numpy as np
import pytest

from tests.cases import matmul
from tests.harness import checks, job_for, measured
from wdsl.base.errors import InputError, UnavailableError
from wdsl.base.resources import bundled
from wdsl.model import Backend


def run(directory, text, *case, call="mine.py:prepare", **fields):
    (directory / "mine.py").write_text(text)
    backend = Backend("python", call=call)
    return checks(job_for(matmul(*(case or (3, 4, 32)), backend=backend, **fields), directory=directory))


@pytest.mark.parametrize(
    ("a", "fields", "seen"),
    [
        ("f16", {"layout": "nt", "pad": 2}, "float16 (3, 32) float16 (32, 4)"),
        ("bf16", {"batch": 2}, "float32 (2, 3, 32) float32 (2, 32, 4)"),
        ("q8_0", {}, "uint8 (3, 34) float32 (32, 4)"),
    ],
)
def test_the_function_gets_matrices_as_a_dump_has_them(tmp_path, a, fields, seen):
    text = "def prepare(a, b): raise LookupError(f'{a.dtype} {a.shape} {b.dtype} {b.shape}')"
    with pytest.raises(LookupError) as raised:
        run(tmp_path, text, 3, 4, 32, a, **fields)
    assert str(raised.value) == seen


def test_the_file_imports_its_neighbours_and_may_change_its_arrays(tmp_path):
    (tmp_path / "neighbour_of_mine.py").write_text("def multiply(a, b): return a @ b")
    text = (
        "from neighbour_of_mine import multiply\n"
        "def prepare(a, b):\n    a *= 2\n    b /= 2\n    return lambda: multiply(a, b)"
    )
    plan, exact, bounded = run(tmp_path, text)
    assert (plan.kernel, exact.fault, bounded.fault) == ("prepare", None, None)


@pytest.mark.parametrize(
    ("text", "call", "words"),
    [
        ("", "mine.py", "file.py:function"),
        ("", "absent.py:prepare", "names no file"),
        ("prepare = 3", "mine.py:prepare", "has no function `prepare`"),
        ("def prepare(a, b): return a @ b", "mine.py:prepare", "must return a function"),
        ("def prepare(a, b): return lambda: None", "mine.py:prepare", "returned NoneType"),
        ("def prepare(a, b): return lambda: {}", "mine.py:prepare", "returned dict"),
        ("def prepare(a, b): return lambda: (a @ b).T", "mine.py:prepare", r"\[4, 3\]; c is .* \[3, 4\]"),
    ],
)
def test_a_broken_contract_is_explained(tmp_path, text, call, words):
    with pytest.raises(InputError, match=words):
        run(tmp_path, text, call=call)


@pytest.mark.parametrize("scalar", ["alpha", "beta"])
def test_scalars_are_a_skip(tmp_path, scalar):
    with pytest.raises(UnavailableError, match=scalar):
        run(tmp_path, "", **{scalar: 2})


def test_the_bundled_example_is_correct():
    case = matmul(5, 6, 7, backend=Backend("python", call="split_k.py:prepare"))
    _, exact, bounded = checks(job_for(case, directory=bundled("workloads", "own-kernel")))
    assert (exact.fault, bounded.fault) == (None, None)


def round_of(directory, product, a, **request):
    (directory / "mine.py").write_text(f"def prepare(a, b): return lambda: {product}")
    case = matmul(20, 6, 64, a, backend=Backend("python", call="mine.py:prepare"), reps=1)
    return measured(case, directory, **request)


def test_a_result_that_is_narrower_than_c_is_named_as_the_cause(tmp_path):
    measurement = round_of(tmp_path, "a @ b", "f16")
    assert measurement.status == "wrong"
    assert "the function returned f16 where c is f32" in measurement.reason


@pytest.mark.parametrize(
    ("a", "given"), [("bf16", "a and b as f32"), ("f8_e4m3", "a and b as f32"), ("f32", None)]
)
def test_the_plan_states_what_the_function_was_given(tmp_path, a, given):
    measurement = round_of(tmp_path, "a @ b", a)
    assert (measurement.status, measurement.plan.details.get("given")) == ("ok", given)
    assert any("was given a and b as f32" in warning for warning in measurement.warnings) == bool(given)


def test_a_dump_of_the_exact_pass_shows_its_fault(tmp_path):
    """Only large values of a go wrong, which the timed operands do not have."""
    measurement = round_of(tmp_path, "a.clip(-9, 9) @ b", "f32", dump=str(tmp_path / "case.npz"))
    assert measurement.reason.startswith("exact pass, wide a set")
    with np.load(measurement.dump) as dump:
        a, b = dump["a"].astype(np.float64), dump["b"]
        assert np.array_equal(dump["expected"], a @ b)
        assert np.array_equal(dump["c"], a.clip(-9, 9) @ b)
        assert not np.array_equal(dump["c"], dump["expected"])
