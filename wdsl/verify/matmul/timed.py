"""The operands that are timed. Values are drawn in the order of storage, leaving out its padding."""

import hashlib
from collections.abc import Callable
from functools import cached_property

import numpy as np

from wdsl.base.arrays import SLICE_VALUES, Array
from wdsl.base.errors import InputError, UnavailableError
from wdsl.formats import BLOCK_FORMATS, codec
from wdsl.formats.files import contents, lookup
from wdsl.formats.ggml import decode_only
from wdsl.model.data import Data, File, Normal
from wdsl.model.kinds import Matmul
from wdsl.model.operands import Operands, without_guards
from wdsl.model.plan import Job
from wdsl.verify.matmul.storage import Lines, lines_of_a, lines_of_b, lines_of_c, starting_output
from wdsl.verify.store import Arrays, Store
from wdsl.verify.streams import Generated, Stream, convert

Source = Callable[[slice], Array]


class TimedOperands:
    def __init__(self, case: Matmul, job: Job, store: Store) -> None:
        self._case, self._job, self._store = case, job, store
        self.values = case.batch * case.k * (case.m + case.n)

    @cached_property
    def key(self) -> object:
        """All that the operands' bytes depend on."""
        case = self._case
        start = lines_of_c(case) if case.beta else None
        return self.a_key, self._key("b", lines_of_b(case), case.b_data), start

    @cached_property
    def a_key(self) -> object:
        return self._key("a", lines_of_a(self._case), self._case.a_data)

    @cached_property
    def operands(self) -> Operands:
        case = self._case
        start = _generated(Stream(case.seed, "c"), Normal(), case.c, case.m) if case.beta else None
        return Operands(
            self._a["storage"].view(codec.numpy_type(case.a)), self._b, starting_output(case, start)
        )

    @property
    def quantization_loss(self) -> float | None:
        return float(self._a["loss"][0]) if "loss" in self._a else None

    @cached_property
    def sha256(self) -> str:
        """Of a's storage, then b's, then C's where beta is not 0."""

        def make() -> Arrays:
            digest, operands = hashlib.sha256(), self.operands
            for storage in (operands.a, operands.b, without_guards(operands.c))[
                : 3 if self._case.beta else 2
            ]:
                digest.update(storage.view(np.uint8).data)
            return {"digest": np.frombuffer(digest.digest(), np.uint8)}

        return self._store.arrays(("sha256", self.key), self.values, make)["digest"].tobytes().hex()

    @cached_property
    def _a(self) -> Arrays:
        case, lines = self._case, lines_of_a(self._case)
        make = self._blocks if case.a in BLOCK_FORMATS else lambda: self._plain("a", lines, case.a_data)
        return self._store.arrays(self.a_key, case.batch * case.m * case.k, make)

    @property
    def _b(self) -> Array:
        case, lines = self._case, lines_of_b(self._case)
        key, values = self._key("b", lines, case.b_data), case.batch * case.k * case.n
        stored = self._store.arrays(key, values, lambda: self._plain("b", lines, case.b_data))
        return stored["storage"].view(codec.numpy_type(case.b))

    def _key(self, operand: str, lines: Lines, data: Data) -> object:
        if not isinstance(data, File):
            return operand, lines, data, self._case.seed
        return operand, lines, data, lookup.identity(self._job.locate(data.path))

    def _plain(self, operand: str, lines: Lines, data: Data) -> Arrays:
        if not isinstance(data, File):
            source = _generated(Stream(self._case.seed, operand), data, lines.type_name, lines.length)
            return {"storage": lines.filled(source).view(np.uint8)}
        tensor = self._tensor(operand, data)
        values = _from_file(tensor, lines, transposed=lines.along_k == (operand == "b"))
        return {"storage": lines.filled(lambda part: convert(values(part), lines.type_name)).view(np.uint8)}

    def _blocks(self) -> Arrays:
        case, data, lines = self._case, self._case.a_data, lines_of_a(self._case)
        stream = Stream(case.seed, "a")
        tensor = self._tensor("a", data) if isinstance(data, File) else None
        if tensor and tensor.type_name == case.a:
            return {"storage": lines.filled(lambda part: tensor.finite_blocks(*lines.locate(part)))}
        if BLOCK_FORMATS[case.a].coding is None:
            if not isinstance(data, Normal):
                raise UnavailableError(f"wdsl cannot encode {case.a}: use normal data or a {case.a} tensor")
            return {"storage": lines.filled(lambda part: _seeded_blocks(stream, lines, part))}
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


def _from_file(tensor: contents.Tensor, lines: Lines, transposed: bool) -> Source:
    if not transposed:
        return lambda part: tensor.rows(*lines.locate(part))
    whole = tensor.values().swapaxes(1, 2)
    matrices = np.broadcast_to(whole, (lines.batch, *whole.shape[1:]))
    return lambda part: matrices[lines.locate(part)]


def _seeded_blocks(stream: Stream, lines: Lines, part: slice) -> Array:
    noise = stream.words((part.stop - part.start) * lines.length, 1, part.start * lines.length)
    return decode_only.blocks_from_noise(lines.type_name, noise)


def _encoded(case: Matmul, lines: Lines, source: Source) -> Arrays:
    squares: dict[int, tuple[float, float]] = {}

    def encode(part: slice) -> Array:
        values = convert(source(part), "f32")
        planes = codec.planes_of(case.a, values)
        error = codec.values_of(case.a, planes) - values
        squares[part.start] = _sum_of_squares(error), _sum_of_squares(values)
        return codec.pack(case.a, planes)

    storage = lines.filled(encode, SLICE_VALUES * lines.length // case.k)
    lost, whole = np.sum([squares[start] for start in sorted(squares)], axis=0)
    return {"storage": storage, "loss": np.array([np.sqrt(lost / whole) if whole else 0.0])}


def _sum_of_squares(values: Array) -> float:
    return float(np.einsum("ij,ij->", values, values, dtype=np.float64))
