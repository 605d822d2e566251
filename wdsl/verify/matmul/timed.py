"""The operands that are timed. Values are drawn in the order of storage, leaving out its padding."""

import hashlib
from functools import cached_property

import numpy as np

from wdsl.base.arrays import SLICE_VALUES, Array
from wdsl.base.errors import InputError, UnavailableError
from wdsl.formats import BLOCK_FORMATS, codec
from wdsl.formats.files import contents, lookup
from wdsl.formats.ggml import decode_only
from wdsl.model import Job, Matmul, Operands, Tensor
from wdsl.model.data import Data, File, Normal
from wdsl.verify.matmul.storage import Source, filled, locate, starting_output
from wdsl.verify.store import Arrays, Store
from wdsl.verify.streams import Generated, Stream, convert


class TimedOperands:
    def __init__(self, case: Matmul, job: Job, store: Store) -> None:
        self._case, self._job, self._store = case, job, store
        self.values = case.batch * case.k * (case.m + case.n)

    @cached_property
    def key(self) -> object:
        """All that the operands' bytes depend on."""
        case = self._case
        start = case.tensors["c"] if case.beta else None
        return self.a_key, self._key("b", case.tensors["b"], case.b_data), start

    @cached_property
    def a_key(self) -> object:
        return self._key("a", self._case.tensors["a"], self._case.a_data)

    @cached_property
    def operands(self) -> Operands:
        case = self._case
        start = _generated(Stream(case.seed, "c"), Normal(), case.c, case.m) if case.beta else None
        a = self._a["storage"].view(codec.numpy_type(case.a))
        return {"a": a, "b": self._b, "c": starting_output(case.tensors["c"], start)}

    @property
    def quantization_loss(self) -> float | None:
        return float(self._a["loss"][0]) if "loss" in self._a else None

    @cached_property
    def sha256(self) -> str:
        """Hashes the storage of each tensor in turn. An output counts only where beta is not 0."""

        def make() -> Arrays:
            digest = hashlib.sha256()
            for name, tensor in self._case.tensors.items():
                if tensor.role != "output" or self._case.beta:
                    digest.update(tensor.inside_guards(self.operands[name]).view(np.uint8).data)
            return {"digest": np.frombuffer(digest.digest(), np.uint8)}

        return self._store.arrays(("sha256", self.key), self.values, make)["digest"].tobytes().hex()

    @cached_property
    def _a(self) -> Arrays:
        case, lines = self._case, self._case.tensors["a"]
        make = self._blocks if case.a in BLOCK_FORMATS else lambda: self._plain("a", lines, case.a_data)
        return self._store.arrays(self.a_key, case.batch * case.m * case.k, make)

    @property
    def _b(self) -> Array:
        case, lines = self._case, self._case.tensors["b"]
        key, values = self._key("b", lines, case.b_data), case.batch * case.k * case.n
        stored = self._store.arrays(key, values, lambda: self._plain("b", lines, case.b_data))
        return stored["storage"].view(codec.numpy_type(case.b))

    def _key(self, operand: str, lines: Tensor, data: Data) -> object:
        if not isinstance(data, File):
            return operand, lines, data, self._case.seed
        return operand, lines, data, lookup.identity(self._job.locate(data.path))

    def _plain(self, operand: str, lines: Tensor, data: Data) -> Arrays:
        if not isinstance(data, File):
            source = _generated(Stream(self._case.seed, operand), data, lines.type, lines.line_length)
            return {"storage": filled(lines, source).view(np.uint8)}
        tensor = self._tensor(operand, data)
        values = _from_file(tensor, lines, transposed=not lines.row_major)
        return {"storage": filled(lines, lambda part: convert(values(part), lines.type)).view(np.uint8)}

    def _blocks(self) -> Arrays:
        case, data, lines = self._case, self._case.a_data, self._case.tensors["a"]
        stream = Stream(case.seed, "a")
        tensor = self._tensor("a", data) if isinstance(data, File) else None
        if tensor and tensor.type_name == case.a:
            return {"storage": filled(lines, lambda part: tensor.finite_blocks(*locate(lines, part)))}
        if BLOCK_FORMATS[case.a].coding is None:
            if not isinstance(data, Normal):
                raise UnavailableError(f"wdsl cannot encode {case.a}: use normal data or a {case.a} tensor")
            return {"storage": filled(lines, lambda part: _seeded_blocks(stream, lines, part))}
        if tensor:
            return _encoded(case, lines, _from_file(tensor, lines, transposed=False))
        assert not isinstance(data, File)
        return _encoded(case, lines, _generated(stream, data, "f32", case.k))

    def _tensor(self, operand: str, data: File) -> contents.Tensor:
        case = self._case
        tensor = contents.read(self._job.locate(data.path), data.tensor)
        wanted = (case.m, case.k) if operand == "a" else (case.k, case.n)
        if tensor.shape not in (wanted, (case.batch, *wanted)):
            found, needed = ("x".join(map(str, shape)) for shape in (tensor.shape, wanted))
            raise InputError(f"{data.path} holds {found} values, and {operand} is {needed}")
        return tensor


def _generated(stream: Stream, data: Generated, type_name: str, length: int) -> Source:
    def source(part: slice) -> Array:
        count = (part.stop - part.start) * length
        return stream.values(data, type_name, count, part.start * length).reshape(-1, length)

    return source


def _from_file(tensor: contents.Tensor, lines: Tensor, transposed: bool) -> Source:
    if not transposed:
        return lambda part: tensor.rows(*locate(lines, part))
    whole = tensor.values().swapaxes(1, 2)
    matrices = np.broadcast_to(whole, (lines.batch, *whole.shape[1:]))
    return lambda part: matrices[locate(lines, part)]


def _seeded_blocks(stream: Stream, lines: Tensor, part: slice) -> Array:
    noise = stream.words((part.stop - part.start) * lines.line_length, 1, part.start * lines.line_length)
    return decode_only.blocks_from_noise(lines.type, noise)


def _encoded(case: Matmul, lines: Tensor, source: Source) -> Arrays:
    squares: dict[int, tuple[float, float]] = {}

    def encode(part: slice) -> Array:
        values = convert(source(part), "f32")
        planes = codec.planes_of(case.a, values)
        error = codec.values_of(case.a, planes) - values
        squares[part.start] = _sum_of_squares(error), _sum_of_squares(values)
        return codec.pack(case.a, planes)

    storage = filled(lines, encode, SLICE_VALUES * lines.line_length // case.k)
    lost, whole = np.sum([squares[start] for start in sorted(squares)], axis=0)
    return {"storage": storage, "loss": np.array([np.sqrt(lost / whole) if whole else 0.0])}


def _sum_of_squares(values: Array) -> float:
    return float(np.einsum("ij,ij->", values, values, dtype=np.float64))
