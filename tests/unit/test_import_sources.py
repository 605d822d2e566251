"""What each source of `wdsl import` gives."""

import json
import struct

import pytest

from tests.importing import MODEL, SAMPLES, entries, imported, write_model
from wdsl import InputError

CONFIG = json.loads((SAMPLES / "config.json").read_text())


def cases(content, fields="m n k batch a calls", **options):
    found = entries(content, **options)
    return [tuple(getattr(entry.case, field) for field in fields.split()) for entry in found]


def layers(content):
    """By name, with the experts that a token uses in place of the batch."""
    found = {entry.name.partition("/")[2]: entry.case for entry in entries(content)}
    return {name: (case.m, case.k, case.batch * (case.used or 1), case.calls) for name, case in found.items()}


def times(content):
    return [[(pytest.approx(each.limit), each.on) for each in entry.expects] for entry in entries(content)]


def notes(content, **options):
    return "\n".join(imported(content, **options).notes)


def test_a_vulkan_log_reads_as_a_person_would_write_it():
    assert imported(SAMPLES / "vulkan-perf.log").text == (SAMPLES / "vulkan-perf.wl").read_text()
    assert times(SAMPLES / "vulkan-perf.log")[0] == [(61.7e-6, "Tesla P100-PCIE-16GB")]


def test_a_log_of_llama_bench():
    log = SAMPLES / "real-llama-bench.log"
    found = cases(log)
    assert len(found) == 18
    assert found[:2] == [(256, 16, 512, 1, "q8_0", 1), (512, 16, 256, 1, "q4_0", 2)]
    assert (256, 1, 512, 1, "q8_0", 3) in found
    assert {(256, 1, 256, False, 3), (256, 1, 256, True, 1)} <= set(cases(log, "m n k bias calls"))
    assert times(log)[0] == [(20.16, "llvmpipe (LLVM 23.1.1, 256 bits)")]
    assert cases(log, "experts used")[:2] == [(4, 2), (4, 2)]


def test_old_vulkan_logs_have_no_type_and_say_ms_for_microseconds():
    log = "MUL_MAT_VEC m=64 k=32: 2 x 15.5 ms\n"
    assert cases(log) == [(64, 1, 32, 1, "f32", 2)]
    assert times(log) == [[(15.5e-6, "logged")]]
    assert "the type of a" in notes(log)


def test_a_time_is_no_product_s_if_others_ran_with_it():
    log = "MUL_MAT f16 m=8 n=16 k=32, MUL_MAT f16 m=4 n=16 k=32: 1 x 5 us\n"
    log += "ADD, MUL_MAT f16 m=2 n=16 k=32: 1 x 5 us"
    assert cases(log, "m") == [(8,), (4,), (2,)]
    assert times(log) == [[], [], []]


def test_a_time_is_no_device_s_if_the_log_has_several():
    log = (
        "ggml_vulkan: 0 = A (x) | uma: 0\nggml_vulkan: 1 = B (y) | uma: 0\nMUL_MAT f16 m=8 n=9 k=32: 1 x 5 us"
    )
    assert times(log) == [[(5e-6, "logged")]]


def test_backend_ops():
    log = SAMPLES / "test-backend-ops.log"
    assert cases(log, "m n k batch a b calls") == [
        (4096, 512, 14336, 1, "q4_K", "f32", 1),
        (4096, 512, 14336, 1, "q4_0", "f32", 1),
        (128, 64, 1024, 32, "f16", "f32", 1),
        (4096, 2, 14336, 1, "bf16", "f32", 1),
    ]
    assert times(log)[2:] == [[(95.2e-6, "NVIDIA GeForce RTX 3060")], []]
    assert cases(log, "batch a_batch")[2] == (32, 8)


def test_backend_ops_keeps_each_device_s_time():
    line = "MUL_MAT_ID(type_a=q4_0,type_b=f32,n_mats=32,n_used=4,b=0,m=64,n=9,k=32): 5 runs - {} us/run\n"
    log = f"Device description: One\n{line.format(2)}Device description: Two\n{line.format(7)}"
    assert cases(log, "m n k experts used") == [(64, 9, 32, 32, 4)]
    assert times(log) == [[(2e-6, "One"), (7e-6, "Two")]]


def test_mkl():
    assert cases(SAMPLES / "mkl.log", "m n k a layout lda ldc calls") == [
        (5000, 4000, 300, "f64", "nt", 5120, 5120, 1),
        (96, 512, 256, "f32", "tn", 256, 96, 3),
    ]


def test_a_log_of_onemkl():
    log = SAMPLES / "real-onemkl.log"
    assert cases(log, "m n k batch a b c layout") == [
        (60, 100, 30, 1, "f64", "f64", "f64", "nn"),
        (8, 8, 8, 1, "f64", "f64", "f64", "nt"),
        (16, 8, 32, 1, "i8", "u8", "i32", "tn"),
        (96, 64, 32, 1, "f32", "f32", "f32", "tn"),
        (16, 8, 32, 1, "bf16", "bf16", "f32", "tn"),
        (16, 8, 4, 5, "f32", "f32", "f32", "nn"),
        (16, 8, 32, 1, "f16", "f16", "f32", "tn"),
        (16, 8, 4, 1, "f16", "f16", "f16", "nn"),
        (8, 6, 4, 2, "f64", "f64", "f64", "nn"),
    ]
    assert times(log)[3] == [(36.13e-6, "logged")], "the first call, of 114 ms, loaded the library"
    for note in ("complex numbers", "SGEMV, which is no GEMM", "a size is 0 (line 15)"):
        assert note in notes(log)


def test_onednn():
    assert cases(SAMPLES / "onednn.log", "m n k a layout calls") == [
        (3072, 24, 768, "bf16", "tn", 2),
        (48, 100, 64, "f32", "nn", 1),
    ]


def test_a_log_of_pytorch():
    log = SAMPLES / "real-pytorch-onednn.log"
    assert cases(log, "m n k a b layout calls") == [
        (80, 20, 64, "i8", "u8", "nn", 1),
        (96, 24, 64, "f32", "f32", "tn", 1),
        (48, 10, 64, "f32", "f32", "tn", 2),
    ]
    assert cases(log, "bias activation") == [(False, "none"), (True, "relu"), (True, "none")]
    assert "# dropped: scales, zero points, f32 output, bias, activation = relu" in imported(log).text


TENSORS = "src_f32::blocked:{}:f0 wei_f32::blocked:{}:f0 dst_f32::blocked:ab:f0"


@pytest.mark.parametrize(
    ("log", "case"),
    [
        (
            f"dnnl_verbose,exec,cpu,matmul,j,undef,{TENSORS.format('ba', 'ab')},,,m2n3k4,1",
            (3, 2, 4, 1, "nt", 3),
        ),
        (
            "onednn_verbose,17.5,primitive,exec,cpu,gemm_api,,undef,"
            f"{TENSORS.format('ab', 'ba')},ldb:9 ,,2x4:4x3,1",
            (3, 2, 4, 1, "tn", 9),
        ),
        (
            f"dnnl_verbose,exec,cpu,matmul,j,undef,{TENSORS.format('abc', 'aCB16b')},,,5x2x4:1x4x3:5x2x3,1",
            (3, 2, 4, 5, "tn", 4),
        ),
        (
            "onednn_verbose,info,template:operation,primitive,exec_time,problem_desc,prop_kind,attributes,"
            f"memory_descriptors\nonednn_verbose,exec,matmul,1,2x4:4x3,undef,,{TENSORS.format('ab', 'ab')}",
            (3, 2, 4, 1, "nn", 3),
        ),
    ],
)
def test_versions_of_onednn(log, case):
    assert cases(log, "m n k batch layout lda") == [case]
    assert times(log) == [[(1e-3, "logged")]]


def test_sizes_set_at_run_time_are_named_as_the_cause():
    with pytest.raises(InputError, match=r"set at run time \(line 1\)"):
        imported(f"dnnl_verbose,exec,cpu,matmul,j,undef,{TENSORS.format('ab', 'ab')},,,{-(2**63)}x4:4x3,1")


def test_benchdnn():
    assert cases(SAMPLES / "benchdnn.txt", "m n k batch a b layout calls") == [
        (3072, 128, 768, 1, "f32", "f32", "tn", 12),
        (3072, 128, 768, 1, "bf16", "bf16", "tn", 12),
        (768, 128, 3072, 1, "f32", "f32", "tn", 12),
        (768, 128, 3072, 1, "bf16", "bf16", "tn", 12),
        (96, 128, 64, 24, "i8", "u8", "tn", 12),
        (8, 32, 16, 4, "f32", "f32", "nn", 1),
    ]
    assert "u8 output, bias, activation = relu" in imported(SAMPLES / "benchdnn.txt").text


def test_benchdnn_includes_files(tmp_path):
    (tmp_path / "shapes").write_text("2x4:4x8 # 3x4:4x8\n")
    (tmp_path / "harness").write_text("--dt=f16 --batch=shapes\n--dt=f16:s4:f16 --wtag=ba --batch=shapes\n")
    assert cases(tmp_path / "harness", "m a layout") == [(8, "f16", "nn"), (8, "f16", "tn")]
    assert "type s4" in notes(tmp_path / "harness")
    for text, message in (("--batch=harness", "includes itself"), ("--batch=absent", "names no file")):
        (tmp_path / "shapes").write_text(text)
        with pytest.raises(InputError, match=message):
            imported(tmp_path / "harness")


def test_rocblas():
    assert cases(SAMPLES / "rocblas.log", "m n k batch a c acc layout beta calls") == [
        (900, 800, 700, 1, "f64", "f64", "auto", "nt", 0, 5),
        (2048, 256, 512, 1, "bf16", "bf16", "f32", "nn", 1, 1),
        (384, 96, 64, 12, "f16", "f32", "f32", "tn", 0, 1),
    ]


def test_a_rocblas_call_counts_once_however_many_layers_log_it():
    trace = "rocblas_sgemm,N,N,8,4,2,-1,0x1,8,0x2,2,0,0x3,8\n"
    command = "./rocblas-bench -f gemm -r f32_r --transposeA N --transposeB N -m 8 -n 4 -k 2 --alpha -1\n"
    profile = "- { rocblas_function: 'rocblas_sgemm', M: 8, N: 4, K: 2, alpha: -1.0, call_count: 2 }\n"
    other = "./rocblas-bench -f axpy -r f32_r -n 4\n"
    assert cases((trace + command) * 2 + other + profile, "m alpha calls") == [(8, -1, 2)]
    with pytest.raises(InputError, match="ROCBLAS_LAYER=2"):
        imported(trace)


def test_a_hipblaslt_profile():
    log = "- { function: matmul, M: 8, N: 4, K: 2, transA: T, bias_vector: true, compute_type: c_xf32_r }"
    assert cases(log, "layout mul acc bias") == [("tn", "tf32", "f32", True)]


def test_a_table():
    assert cases(SAMPLES / "shapes.csv", "m n k batch a layout lda calls") == [
        (1024, 1024, 128, 32, "f16", "tn", 160, 32),
        (6144, 512, 4096, 1, "bf16", "tn", 4096, 32),
        (12000, 2000, 384, 1, "f64", "nt", 12288, 3),
        (4096, 16, 4096, 1, "i8", "tn", 4096, 64),
    ]
    assert times(SAMPLES / "shapes.csv")[1] == [(62.78e-6, "logged")]


@pytest.mark.parametrize(
    ("table", "row_major", "case"),
    [
        ("2,3,32", False, (2, 3, 1, "f32", "f32", "f32", "tn", 32)),
        ("2 3 32", True, (3, 2, 1, "f32", "f32", "f32", "nn", 3)),
        ("B,M,N,K,type\n5,2,3,32,Q4_0", True, (3, 2, 5, "q4_0", "f32", "f32", "tn", 32)),
        ("m,n,k,layout,ldb,a_type,b_type\n2,3,32,NT,40,u8,s8", True, (3, 2, 1, "i8", "u8", "i32", "tn", 40)),
        (
            "m,n,k,in_dtype,out_dtype\n2,3,32,torch.float8_e4m3fn,torch.bfloat16",
            False,
            (2, 3, 1, "f8_e4m3", "f8_e4m3", "bf16", "tn", 32),
        ),
    ],
)
def test_columns_of_tables(table, row_major, case):
    assert cases(table, "m n batch a b c layout lda", row_major=row_major) == [case]


def test_a_config_with_experts():
    assert layers(SAMPLES / "config.json") == {
        "lm_head": (50000, 1024, 1, 1),
        "experts.gate_proj+experts.up_proj": (384, 1024, 4, 10),
        "q_proj": (1536, 1024, 1, 6),
        "o_proj": (1024, 1536, 1, 6),
        "experts.down_proj": (1024, 384, 4, 5),
        "gate_proj+up_proj": (2816, 1024, 1, 2),
        "down_proj": (1024, 2816, 1, 1),
        "k_proj+v_proj": (192, 1024, 1, 12),
        "router": (32, 1024, 1, 5),
    }
    assert set(cases(SAMPLES / "config.json", "n a")) == {(1, "bf16"), (512, "bf16")}


def test_a_config_within_that_of_a_model_of_several_media():
    assert layers(json.dumps({"model_type": "any", "text_config": CONFIG})) == layers(json.dumps(CONFIG))


def test_a_gguf_model_from_its_header_alone(tmp_path):
    path = write_model(tmp_path / "model.gguf", MODEL, experts_used=2)
    expected = {"attn_q": (16, 256, 1, 2), "ffn_up_exps": (24, 64, 2, 1), "attn_v": (8, 256, 1, 1)}
    expected["attn_q-2"] = (16, 256, 1, 1)  # Only this one has a bias.
    assert layers(path) == layers(path.read_bytes()[:800]) == expected | {"output": (40, 256, 1, 1)}
    assert set(cases(path, "a b")) == {(a, "f32") for a in ("q4_K", "q6_K", "q8_0", "f16")}
    assert "ssm_conv1d" in notes(path)
    with pytest.raises(InputError, match="cut short"):
        imported(path.read_bytes()[:300])


def test_a_gguf_header_longer_than_a_block(tmp_path):
    content = write_model(tmp_path / "model.gguf", MODEL).read_bytes()
    longer = content.replace(struct.pack("<Q", 1) + b"a", struct.pack("<Q", 3 << 20) + b"a" * (3 << 20), 1)
    assert len(longer) > 3 << 20
    assert layers(longer) == layers(content)


def test_a_split_model_whose_embeddings_are_not_its_head(tmp_path):
    write_model(tmp_path / "model.gguf", MODEL | {"output.weight": ((48, 256), "F16")}, split_max_tensors=5)
    first, last = sorted(tmp_path.iterdir())
    found = layers(first)
    assert (len(found), found["output"]) == (5, (48, 256, 1, 1))
    last.unlink()
    with pytest.raises(InputError, match=f"{last.name} is missing"):
        imported(first)


def test_a_configs_labels_may_differ_only_in_letter_case():
    labelled = json.dumps(CONFIG | {"label2id": {"us": 0, "US": 1}})
    assert entries(labelled) == entries(json.dumps(CONFIG)) != ()


def test_a_profilers_columns_in_another_order():
    sample = SAMPLES / "cutlass.csv"
    turned = [",".join(line.split(",")[::-1]) for line in sample.read_text().splitlines()]
    assert cases("\n".join(turned).encode(), "m n k a c layout") == cases(sample, "m n k a c layout")


def test_dense_layers_that_are_listed_as_text():
    config = json.loads((SAMPLES / "config.json").read_text())
    as_text = config | {"mlp_only_layers": [str(number) for number in config["mlp_only_layers"]]}
    assert layers(json.dumps(as_text).encode()) == layers(SAMPLES / "config.json")
