import json
import pickle
import struct
import subprocess
import sys

import gguf
import ml_dtypes
import numpy as np
import pytest

import wdsl
from tests.cases import matmul
from tests.harness import assert_correct, job_for
from wdsl import verify
from wdsl.base.errors import InputError
from wdsl.formats import codec
from wdsl.formats.files import contents
from wdsl.formats.files.lookup import describe
from wdsl.model.data import File

WEIGHTS = np.random.default_rng(1).normal(size=(6, 64)).astype(np.float32)
BLOCKS = gguf.quantize(WEIGHTS, gguf.GGMLQuantizationType.Q4_1)


def finish(writer):
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


@pytest.fixture
def files(tmp_path):
    np.save(tmp_path / "w.npy", WEIGHTS)

    writer = gguf.GGUFWriter(tmp_path / "w.gguf", "llama")
    writer.add_custom_alignment(64)
    writer.add_token_list(["a", "bc"])
    writer.add_token_scores([0.5, 1.5])
    writer.add_tensor("norm", WEIGHTS[0])
    writer.add_tensor("half", WEIGHTS.astype(np.float16))
    writer.add_tensor("experts", WEIGHTS.reshape(2, 3, 64))
    writer.add_tensor("blk.0.weight", BLOCKS, raw_dtype=gguf.GGMLQuantizationType.Q4_1)
    finish(writer)

    entry = {"dtype": "BF16", "shape": [6, 64], "data_offsets": [0, 768]}
    header = json.dumps({"__metadata__": {"format": "pt"}, "w": entry}).encode()
    data = WEIGHTS.astype(ml_dtypes.bfloat16).tobytes()
    (tmp_path / "w.safetensors").write_bytes(struct.pack("<Q", len(header)) + header + data)
    return tmp_path


def verifier(path, tensor, *case, operand="a_data", **fields):
    case = matmul(*case, backend="numpy", **{operand: File(str(path), tensor)}, **fields)
    assert_correct(case)
    return verify.verifier(job_for(case)), case.tensors.values()


def test_describe_gives_shape_and_type_without_numpy(files):
    script = (
        "import sys; from pathlib import Path; from wdsl.formats.files.lookup import describe\n"
        "print(describe(Path('w.npy')), describe(Path('w.gguf'), 'blk.0.weight'))\n"
        "print(describe(Path('w.safetensors')), 'numpy' in sys.modules)"
    )
    printed = subprocess.run([sys.executable, "-c", script], cwd=files, capture_output=True, text=True)
    assert printed.stdout == "((6, 64), 'f32') ((6, 64), 'q4_1')\n((6, 64), 'bf16') False\n", printed.stderr


def test_a_block_format_tensor_is_used_as_its_very_bytes(files):
    loaded, _ = verifier(files / "w.gguf", "blk.0.weight", 6, 2, 64, "q4_1", batch=2)
    assert loaded.operands["a"].tobytes() == 2 * BLOCKS.tobytes()
    assert loaded.quantization_loss is None


def test_other_tensors_are_quantized(files):
    loaded, _ = verifier(files / "w.safetensors", "w", 6, 2, 64, "q8_0")
    rounded = WEIGHTS.astype(ml_dtypes.bfloat16).astype(np.float32)
    assert loaded.operands["a"].tobytes() == codec.encode("q8_0", rounded).tobytes()
    assert 0.003 < loaded.quantization_loss < 0.008
    assert verifier(files / "w.gguf", "blk.0.weight", 6, 2, 64, "q5_0")[0].quantization_loss > 0


@pytest.mark.parametrize("layout", ["nn", "tt"])
def test_a_is_m_by_k_and_b_is_k_by_n_in_any_layout(files, layout):
    loaded, (a, _, _) = verifier(files / "w.gguf", "experts", 3, 2, 64, layout=layout, pad=1, batch=2)
    assert (a.view(loaded.operands["a"]) == WEIGHTS.reshape(2, 3, 64)).all()
    loaded, (_, b, _) = verifier(files / "w.npy", None, 2, 64, 6, operand="b_data", layout=layout, batch=2)
    assert (b.view(loaded.operands["b"]) == WEIGHTS).all()


@pytest.mark.parametrize("array", [np.asfortranarray(WEIGHTS), WEIGHTS.astype(">f4"), WEIGHTS.astype("f8")])
@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_every_form_of_npy_reads_alike(tmp_path, array, version):
    with (tmp_path / "w.npy").open("wb") as file:
        np.lib.format.write_array(file, array, version)
    assert (contents.read(tmp_path / "w.npy", None).values() == WEIGHTS).all()


def test_a_big_endian_gguf_gives_its_plain_tensors_and_says_how_to_convert_its_blocks(tmp_path):
    writer = gguf.GGUFWriter(tmp_path / "w.gguf", "llama", endianess=gguf.GGUFEndian.BIG)
    writer.add_token_list(["a", "bc"])
    writer.add_tensor("plain", WEIGHTS.copy())
    writer.add_tensor("blocks", BLOCKS, raw_dtype=gguf.GGMLQuantizationType.Q4_1)
    finish(writer)
    assert (contents.read(tmp_path / "w.gguf", "plain").values() == WEIGHTS).all()
    with pytest.raises(InputError, match=r"big-endian q4_1 blocks.*gguf-convert-endian"):
        describe(tmp_path / "w.gguf", "blocks")


def test_a_safetensors_header_may_be_long(tmp_path):
    entry = {"dtype": "F32", "shape": [6, 64], "data_offsets": [0, WEIGHTS.nbytes]}
    header = json.dumps({"w": entry}).encode().ljust(9 << 20)
    (tmp_path / "w").write_bytes(struct.pack("<Q", len(header)) + header + WEIGHTS.tobytes())
    assert (contents.read(tmp_path / "w", "w").values() == WEIGHTS).all()


@pytest.fixture
def split_model(tmp_path):
    """Three parts, with the tensors `w0`, `w1` and `w2`."""
    writer = gguf.GGUFWriter(tmp_path / "m.gguf", "llama", split_max_tensors=1)
    for number in range(3):
        writer.add_tensor(f"w{number}", WEIGHTS + number)
    finish(writer)
    return sorted(tmp_path.glob("m-*.gguf"))


def test_any_part_of_a_split_model_gives_every_tensor(split_model):
    first, second, last = split_model
    assert (contents.read(first, "w2").values() == WEIGHTS + 2).all()
    assert (contents.read(last, "w0").values() == WEIGHTS).all()
    with pytest.raises(InputError, match="did you mean 'w2'"):
        describe(first, "w22")
    second.unlink()
    assert describe(first, "w2") == ((6, 64), "f32")
    with pytest.raises(InputError, match=f"may be in {second.name}, which is missing"):
        describe(first, "w1")


def test_a_record_hashes_the_part_that_holds_the_tensor_and_reproduces(split_model, tmp_path):
    first, _, last = split_model
    (tmp_path / "x.wl").write_text(
        f'matmul x {{ a_data = file("{first.name}", "w2"); n = 2; rounds = 1; reps = 1; backend = numpy }}'
    )
    record = wdsl.run(wdsl.load(tmp_path / "x.wl"))
    assert list(record.source.data) == [first.name, last.name]
    assert wdsl.reproduce(record, data=[tmp_path]).results[0].status == "ok"


@pytest.mark.parametrize(
    ("name", "tensor", "words"),
    [
        ("absent.npy", None, "cannot read"),
        (".", None, "not a regular file"),
        ("w.npy", "w", "no named tensors"),
        ("w.gguf", None, "has 4 tensors: name one"),
        ("w.gguf", "blk.0.wieght", "did you mean 'blk.0.weight'"),
        ("w.gguf", "norm", r"shape \[64\], not that of a matrix"),
    ],
)
def test_a_wrong_name_is_explained(files, name, tensor, words):
    with pytest.raises(InputError, match=words):
        describe(files / name, tensor)


@pytest.mark.parametrize(
    ("array", "a", "words"),
    [
        (WEIGHTS.T, "f32", "holds 64x6 values, and a is 6x64"),
        (WEIGHTS * np.inf, "q8_0", "NaN or infinity"),
        (WEIGHTS * 1e6, "f16", "f16 spans"),
        (WEIGHTS.astype(object), "f32", "holds Python objects"),
        (WEIGHTS.astype(complex), "f32", "holds numpy's '<c16'"),
    ],
)
def test_unusable_values_are_explained(tmp_path, array, a, words):
    np.save(tmp_path / "w.npy", array)
    with pytest.raises(InputError, match=words):
        verifier(tmp_path / "w.npy", None, 6, 2, 64, a)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "is empty"),
        (pickle.dumps(WEIGHTS), "pickle, which wdsl never loads"),
        (b"version https://git-lfs.example/spec/v1\n", "git lfs pull"),
        (b"GGUF" + struct.pack("<IQQ", 3, 2**60, 0), "it claims"),
        (b"GGUF" + struct.pack("<IQQQcIIQ", 3, 0, 1, 1, b"k", 9, 8, 2**40), "it claims .* strings"),
        (b"GGUF" + struct.pack("<IQQ", 4, 0, 0), "^cannot read .* its version is 4"),
        (struct.pack("<Q", 2**62) + b"{}", "cut short or too long"),
        (struct.pack("<Q", 100_005) + b'{"w":' + b"[" * 100_000, "does not parse"),
        (b"\x93NUMPY\x01\x00\x00\x20" + b"(" * 0x2000, "does not parse"),
    ],
    ids=range(9),
)
def test_other_content_is_explained(tmp_path, content, words):
    (tmp_path / "file").write_bytes(content)
    with pytest.raises(InputError, match=words):
        describe(tmp_path / "file")


@pytest.mark.parametrize(
    ("name", "tensor"), [("w.npy", None), ("w.gguf", "blk.0.weight"), ("w.safetensors", "w")]
)
def test_damage_anywhere_gives_an_input_error_or_a_tensor(files, name, tensor):
    whole = (files / name).read_bytes()
    for place in range(400 if name == "w.gguf" else 130):
        (cut := files / f"cut-{place}").write_bytes(whole[:place])
        with pytest.raises(InputError):
            describe(cut, tensor)
        for byte in b"\x00\xff9":
            (changed := files / f"{place}-{byte}").write_bytes(
                whole[:place] + bytes([byte]) + whole[place + 1 :]
            )
            try:
                assert contents.read(changed, tensor).values().size
            except InputError as error:
                assert str(changed) in str(error)
    (files / "short").write_bytes(whole[:-100])
    with pytest.raises(InputError, match="cut short"):
        describe(files / "short", tensor)
