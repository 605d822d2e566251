"""Packs small checkpoints from the published layouts, each with the weights that it stands for."""

import json
from typing import NamedTuple

import numpy as np
from ml_dtypes import bfloat16, float8_e4m3fn, float8_e5m2, float8_e8m0fnu

MODULE = "model.layers.0.mlp.down_proj"
M, K = 136, 256
E2M1 = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6], np.float32)
AWQ_ORDER = [0, 2, 4, 6, 1, 3, 5, 7]
TYPES = {
    **{np.float32: "F32", np.float16: "F16", bfloat16: "BF16", np.int8: "I8", np.uint8: "U8"},
    **{np.int32: "I32", np.int64: "I64"},
    **{float8_e4m3fn: "F8_E4M3", float8_e5m2: "F8_E5M2", float8_e8m0fnu: "F8_E8M0"},
}


class Made(NamedTuple):
    tensors: dict
    """Each key follows the module's name."""
    config: dict | None
    weights: np.ndarray

    def stating(self, **settings):
        return self._replace(config=self.config | settings)

    def holding(self, **parts):
        """None takes a part away."""
        tensors = self.tensors | {f".{part}": array for part, array in parts.items()}
        return self._replace(tensors={key: array for key, array in tensors.items() if array is not None})

    def named(self, module=MODULE):
        return {module + ending: array for ending, array in self.tensors.items()}


def save(path, tensors):
    header, data = {}, b""
    for name, array in tensors.items():
        place = [len(data), len(data) + array.nbytes]
        header[name] = {"dtype": TYPES[array.dtype.type], "shape": array.shape, "data_offsets": place}
        data += array.tobytes()
    text = json.dumps(header).encode()
    path.write_bytes(len(text).to_bytes(8, "little") + text + data)


def write(folder, made, tensors=None, shards=1, index=True):
    """Shards take the tensors in turn, so a module lies in several."""
    folder.mkdir(parents=True, exist_ok=True)
    tensors = made.named() if tensors is None else tensors
    if made.config is not None:
        (folder / "config.json").write_text(json.dumps({"quantization_config": made.config}, indent=1))
    if shards == 1:
        save(folder / "model.safetensors", tensors)
        return folder
    files = [f"model-{number + 1:05}-of-{shards:05}.safetensors" for number in range(shards)]
    places = {name: files[number % shards] for number, name in enumerate(tensors)}
    for file in files:
        save(folder / file, {name: tensors[name] for name in tensors if places[name] == file})
    if index:
        (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": places}, indent=1))
    return folder


def words(codes, bits=4, order=None):
    """Pack the last axis into i32, the first code lowest."""
    codes = np.pad(codes, [(0, 0), (0, -codes.shape[1] % (32 // bits))])
    fields = codes.reshape(len(codes), -1, 32 // bits).astype(np.uint32)[..., order or slice(None)]
    return (fields << np.arange(0, 32, bits, dtype=np.uint32)).sum(-1, np.uint32).view(np.int32)


def _scales(rng, shape, kind=np.float32):
    return np.asarray(rng.uniform(0.01, 0.02, shape)).astype(kind)


def _spread(scales, rows, columns):
    return np.kron(scales.astype(np.float32), np.ones((rows, columns), np.float32))


def _integers(seed, bits, group, symmetric, scale_type=np.float16, least_zero=0, m=M):
    rng, group = np.random.default_rng(seed), K if group in (-1, None) else group
    codes, scales = rng.integers(0, 2**bits, (m, K)), _scales(rng, (m, K // group), scale_type)
    zeros = (
        np.full(scales.shape, 2**bits // 2) if symmetric else rng.integers(least_zero, 2**bits, scales.shape)
    )
    return (
        codes,
        scales,
        zeros,
        (codes.astype(np.float32) - _spread(zeros, 1, group)) * _spread(scales, 1, group),
    )


def gptq(bits=4, group=128, sym=True, writer="autogptq", seed=0):
    """`writer` is `autogptq`, `gptqmodel` or `v2`. Only the last two can write a zero point of 0."""
    codes, scales, zeros, weights = _integers(seed, bits, group, sym, least_zero=int(writer == "autogptq"))
    config = {"quant_method": "gptq", "bits": bits, "group_size": group, "sym": sym, "desc_act": False}
    qzeros = words(zeros.T - (writer == "autogptq"), bits)
    if writer == "gptqmodel":
        qzeros, config["meta"] = qzeros - 0x11111111, {"quantizer": ["gptqmodel:2.2.0"]}
    if writer == "v2":
        config["checkpoint_format"] = "gptq_v2"
    g_idx = np.arange(K, dtype=np.int32) // (K if group == -1 else group)
    tensors = {".qweight": words(codes, bits).T, ".qzeros": qzeros, ".scales": scales.T, ".g_idx": g_idx}
    return Made(tensors, config, weights)


def awq(group=64, zero_point=True, seed=0):
    codes, scales, zeros, weights = _integers(seed, 4, group, not zero_point)
    tensors = {".qweight": words(codes.T, 4, AWQ_ORDER), ".qzeros": words(zeros.T, 4, AWQ_ORDER)}
    config = {"quant_method": "awq", "bits": 4, "group_size": group, "zero_point": zero_point}
    return Made(tensors | {".scales": scales.T}, config | {"version": "GEMM"}, weights)


def ct_config(layout, **weights):
    groups = {"group_0": {"targets": ["Linear"], "weights": weights}}
    return {"quant_method": "compressed-tensors", "format": layout, "config_groups": groups, "ignore": []}


def ct_packed(bits=4, group=32, symmetric=True, scale_type=bfloat16, seed=0, **stated):
    codes, scales, zeros, weights = _integers(seed, bits, group, symmetric, scale_type, m=M - 3)
    tensors = {".weight_packed": words(codes, bits), ".weight_scale": scales}
    tensors[".weight_shape"] = np.array(codes.shape, np.int64)
    if not symmetric:
        tensors[".weight_zero_point"] = words(zeros.T, bits).T
    stated |= {"num_bits": bits, "type": "int", "symmetric": symmetric, "group_size": group}
    config = ct_config("pack-quantized", strategy="group" if group else "channel", **stated)
    return Made(tensors, config, weights)


def scaled(config, by, scale=".weight_scale", scale_type=np.float32, shape=None, kind=float8_e4m3fn, seed=0):
    """Make bytes with a scale `by` tensor, row or block. The last blocks are partial both ways."""
    rng, k = np.random.default_rng(seed), K + 40
    codes = rng.uniform(-127, 127, (M, k)).astype(kind)
    grid, covers = {"tensor": ((1, 1), (M, k)), "row": ((M, 1), (1, k)), "block": ((2, 3), (128, 128))}[by]
    scales = _scales(rng, grid, scale_type)
    weights = codes.astype(np.float32) * _spread(scales, *covers)[:M, :k]
    return Made({".weight": codes, scale: scales.reshape(grid if shape is None else shape)}, config, weights)


def _fp4(seed, group, low, high, k=K):
    rng = np.random.default_rng(seed)
    codes = rng.integers(0, 16, (M, k), np.uint8)
    return (
        codes[:, ::2] | codes[:, 1::2] << 4,
        E2M1[codes],
        rng.integers(low, high, (M, k // group), np.uint8),
    )


def mxfp4(config, codes, scale, code_type=np.uint8, scale_type=np.uint8, seed=0):
    data, levels, powers = _fp4(seed, 32, 118, 128)
    data = data.reshape(M, -1, 16) if codes.endswith("blocks") else data.view(code_type)
    weights = levels * _spread(2.0 ** (powers - 127.0), 1, 32)
    return Made({codes: data, scale: powers.view(scale_type)}, config, weights)


def nvfp4(maker="modelopt", k=K, seed=0):
    data, levels, scales = _fp4(seed, 16, 0, 127, k)
    scales = scales.view(float8_e4m3fn)
    weights, factor = levels * _spread(scales, 1, 16), np.float32(0.003 * (seed + 1))
    if maker == "modelopt":
        tensors = {".weight": data, ".weight_scale": scales, ".weight_scale_2": np.array(factor)}
        return Made(tensors, {"quant_method": "modelopt", "quant_algo": "NVFP4"}, weights * factor)
    tensors = {".weight_packed": data, ".weight_scale": scales, ".weight_global_scale": np.float32([512])}
    config = ct_config("nvfp4-pack-quantized", num_bits=4, type="float", group_size=16)
    return Made(tensors, config, weights / 512)


def plain(seed=0):
    weights = np.random.default_rng(seed).normal(size=(M, K)).astype(bfloat16)
    return Made({".weight": weights, ".bias": weights[:, 0]}, None, weights.astype(np.float32))
