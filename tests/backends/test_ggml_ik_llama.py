"""ik_llama.cpp as a ggml. Most of these need WDSL_TEST_IK_LLAMA_LIB to name a build of it."""

import os
from contextlib import closing

import pytest

from tests.cases import matmul
from tests.harness import assert_correct, checks, job_for, missing, target_of
from wdsl import backends, verify
from wdsl.backends.peers.ggml import ik_llama as ik
from wdsl.base.errors import UnavailableError
from wdsl.formats import BLOCK_FORMATS
from wdsl.model import Backend

ABSENT = ("tq1_0", "tq2_0", "nvfp4", "q2_0")
NEVER_REPACKED = ("q4_1", "q5_1", "mxfp4", "iq1_s", "iq1_m", "q1_0")
WRONG_UNLESS_REPACKED = ("iq4_xs", "iq3_xxs")


def ik_llama(**options):
    if not (lib := os.environ.get("WDSL_TEST_IK_LLAMA_LIB")):
        missing("ik_llama", "WDSL_TEST_IK_LLAMA_LIB is not set")
    return Backend("ggml", lib=lib, **options)


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        ("", "nor ik_llama.cpp's ggml"),
        ("an early ggml", "nor ik_llama.cpp's ggml"),
        ("iqk_repack_tensor, but damaged", "cannot load libggml"),
    ],
)
def test_a_lone_libggml_is_loaded_only_if_it_is_the_forks(tmp_path, content, reason):
    (tmp_path / "ggml" / "src").mkdir(parents=True)
    (tmp_path / "ggml" / "src" / "libggml.so").write_text(content)
    with pytest.raises(UnavailableError, match=reason):
        backends.module("ggml").probe(Backend("ggml", lib=str(tmp_path)))


def test_the_target_names_the_fork():
    assert target_of(ik_llama()).versions["ggml"] == "ik_llama.cpp"


def test_only_its_cpu_runs():
    with pytest.raises(UnavailableError, match="only on the CPU"):
        backends.module("ggml").probe(ik_llama(device="cuda"))


def has_avx512():
    """The fork's kernels for it have faults of their own."""
    return "avx512_vnni" in target_of(ik_llama()).features


@pytest.mark.parametrize("name", BLOCK_FORMATS)
@pytest.mark.parametrize(("n", "repack"), [(1, False), (13, False), (1, True), (77, True)])
def test_each_block_format(name, n, repack):
    case = matmul(80, n, 512, name, backend=ik_llama(repack=repack))
    if name in ABSENT or (repack and name in NEVER_REPACKED):
        with pytest.raises(UnavailableError, match=f"has no {name}" if name in ABSENT else "does not repack"):
            assert_correct(case)
    elif has_avx512() and (name == "q8_0" or (name == "iq2_s" and n >= 16)):
        assert checks(job_for(case))[1].fault
    elif repack or name not in WRONG_UNLESS_REPACKED:
        assert assert_correct(case).kernel == ("mul_mat_repacked" if repack else "mul_mat")


@pytest.mark.parametrize(("name", "is_lossy"), [("q4_0", False), ("q4_K", False), ("q3_K", True)])
def test_rounding_the_weights_to_8_bits_is_caught(name, is_lossy):
    _, exact, _ = checks(job_for(matmul(128, 64, 512, name, backend=ik_llama(repack=False, threads=1))))
    assert bool(exact.fault) == is_lossy


@pytest.mark.parametrize(
    "fields",
    [
        {"batch": 4, "a_batch": 2},
        {"experts": 4, "used": 2},
        {"experts": 4, "used": 2, "bias": True, "activation": "silu"},
        {"bias": True, "activation": "relu"},
        {"lda": 768, "ldb": 520},
    ],
    ids=str,
)
@pytest.mark.parametrize("a", ["q4_0", "q5_K"])
@pytest.mark.parametrize("m", [17, 96])
def test_layers_on_three_threads(fields, a, m):
    assert_correct(matmul(m, 5, 512, a, backend=ik_llama(threads=3), **fields))


@pytest.mark.parametrize("a", ["f32", "f16", "bf16"])
@pytest.mark.parametrize("shape", [(17, 33, 72), (64, 8, 256)])
def test_each_plain_type(a, shape):
    case = matmul(*shape, a, b="f32", backend=ik_llama())
    if has_avx512() and a == "bf16" and case.k % 32:
        assert checks(job_for(case))[1].fault
    else:
        assert_correct(case)


def test_cold_copies_are_all_repacked():
    job = job_for(matmul(1024, 1, 4096, "q8_0", backend=ik_llama(repack=True), cache="cold"))
    assert checks(job, calls=job.plan.copies + 2)[2].fault is None


def test_a_sample_has_a_node_for_each_call_and_no_two_neighbours_alike():
    """The fork would quantize b only once for neighbouring products that share it."""
    job = job_for(matmul(16, 64, 4096, "q8_0", backend=ik_llama(repack=True, threads=1)))
    with closing(backends.module("ggml").prepare(job)) as runnable:
        runnable.load(verify.verifier(job).operands)
        graph = runnable._graphs[0]
        graph.run(5)
        nodes = ik._Graph.from_address(graph._graph)
        assert nodes.n_nodes == 5
        assert all(nodes.nodes[call] != nodes.nodes[call + 1] for call in range(4))
