"""Quantized checkpoints give their own weights exactly, or are refused by name."""

import getpass
import json
import os
import shutil
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
from ml_dtypes import bfloat16, float8_e5m2, float8_e8m0fnu

import wdsl
from tests.checkpoints import (
    MODULE,
    K,
    M,
    awq,
    ct_config,
    ct_packed,
    gptq,
    mxfp4,
    nvfp4,
    plain,
    save,
    scaled,
    words,
    write,
)
from tests.harness import assert_correct, job_for
from wdsl.base.errors import InputError
from wdsl.formats.files import contents, operand
from wdsl.verify.matmul.timed import TimedOperands
from wdsl.verify.store import Store

FP8 = {"quant_method": "fp8", "activation_scheme": "dynamic"}
BLOCKS = FP8 | {"fmt": "e4m3", "weight_block_size": [128, 128]}
GPT_OSS = {"quant_method": "mxfp4"}
EXPERTS = "model.layers.0.mlp.experts"
INDEX = "model.safetensors.index.json"
ct_fp8 = partial(ct_config, "float-quantized", num_bits=8, type="float")
ct_int8 = partial(ct_config, "int-quantized", num_bits=8, type="int")


def modelopt(algorithm):
    return {"quant_method": "modelopt", "quant_algo": algorithm}


KINDS = {
    "gptq": (gptq, "int4_g128"),
    "gptq with zeros": (partial(gptq, group=32, sym=False), "int4_g32z"),
    "gptq with borrows": (partial(gptq, group=32, sym=False, writer="gptqmodel"), "int4_g32z"),
    "gptq v2": (partial(gptq, group=64, sym=False, writer="v2"), "int4_g64z"),
    "gptq of 8 bits": (partial(gptq, 8, -1), "int8_row"),
    "awq": (awq, "int4_g64z"),
    "awq without zeros": (partial(awq, 128, False), "int4_g128"),
    "ct int4": (partial(ct_packed, actorder="weight"), "int4_g32 bf16"),
    "ct int4 with zeros": (partial(ct_packed, 4, 128, False, np.float32), "int4_g128z f32"),
    "ct packed int8": (partial(ct_packed, 8, None), "int8_row"),
    "ct int8": (partial(scaled, ct_int8(strategy="channel"), "row", kind=np.int8), "int8_row"),
    "ct fp8 tensor": (partial(scaled, ct_fp8(strategy="tensor"), "tensor", shape=(1,)), "fp8_row"),
    "ct fp8 channel": (partial(scaled, ct_fp8(strategy="channel"), "row", scale_type=bfloat16), "fp8_row"),
    "ct fp8 block": (
        partial(scaled, ct_fp8(strategy="block", block_structure=[128, 128]), "block"),
        "fp8_block",
    ),
    "ct mxfp4": (
        partial(
            mxfp4,
            ct_config("mxfp4-pack-quantized", num_bits=4, type="float"),
            ".weight_packed",
            ".weight_scale",
        ),
        "mxfp4",
    ),
    "ct nvfp4": (partial(nvfp4, "ct"), "nvfp4 f32"),
    "fp8 tensor": (partial(scaled, FP8, "tensor", shape=()), "fp8_row"),
    "fp8 row": (partial(scaled, {"quant_method": "fbgemm_fp8"}, "row"), "fp8_row"),
    "fp8 block": (partial(scaled, BLOCKS, "block", ".weight_scale_inv"), "fp8_block"),
    "deepseek's powers": (partial(scaled, BLOCKS, "block", ".scale", float8_e8m0fnu), "fp8_block"),
    "modelopt tensor": (partial(scaled, modelopt("FP8"), "tensor", shape=()), "fp8_row"),
    "modelopt row": (partial(scaled, modelopt("FP8_PER_CHANNEL_PER_TOKEN"), "row", shape=(M,)), "fp8_row"),
    "modelopt block": (partial(scaled, modelopt("FP8_PB_WO"), "block", shape=(2, 1, 3, 1)), "fp8_block"),
    "modelopt nvfp4": (nvfp4, "nvfp4 f32"),
    "gpt-oss": (partial(mxfp4, GPT_OSS, "_blocks", "_scales"), "mxfp4"),
    "gpt-oss's own": (partial(mxfp4, None, ".blocks", ".scales"), "mxfp4"),
    "unquantized": (plain, "bf16"),
}


def load(path, name=MODULE, fields=""):
    text = f'matmul x {{\n a_data = file("{path.name}", "{name}")\n n = 2; reps = 1; backend = numpy\n'
    return wdsl.loads(f"{text}{fields} }}", directory=path.parent)


def case_of(path, name=MODULE, fields=""):
    return load(path, name, fields).entries[0].case


def weights_of(path, name=MODULE):
    return contents.read(path, name).values()


def timed(case, folder):
    return TimedOperands(case, job_for(case, directory=folder.parent), Store(None))


def loaded_weights(case, folder):
    """Decode what a backend is given."""
    return case.quantized(timed(case, folder).operands).values(slice(None))


@pytest.mark.parametrize("kind", KINDS)
def test_a_module_gives_its_sizes_its_format_and_its_very_weights(tmp_path, kind):
    make, described = KINDS[kind]
    made = make()
    folder = write(tmp_path / "model", made, shards=2)
    case = case_of(folder)
    assert (case.m, case.k) == made.weights.shape
    assert f"{case.a} {case.scale_type}".removesuffix(" auto") == described
    for name in (MODULE, *made.named()):
        for path in (folder, folder / "model-00002-of-00002.safetensors"):
            if made.config or path == folder or name == MODULE:
                assert np.array_equal(weights_of(path, name)[0], made.weights), (path, name)
    if case.format:
        assert np.array_equal(loaded_weights(case, folder), made.weights)
        assert timed(case, folder).quantization_loss is None


@pytest.mark.parametrize("kind", KINDS)
def test_experts_may_be_stacked_or_one_by_one(tmp_path, kind):
    count = 11 if kind == "gptq" else 3  # Expert 10 comes after 9, not after 1.
    experts = [KINDS[kind][0](seed=seed) for seed in range(count)]
    expected, first = np.stack([each.weights for each in experts]), experts[0]
    apart = {}
    for number, expert in enumerate(experts):
        apart |= expert.named(f"{EXPERTS}.{number}.down_proj")
    stacked = {
        f"{EXPERTS}.down_proj{key}": np.stack([each.tensors[key] for each in experts])
        for key in first.tensors
    }
    for folder in (write(tmp_path / "apart", first, apart, 3), write(tmp_path / "stacked", first, stacked)):
        for name in (f"{EXPERTS}.*.down_proj", f"{EXPERTS}.down_proj{next(iter(first.tensors))}"):
            assert np.array_equal(weights_of(folder, name), expected)
        case = case_of(folder, f"{EXPERTS}.down_proj", "used = 2")
        assert (case.experts, case.batch) == (count, 1)
        if case.format:
            assert np.array_equal(loaded_weights(case, folder), np.concatenate(expected))


def test_deepseeks_experts_are_fp4_by_a_key_outside_the_quantization_config(tmp_path):
    made = mxfp4(BLOCKS, ".weight", ".scale", np.int8, float8_e8m0fnu)
    with pytest.raises(InputError, match="`weight` holds i8, where its config implies f8_e4m3"):
        operand.describe(write(tmp_path, made), MODULE)
    (tmp_path / "config.json").write_text(json.dumps({"expert_dtype": "fp4", "quantization_config": BLOCKS}))
    assert np.array_equal(weights_of(tmp_path)[0], made.weights)


def test_a_stack_may_be_a_bare_tensor_with_its_scales_after_an_underscore(tmp_path):
    made = scaled(BLOCKS, "block")
    tensors = {
        EXPERTS: made.tensors[".weight"][None],
        f"{EXPERTS}_scale_inv": made.tensors[".weight_scale"][None],
    }
    assert np.array_equal(
        weights_of(write(tmp_path, made, tensors) / "model.safetensors", EXPERTS)[0], made.weights
    )


@pytest.mark.parametrize(
    ("made", "file", "content"),
    [
        (nvfp4(), "hf_quant_config.json", {"quantization": {"quant_algo": "NVFP4", "group_size": 16}}),
        (
            nvfp4(),
            "hf_quant_config.json",
            {
                "quantization": {
                    "quant_algo": "MIXED_PRECISION",
                    "quantized_layers": {MODULE: {"quant_algo": "NVFP4"}},
                }
            },
        ),
        (gptq(), "quantize_config.json", {"bits": 4, "group_size": 128, "desc_act": False}),
        (awq(), "quant_config.json", {"w_bit": 4, "q_group_size": 64, "version": "GEMM"}),
        (awq(), "config.json", {"limit": float("inf"), "text_config": {"quantization_config": awq().config}}),
    ],
)
def test_the_config_may_lie_elsewhere(tmp_path, made, file, content):
    write(tmp_path, made._replace(config=None))
    (tmp_path / "config.json").write_text("{}")
    (tmp_path / file).write_text(json.dumps(content), "utf-8-sig")
    assert np.array_equal(weights_of(tmp_path)[0], made.weights)
    assert [each.name for each in operand.files(tmp_path, MODULE)] == [file, "model.safetensors"]


def with_groups(made, *targets):
    """Add a group of another scheme to a config of compressed-tensors."""
    other = {"targets": targets, "weights": {"num_bits": 8, "group_size": 16}}
    return made.stating(config_groups={"other": other} | made.config["config_groups"])


@pytest.mark.parametrize(
    "made",
    [
        gptq(group=32).stating(
            bits=8, group_size=64, dynamic={"-:lm_head": {}, r"+:.*\.down": {"bits": 4, "group_size": 32}}
        ),
        gptq().stating(desc_act=True, static_groups=True),
        gptq(8, -1).stating(desc_act=True),
        gptq().holding(g_idx=None),
        with_groups(ct_packed(), "re:.*self_attn"),
        ct_packed().stating(format="mixed-precision"),
        ct_packed().holding(weight_zero_point=np.zeros((M - 3, 8), np.int8)),
        plain().holding(weight_scale=np.ones((M, 1), np.float32))._replace(config=ct_config("dense")),
    ],
)
def test_what_leaves_the_weights_as_they_are_is_taken(tmp_path, made):
    assert np.array_equal(weights_of(write(tmp_path, made))[0], made.weights)


REFUSED = [
    (gptq().stating(desc_act=True), "activation order"),
    (ct_packed(actorder="group"), "activation order"),
    (gptq(2), "it has 2 bits"),
    (gptq().stating(bits=3), "it has 3 bits"),
    (gptq().stating(bits=0), "it has 0 bits"),
    (gptq(8), "8 bits in groups of 128"),
    (ct_packed(8, 64), "8 bits in groups of 64"),
    (gptq(8, -1, sym=False), "8 bits with zero points"),
    (gptq(group=16), "group size is 16"),
    (gptq().stating(group_size=0), "group size is 0"),
    (gptq(group=-1), "group size is a whole row"),
    (gptq().holding(qweight=np.zeros((24, M), np.int32)), "partial last group: k is 192"),
    (nvfp4(k=96), "partial last block: k is 96"),
    (nvfp4().stating(group_size=32), "group size is 32"),
    (gptq().stating(checkpoint_format="marlin"), "GPTQ format is 'marlin'"),
    (gptq().stating(checkpoint_format="gptq", format="gptq_v2"), "gives two"),
    (gptq().stating(pack_dtype="int16"), "pack type is 'int16'"),
    (awq().stating(version="gemv"), "AWQ version is 'gemv'"),
    (gptq().stating(dynamic={".*down": {"adapter": {}}}), "overrides its 'adapter'"),
    (gptq().stating(dynamic={"-:.*down": {}}), "`dynamic` leaves it out"),
    (gptq().stating(dynamic={"(": {}}), "bad pattern"),
    (with_groups(ct_packed(), "re:.*down_proj"), "8 bits in groups of 16"),
    (with_groups(ct_packed(), "Embedding"), "more than one of its config's `config_groups`"),
    (ct_packed().stating(ignore=[MODULE]), "`ignore` lists it"),
    (ct_packed().stating(format="marlin-24"), "`format` is 'marlin-24'"),
    (ct_packed().stating(sparsity_config={"format": "sparse-bitmask"}), "is sparse"),
    (gptq().stating(group_size=64), r"`scales` is \[2, 136\], where its config implies \[4, 136\]"),
    (gptq()._replace(config=awq().config), "its config implies|partial last group"),
    (gptq().stating(bits="four"), r"config.json is damaged: .*bits"),
    (gptq().holding(qzeros=None), "it has no `qzeros`"),
    (awq().holding(g_idx=np.zeros(K, np.int32)), "`g_idx`, which its config does not account for"),
    (scaled(BLOCKS | {"weight_block_size": [64, 64]}, "block"), r"block size is \[64, 64\]"),
    (scaled(FP8, "block"), r"`weight_scale` is \[2, 3\]"),
    (scaled(FP8, "row", kind=float8_e5m2), "holds f8_e5m2"),
    (scaled(FP8, "row", kind=bfloat16), "holds bf16"),
    (scaled(FP8, "row").holding(weight_scale=None), "it has no `weight_scale`"),
    (scaled(ct_int8(strategy="channel", symmetric=False), "row", kind=np.int8), "zero points"),
    (scaled(modelopt("W4A8_AWQ"), "row"), "`quant_algo` is 'W4A8_AWQ'"),
    (scaled({"quant_method": "bitsandbytes"}, "row"), "`quant_method` is 'bitsandbytes'"),
    (gptq()._replace(config=None), "more than one thing"),
    (scaled(None, "block"), "more than one thing"),
]


@pytest.mark.parametrize(("made", "words"), REFUSED, ids=[words for _, words in REFUSED])
def test_what_cannot_be_taken_exactly_is_refused_at_its_statement(tmp_path, made, words):
    with pytest.raises(InputError, match=words) as caught:
        load(write(tmp_path / "model", made))
    assert ":2:" in str(caught.value) and str(tmp_path) not in str(caught.value)


@pytest.mark.parametrize(
    ("made", "words"),
    [
        (gptq().holding(g_idx=np.arange(K, dtype=np.int32) % 2), "`g_idx` shows activation order"),
        (ct_packed().holding(weight_g_idx=np.arange(K, dtype=np.int32) % 8), "activation order"),
        (gptq(sym=False, writer="gptqmodel").stating(meta=None), "stores a zero point of 15"),
        (gptq().holding(qzeros=words(np.full((2, M), 8))), "symmetric, but a zero point is 9"),
        (gptq().stating(checkpoint_format="gptq_v2"), "symmetric, but a zero point is 7"),
        (awq().stating(zero_point=False), "symmetric, but"),
        (ct_packed().holding(weight_zero_point=np.ones((M - 3, 8), np.int8)), "symmetric, but"),
        (ct_packed().holding(weight_shape=np.array([M - 3, K - 1])), "`weight_shape` is"),
        (nvfp4().holding(weight_scale=-nvfp4().tensors[".weight_scale"]), "NaN or negative"),
        (mxfp4(GPT_OSS, ".blocks", ".scales").holding(scales=np.full((M, 8), 255, np.uint8)), "NaN"),
        (nvfp4("ct").holding(weight_global_scale=np.float32([0])), "NaN or infinity"),
    ],
)
def test_what_only_the_values_show_is_refused_when_they_are_read(tmp_path, made, words):
    assert operand.describe(write(tmp_path, made), MODULE).shape == made.weights.shape
    with pytest.raises(InputError, match=words):
        weights_of(tmp_path)


def test_another_format_is_encoded_from_the_decoded_weights(tmp_path, monkeypatch):
    made = ct_packed()
    folder = write(tmp_path / "model", made)
    cases = [entry.case for entry in load(folder, fields="a = [int4_g32, int4_g64z, q8_0, f32]").entries]
    assert [case.scale_type for case in cases] == ["bf16", "auto", "auto", "auto"]
    error = np.linalg.norm(loaded_weights(cases[2], folder) - made.weights) / np.linalg.norm(made.weights)
    assert 0 < error < 0.01 and timed(cases[2], folder).quantization_loss == pytest.approx(error, rel=1e-3)
    monkeypatch.chdir(tmp_path)
    for case in cases:
        assert_correct(case)


def test_a_tensor_that_no_config_scales_is_read_as_it_is_stored(tmp_path):
    made = scaled(None, "row")
    file = write(tmp_path, made, made.named() | plain().named("head")) / "model.safetensors"
    (tmp_path / "config.json").write_text("{}")
    assert operand.describe(file, f"{MODULE}.weight").type_name == "f8_e4m3"
    assert np.array_equal(weights_of(file, f"{MODULE}.weight_scale")[0], made.tensors[".weight_scale"])
    (tmp_path / "config.json").write_text("{")
    assert np.array_equal(weights_of(file, "head.weight")[0], plain().weights)
    assert operand.files(file, "head.weight") == operand.files(tmp_path, "head") == [file]


def test_a_size_that_disagrees_with_the_shape_is_damage_for_e8m0_too(tmp_path):
    file = write(tmp_path, scaled(BLOCKS, "block", ".scale", float8_e8m0fnu)) / "model.safetensors"
    end = M * (K + 40) + 6
    file.write_bytes(file.read_bytes().replace(b"%d]" % end, b"%d]" % (end - 1), 1))
    with pytest.raises(InputError, match="size disagrees with its shape"):
        operand.describe(tmp_path, MODULE)


def test_checking_loads_no_numpy(tmp_path):
    write(tmp_path, gptq(), shards=2)
    script = (
        "import sys; from pathlib import Path; from wdsl.formats.files.operand import describe\n"
        f"print(describe(Path(), {MODULE!r}).type_name, 'numpy' in sys.modules)"
    )
    printed = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert printed.stdout == "int4_g128 False\n", printed.stderr


@pytest.mark.parametrize(
    "file", ["../model.safetensors", "/model.safetensors", "..\\x", "C:x", "..", "", "a\0"]
)
def test_an_index_names_only_files_of_its_folder(tmp_path, file):
    write(tmp_path, plain())
    folder = write(tmp_path / "model", plain(), shards=2)
    (folder / INDEX).write_text(json.dumps({"weight_map": {f"{MODULE}.weight": file}}))
    with pytest.raises(InputError, match="no file of its own folder"):
        load(folder)


def test_faults_of_a_folder_are_explained(tmp_path):
    def refused(folder, words, name=MODULE):
        with pytest.raises(InputError, match=words):
            operand.describe(folder, name)

    (tmp_path / "pytorch_model.bin").write_bytes(b"\x80")
    refused(tmp_path, "never loads PyTorch's pickles")
    folder = write(tmp_path / "unindexed", gptq(), shards=2, index=False)
    assert np.array_equal(weights_of(folder)[0], gptq().weights)
    refused(folder, "name a module", None)
    refused(folder, f"did you mean '{MODULE}'", MODULE + "x")
    save(folder / "other.safetensors", gptq().named())
    refused(folder, "twice")
    (folder / "other.safetensors").unlink()
    (folder / "model-00002-of-00002.safetensors").unlink()
    refused(folder, "may be in model-00002-of-00002.safetensors, which is missing")
    folder = write(tmp_path / "indexed", gptq(), shards=2)
    save(folder / "model-00002-of-00002.safetensors", {})
    refused(folder, "which does not hold it")
    first, name = gptq().named(f"{EXPERTS}.0.up"), f"{EXPERTS}.up"
    refused(write(tmp_path / "gap", gptq(), first | gptq().named(f"{EXPERTS}.2.up")), "experts.1.up", name)
    refused(write(tmp_path / "mixed", gptq(), first | plain().named(f"{EXPERTS}.1.up")), "differ", name)


@pytest.mark.parametrize("file", ["config.json", INDEX, "model-00002-of-00002.safetensors"])
def test_damage_anywhere_gives_an_input_error_or_weights(tmp_path, file):
    whole, refused = (write(tmp_path, ct_packed(symmetric=False), shards=2) / file).read_bytes(), 0
    for place in range(0, min(len(whole), 330), 7):
        for number, damaged in enumerate(
            (whole[:place], *(whole[:place] + bytes([byte]) + whole[place + 1 :] for byte in b"\xff0"))
        ):
            (tmp_path / file).write_bytes(damaged)
            os.utime(tmp_path / file, (0, 3 * place + number))
            try:
                assert weights_of(tmp_path).shape == (1, M - 3, K)
            except InputError:
                refused += 1
    assert refused > 90


@pytest.fixture
def sharded(tmp_path):
    """The module lies in the first three of four shards, in a folder that has the user's name."""
    made = awq()
    return write(tmp_path / "models" / getpass.getuser(), made, made.named() | {"w": plain().weights}, 4)


def test_the_key_of_the_operands_follows_each_file_that_they_come_from(sharded):
    case = case_of(sharded)
    for file in sorted(sharded.iterdir()):
        before = timed(case, sharded).key
        file.write_bytes(file.read_bytes() + b" ")
        assert (timed(case, sharded).key == before) == ("00004-of" in file.name), file


@pytest.mark.parametrize(
    ("named", "is_moved"), [("", False), ("/", True), ("/model-00001-of-00004.safetensors", True)]
)
def test_a_record_hashes_those_files_and_reproduces_from_them(
    sharded, tmp_path, monkeypatch, named, is_moved
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "x.wl").write_text(
        f'matmul x {{ a_data = file("./models/{sharded.name}{named}", "{MODULE}"); n = 2\n'
        "rounds = 1; reps = 1; backend = numpy }"
    )
    record = wdsl.run(wdsl.load("x.wl"))
    files = ["config.json", INDEX, *(f"model-0000{number}-of-00004.safetensors" for number in (1, 2, 3))]
    assert set(record.source.data) == {f"./models/USER/{file}" for file in files}
    assert record.results[0].status == "ok" and f"models/{sharded.name}" not in repr(record)

    places = []
    if is_moved:
        places = [tmp_path / "elsewhere"]
        (sharded / "model-00004-of-00004.safetensors").unlink()
        shutil.move(sharded, places[0])
        # The config that was recorded counts, not the one that now lies beside the shards.
        (places[0] / "config.json").rename(places[0] / "old.json")
        (places[0] / "config.json").write_text("{}")
    again = wdsl.reproduce(record, data=places)
    assert again.source.data == record.source.data
    assert again.results[0].status == "ok" and again.results[0].case == record.results[0].case
    assert "wdsl-reproduce" not in repr(again)
