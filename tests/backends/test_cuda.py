"""The `cuda` backend on an NVIDIA GPU; skipped without one. `test_manifests.py` covers every type."""

from contextlib import closing

import pytest

from tests.cases import matmul
from tests.cuda_cases import F8_CASES, FAMILIES, HOPPER_CASES, ragged
from tests.harness import assert_correct, checks, job_for, measured, target_of
from wdsl import backends, verify
from wdsl.base.errors import InputError, UnavailableError
from wdsl.base.resources import bundled
from wdsl.model import Backend
from wdsl.model.data import Constant, Uniform

ONE_THREAD = """extern "C" __global__ void matmul(const float *a, const float *b, float *c) {
    extern __shared__ float sums[];
    float *sum = sums + 20000;
    for (int i = 0; i < M * N; i++) {
        *sum = 0;
        for (int k = 0; k < K; k++) *sum += a[i % M * K + k] * b[i / M * K + k];
        c[i] = *sum;
    }
}"""


@pytest.fixture(autouse=True)
def target():
    return target_of("cuda")


def fitting(case, kernel, target):
    if kernel.partition("_")[0] in {"mma", "wgmma"}.difference(target.features):
        pytest.skip(f"{target.name} has no {kernel}")
    return job_for(case, kernel)


@pytest.mark.parametrize("kernel", FAMILIES)
def test_each_family_at_ragged_shapes(kernel, target):
    """`docs/contributing.md` runs this under compute-sanitizer."""
    for case in ragged(kernel):
        _, exact, bounded = checks(fitting(case, kernel, target))
        assert (exact.fault, bounded.fault) == (None, None)


@pytest.mark.parametrize("kernel", ["mma", "wgmma"])
@pytest.mark.parametrize("case", F8_CASES, ids=lambda case: case.a)
def test_eight_bit_floats_at_ragged_shapes(kernel, case, target):
    plan, exact, bounded = checks(fitting(case, kernel, target))
    assert (exact.fault, exact.strength, bounded.fault) == (None, "full", None)
    assert plan.mul == "f8_e4m3" or "mma_f8" not in target.features


@pytest.mark.parametrize("case", HOPPER_CASES, ids=lambda case: case.a)
def test_what_only_hopper_has(case, target):
    if "clusters" not in target.features:
        pytest.skip(f"{target.name} is not a Hopper")
    assert_correct(case)


@pytest.mark.parametrize("data", [Uniform(0, 1), Constant(1.875)])
def test_sums_of_eight_bit_floats_that_only_grow_keep_their_precision(data):
    assert_correct(matmul(256, 256, 4096, "f8_e4m3", backend="cuda", a_data=data, b_data=data))


@pytest.mark.parametrize(
    ("kernel", "n", "a", "params"),
    [
        ("mma_matvec", 2, "q8_0", {}),
        ("wgmma", 40, "fp8_block", {}),
        ("matvec_blocks", 1, "q8_0", {}),
        ("mma_blocks", 8, "q8_0", {}),
        ("wgmma_blocks", 40, "q8_0", {}),
        ("wgmma_blocks", 300, "q8_0", {"stream_k": 1}),
        ("wgmma", 300, "f16", {}),
    ],
)
def test_a_call_sees_all_that_the_one_before_it_wrote(kernel, n, a, params, target):
    """With beta = 1 each call adds to C, so calls that overlapped would lose sums. They fill two graphs."""
    case = matmul(1024, n, 2048, a, backend=Backend("cuda", params=params), beta=1.0, cache="cold")
    job = fitting(case, kernel, target)
    operands = verify.verifier(job).operands
    outputs = []
    with closing(backends.module("cuda").prepare(job)) as runnable:
        for runs in ([1100], [1] * 1100):
            runnable.load(operands)
            timings = list(map(runnable.run, runs))
            outputs.append(runnable.read("c").copy())
    assert outputs[0].tobytes() == outputs[1].tobytes()
    assert all(0 < timing.device_seconds <= timing.host_seconds for timing in timings)


@pytest.mark.parametrize("n", [1, 40])
def test_a_whole_round_with_cold_weights(n):
    measurement = measured(matmul(4096, n, 4096, "q4_K", b="f16", backend="cuda", cache="cold", reps=3))
    assert (measurement.status, measurement.plan.clock) == ("ok", "device")
    assert measurement.plan.copies > 1


def test_the_bundled_example_is_correct():
    case = matmul(
        37, 21, 50, "f16", backend=Backend("cuda", kernel="cuda.toml"), batch=2, beta=2.0, layout="nt"
    )
    _, exact, bounded = checks(job_for(case, directory=bundled("workloads", "own-kernel")))
    assert (exact.fault, bounded.fault) == (None, None)


def own(directory, source, size=1, shared_bytes=80004):
    (directory / "mine.cu").write_text(source)
    (directory / "mine.toml").write_text(
        '[[kernel]]\nname = "mine"\nsource = "mine.cu"\ntypes = [{ mul = "f32", acc = "f32" }]\n'
        f"groups = [1]\ngroup_size = [{size}]\ndynamic_shared_bytes = {shared_bytes}"
    )
    return measured(matmul(5, 6, 7, backend=Backend("cuda", kernel="mine.toml"), reps=1), directory)


def test_dynamic_shared_memory_goes_past_48_kib(tmp_path):
    assert own(tmp_path, ONE_THREAD).status == "ok"


def test_a_kernel_that_skips_finished_outputs_is_wrong(tmp_path):
    assert own(tmp_path, ONE_THREAD.replace("c[i] =", "if (isnan(c[i])) c[i] =")).status == "wrong"


@pytest.mark.parametrize("change", [('extern "C" ', ""), ("float *c)", "float *c, int more)")])
def test_another_signature_is_explained(tmp_path, change):
    with pytest.raises(InputError, match="with a pointer for each"):
        own(tmp_path, ONE_THREAD.replace(*change))


@pytest.mark.parametrize(
    ("launch", "words"), [({"size": 2048}, "2,048 threads"), ({"shared_bytes": 1 << 20}, "of shared memory")]
)
def test_a_launch_past_the_limits_is_a_skip(tmp_path, launch, words):
    with pytest.raises(UnavailableError, match=words):
        own(tmp_path, ONE_THREAD, **launch)
