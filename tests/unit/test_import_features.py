"""Traces, tuning files and tables of times, and the experts, epilogues and broadcasts of every source."""

import gzip
from random import Random

import pytest

import wdsl
from tests.importing import SAMPLES, entries, imported
from wdsl.importers.problem import LeftOutError, product
from wdsl.importers.tables.table import SOURCE
from wdsl.importers.tally import Tally
from wdsl.importers.writer import workload_text
from wdsl.model.routing import Counts

ONEDNN = (
    "onednn_verbose,exec,cpu,{},j,undef,src_f32::blocked:ab:f0 wei_f32::blocked:ab:f0 dst_f32::blocked:ab:f0"
)


def cases(content, fields, **options):
    found = entries(content, **options)
    return [tuple(getattr(entry.case, field) for field in fields.split()) for entry in found]


def microseconds(content):
    return [{each.on: round(each.limit * 1e6, 3) for each in entry.expects} for entry in entries(content)]


def notes(content):
    return "\n".join(imported(content).notes)


def test_a_trace_that_pytorch_wrote(tmp_path):
    torch = pytest.importorskip("torch")
    x, w, bias = torch.ones(2, 6, 32), torch.ones(48, 32), torch.ones(48)
    with torch.profiler.profile(record_shapes=True) as profile:
        for _ in range(2):
            torch.nn.functional.linear(x, w, bias)
        torch.nn.functional.linear(x.bfloat16(), w.bfloat16())
        torch.bmm(x, w.t().contiguous().expand(2, 32, 48))
        torch.baddbmm(torch.ones(2, 6, 6), x, x.mT, beta=0.5, alpha=2)
        torch._addmm_activation(bias, x[0], w.t(), use_gelu=True)
        x[0, :, :16] @ w[:, :16].t()
        w @ x[0, 0]
        torch.nn.functional.scaled_dot_product_attention(x[None], x[None], x[None])
    path = tmp_path / "trace.json.gz"
    profile.export_chrome_trace(str(path))
    assert set(cases(path, "m n k batch a_batch a layout lda beta bias activation calls")) == {
        (48, 12, 32, 1, 1, "f32", "tn", 32, 0, True, "none", 2),
        (48, 12, 32, 1, 1, "bf16", "tn", 32, 0, False, "none", 1),
        (48, 6, 32, 2, 1, "f32", "nn", 48, 0, False, "none", 1),
        (6, 6, 32, 2, 2, "f32", "tn", 32, 0.5, False, "none", 1),
        (48, 6, 32, 1, 1, "f32", "tn", 32, 0, True, "gelu", 1),
        (48, 6, 16, 1, 1, "f32", "tn", 32, 0, False, "none", 1),
        (48, 1, 32, 1, 1, "f32", "tn", 32, 0, False, "none", 1),
    }
    assert "left out: aten::_scaled_dot_product" in notes(path)


def test_on_a_gpu_a_traced_call_takes_as_long_as_its_kernels():
    assert cases(SAMPLES / "torch-trace.json", "m n k a") == [(96, 8, 64, "f16"), (32, 4, 16, "f32")]
    assert microseconds(SAMPLES / "torch-trace.json") == [{"NVIDIA L4": 12}, {}]


def test_a_compressed_file_that_is_cut_short_is_refused(tmp_path):
    (tmp_path / "shapes.gz").write_bytes(gzip.compress(b"m,n,k\n1,2,3\n")[:-9])
    with pytest.raises(wdsl.InputError, match="cut short"):
        imported(tmp_path / "shapes.gz")


def test_tunableop():
    assert cases(SAMPLES / "tunableop.csv", "m n k batch a b c layout lda mul bias") == [
        (1408, 12, 512, 1, "f16", "f16", "f16", "tn", 512, "auto", False),
        (192, 100, 320, 1, "f32", "f32", "f32", "nn", 256, "auto", False),
        (96, 8, 64, 1, "bf16", "bf16", "bf16", "tn", 64, "auto", True),
        (32, 16, 8, 6, "f32", "f32", "f32", "nt", 32, "tf32", False),
        (64, 16, 128, 1, "f8_e4m3", "f8_e5m2", "bf16", "tn", 128, "auto", False),
    ]
    assert microseconds(SAMPLES / "tunableop.csv")[:2] == [{"gfx942": 19.1}, {"gfx942": 13.2}]


def test_an_untuned_row_with_hipblaslt_s_parameters():
    row = (
        "GemmAndBiasTunableOp_Half_TN,tn_8_4_2,BLAS_PARAMS: - { function: matmul, M: 8, activation: GELU }\n"
    )
    assert cases(row * 2, "m bias activation calls") == [(8, True, "gelu", 1)]
    assert microseconds(row) == [{}]


def test_cublaslt():
    log = SAMPLES / "cublaslt.log"
    assert cases(log, "m n k batch a_batch a c layout ldb mul beta bias activation calls") == [
        (768, 40, 256, 1, 1, "bf16", "bf16", "tn", 320, "auto", 0, True, "gelu", 2),
        (32, 8, 64, 4, 1, "f32", "f32", "nt", 8, "tf32", 1, False, "none", 1),
        (16, 16, 32, 1, 1, "f8_e4m3", "f16", "tn", 32, "auto", 0, False, "none", 1),
    ]
    assert "dropped from 1 case: scales" in notes(log)


def test_cutlass_gives_the_time_of_the_fastest_sound_kernel():
    table = SAMPLES / "cutlass.csv"
    assert cases(table, "m n k batch a b c layout acc calls") == [
        (384, 640, 1152, 2, "bf16", "bf16", "f32", "tn", "f32", 1),
        (768, 320, 448, 1, "f16", "f16", "f16", "nn", "f32", 1),
    ]
    assert microseconds(table) == [{"logged": 40}, {"logged": 20}]
    assert "left out: spgemm" in notes(table)


def test_the_sql_of_backend_ops():
    sql = SAMPLES / "test-backend-ops.sql"
    assert cases(sql, "m a batch a_batch lda ldb experts b_per calls") == [
        (64, "q4_0", 6, 2, 320, 320, None, "token", 1),
        (32, "q2_0", 1, 1, 256, 256, 8, "token", 1),
        (16, "bf16", 1, 1, 32, 32, None, "token", 1),
    ]
    assert microseconds(sql) == [{"logged CPU": 30}, {"Some Card": 20}, {}]


def test_products_with_different_numbers_of_experts_stay_apart():
    line = "MUL_MAT_ID(type_a=q4_K,type_b=f32,n_mats={},n_used=2,b=0,m=64,n=8,k=256): 9 runs - {} us/run\n"
    log = line.format(4, 15) + line.format(24, 91)
    assert cases(log, "experts used b_per calls") == [(24, 2, "slot", 1), (4, 2, "slot", 1)]
    assert microseconds(log) == [{"logged": 91}, {"logged": 15}]
    assert imported(log).text.count("used = 2") == 2


@pytest.mark.parametrize("name", ["MUL_MAT_ID f16 m=8 n=2 k=32 batch=4", "MUL_MAT q9_9 m=8 n=2 k=32"])
def test_no_device_is_held_to_the_time_of_another_problem(name):
    assert microseconds(f"ggml_vulkan: 0 = Card (x) | uma: 0\n{name}: 1 x 5 us\n") == [{"logged": 5}]


@pytest.mark.parametrize(
    ("name", "bias", "dropped"),
    [
        ("MUL_MAT_ADD MUL_MAT_VEC f16 m=8 n=1 k=32", True, ""),
        ("MUL_MAT_ADD MUL_MAT_VEC f16 m=8 n=2 k=32", False, "fused ADD"),
        ("MUL_MAT_ID_ADD_ID_MUL MUL_MAT_ID_VEC f16 m=8 n=2 k=32 n_expert=4", True, "fused MUL"),
    ],
)
def test_a_fused_addition_is_a_bias_if_it_adds_a_vector(name, bias, dropped):
    log = f"{name}: 1 x 5 us\n"
    assert cases(log, "bias") == [(bias,)]
    assert imported(log).text.partition("# dropped: ")[2].partition("\n")[0] == dropped


@pytest.mark.parametrize(
    ("content", "case"),
    [
        ("--bia-dt=f32 --attr-post-ops=sum:0.5+swish:1 2x4:4x8", (1, True, 0.5, "silu")),
        ("--attr-post-ops=relu:0.1 6x2x4:1x4x8", (1, False, 0, "none")),
        ("2x3x2x4:2x1x4x8", (2, False, 0, "none")),
        (ONEDNN.format("matmul") + ",attr-post-ops:eltwise_gelu_tanh ,,2x4:4x8,1", (1, False, 0, "gelu")),
        (ONEDNN.format("matmul") + ",post_ops:'sum;eltwise_relu:0:0;';,,m2n8k4,1", (1, False, 1, "relu")),
        (
            "MKL_VERBOSE SGEMM_BATCH_STRIDED(N,N,8,2,4,0x1,0x2,8,0,0x3,4,8,0x4,0x5,8,16,3) 1us",
            (1, False, 0, "none"),
        ),
        (
            "hipblaslt-bench -m 8 -n 2 -k 4 --batch_count 3 --stride_a 0"
            " --bias_vector --activation_type relu",
            (1, True, 0, "relu"),
        ),
        ("m,n,k,batch,a_batch,bias,activation\n8,2,4,6,3,yes,Swish", (3, True, 0, "silu")),
    ],
)
def test_broadcasts_and_epilogues(content, case):
    assert cases(content, "a_batch bias beta activation") == [case]
    assert ("dropped" in notes(content)) == ("relu:0.1" in content)


def test_onednn_s_shorter_lines_are_whole():
    log = (ONEDNN.format("gemm_api") + ",,3x160:160x352,0.042\n") * 2
    assert cases(log, "m n k a layout calls") == [(352, 3, 160, "f32", "nn", 2)]
    assert microseconds(log) == [{"logged": 42}]


def test_a_grouped_matmul_shares_its_tokens_among_experts():
    (entry,) = entries('--dt=bf16 --grouped=0:3:7+0+9 16x64:3x64x40n"up"')
    assert (entry.case.experts, entry.case.used, entry.case.routing) == (3, 1, Counts((7, 0, 9)))
    assert entry.case.operations == 2 * 16 * 64 * 40
    with pytest.raises(wdsl.InputError, match="groups do not agree"):
        imported("--grouped=0:3:7+0+8 16x64:3x64x40")


def test_a_problem_that_is_timed_on_several_devices_is_one_call():
    table = "gfx,cu_num,M,N,K,us\ngfx942,304,8,64,64,11\ngfx950,256,8,64,64,8\ngfx950,256,16,64,64,9\n"
    assert cases(table, "m calls") == [(16, 1), (8, 1)]
    assert microseconds(table)[1] == {"gfx942 304 CUs": 11, "gfx950 256 CUs": 8}


@pytest.mark.parametrize(
    ("table", "calls"),
    [
        ("m,n,k\n1,2,3\n1,2,3", 2),
        ("m,n,k,ms\n1,2,3,4\n1,2,3,5", 1),
        ("m,n,k,ms,name\n1,2,3,4,q\n1,2,3,5,o\n1,2,3,5,o", 2),
        ("m,n,k,ms,calls,gpu\n1,2,3,4,10,A10\n1,2,3,5,20,A10\n1,2,3,6,30,H100", 30),
    ],
)
def test_the_calls_of_repeated_rows(table, calls):
    assert cases(table, "calls") == [(calls,)]


@pytest.mark.parametrize(
    ("name", "cell", "expected"),
    [
        ("time (ms)", "0,25", 250),
        ("latencyUs", "1.234,5", 1234),
        ("time_s", "2e-3", 2000),
        ("TFLOP/s", "4", 500),
        ("rocblas-Gflops", "4000", 500),
        ("throughput", "4 TOP/s", 500),
        ("time", "12 \xb5s", 12),
        ("time", "12", "with no unit"),
        ("us", "OOM", "not a positive number"),
        ("us", "1.234", "could mean two"),
        ("GFLOPs", "2", "the count of its row's operations"),
        ("total_ms", "2", "columns not read: total_ms"),
        ("s", "2", "columns not read: s"),
    ],
)
def test_a_column_of_times_or_rates(name, cell, expected):
    table = f"m;n;k;{name}\n1000;1000;1000;{cell}\n"
    assert microseconds(table) == [{} if isinstance(expected, str) else {"logged": expected}]
    assert not isinstance(expected, str) or expected in notes(table)


def test_the_language_takes_rates_as_papers_spell_them():
    def limit(rate):
        return wdsl.loads(f"matmul x {{ shape = 1x1x1; expect rate >= {rate} }}").entries[0].expects[0].limit

    assert limit("2 TFLOP/s") == limit("2000 GOP/s") == limit("2 TFLOPS")


def test_any_mixture_of_fields_is_written_as_a_valid_file():
    choices = {
        "a": ("f32", "f64", "i8", "f8_e4m3", "q4_K", "q1_0", "int4_g32", "fp8_row", "nvfp4", "odd"),
        "b": ("f16", "u8", "f64", "f8_e5m2", "q4_0"),
        "c": ("f16", "i32"),
        "layout": ("nn", "nt", "tt"),
        "lda": (3, 300, 512),
        "ldb": (300,),
        "mul": ("i8", "tf32"),
        "acc": ("i32", "f16"),
        "a_batch": (0, 1, 2, 3),
        "bias": (True, False),
        "activation": ("gelu", "odd"),
        "experts": (2, 2**21),
        "used": (1, 2, 3),
        "b_per": ("slot", "odd"),
        "routing": (Counts((3, 1)),),
        "scale_type": ("f16", "f32", "odd"),
    }
    random = Random(1)
    for _ in range(40):
        tally = Tally()
        while len(tally.found) < 4:
            stated = {
                field: random.choice(values) for field, values in choices.items() if random.random() < 0.6
            }
            try:
                tally.add(product(8, 4, 256, random.choice((1, 1, 4)), **stated))
            except LeftOutError:
                continue
        workload = wdsl.loads(workload_text(list(tally.found.values()), SOURCE, []))
        for entry, problem in zip(workload.entries, tally.found, strict=True):
            assert [getattr(entry.case, name) for name in choices] == [
                getattr(problem, name) for name in choices
            ]
