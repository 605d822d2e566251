"""Makes the operands that are timed. Values are drawn in the order of storage, leaving out its padding."""

import hashlib
from collections.abc import Callable
from functools import cached_property, partial

import numpy as np

from wdsl.base.arrays import SLICE_VALUES, Array
from wdsl.base.errors import InputError, UnavailableError
from wdsl.formats import BLOCK_FORMATS, codec
from wdsl.formats.files import contents, lookup, operand
from wdsl.formats.ggml import decode_only
from wdsl.model import Job, Matmul, Operands, Tensor
from wdsl.model.data import File, Normal
from wdsl.model.routing import UNUSED
from wdsl.planning import routes
from wdsl.verify.matmul import served_a
from wdsl.verify.matmul.storage import Source, filled, locate, starting_output
from wdsl.verify.store import Arrays, Store
from wdsl.verify.streams import Generated, Stream, convert


class TimedOperands:
    def __init__(self, case: Matmul, job: Job, store: Store) -> None:
        self.case, self._job, self.store = case, job, store
        self._data = {"a": case.a_data, "b": case.b_data}
        self.values = case.k * (case.a_matrices * case.m + case.batch * case.b_columns)

    @cached_property
    def key(self) -> object:
        """The key holds all that the operands' bytes depend on."""
        case = self.case
        ids = hashlib.sha256(self._ids.data).hexdigest() if case.experts else None
        further = (ids, case.tensors.get("bias"), case.seed if case.bias or case.beta else None)
        return self.a_key, self._key("b"), case.tensors["c"] if case.beta else None, *further

    @cached_property
    def a_key(self) -> object:
        return self._key("a"), self.case.tensors.get("scales")

    @cached_property
    def operands(self) -> Operands:
        case = self.case
        start = _generated(Stream(case.seed, "c"), Normal(), case.c, case.m) if case.beta else None
        a = {name: self._a[name].view(codec.numpy_type(each.type)) for name, each in case.parts_of_a.items()}
        b = self.store.arrays(self._key("b"), case.batch * case.k * case.b_columns, lambda: self._plain("b"))
        c = starting_output(case.tensors["c"], start)
        operands = {**a, "b": b["b"].view(codec.numpy_type(case.b)), "c": c}
        if case.experts:
            operands["ids"] = self._ids.ravel()
        if case.bias:
            source = _generated(Stream(case.seed, "bias"), Normal(), "f32", case.m)
            operands["bias"] = filled(case.tensors["bias"], source)
        return operands

    @property
    def rotates(self) -> bool:
        """Whether successive calls take different routings."""
        return bool(self.case.experts) and self._job.plan.copies > 1

    @cached_property
    def loaded(self) -> Operands:
        """The timed calls get these. They are `operands`, but each further copy has a routing of its own."""
        if not self.rotates:
            return self.operands
        others = (self.other_ids(self.case.seed, f"copy {copy}") for copy in range(1, self._job.plan.copies))
        return {**self.operands, "ids": np.stack([self.operands["ids"], *others])}

    @property
    def inputs(self) -> Operands:
        """These are the loaded operands that may change from call to call."""
        return {
            name: self.loaded[name] for name, tensor in self.case.tensors.items() if tensor.role == "input"
        }

    def other_ids(self, seed: int, name: str, same_experts: bool = False) -> Array:
        """Make a routing with the timed one's loads, on other experts or on the same."""
        among = np.unique(self._ids[self._ids != UNUSED]) if same_experts else np.arange(self.case.a_matrices)
        return routes.shuffled(self._ids, seed, name, among).ravel()

    @cached_property
    def _ids(self) -> Array:
        return np.ascontiguousarray(routes.ids_of(self.case, self._job.locate))

    @property
    def quantization_loss(self) -> float | None:
        return float(self._a["loss"][0]) if "loss" in self._a else None

    @cached_property
    def sha256(self) -> str:
        """Hash the storage of each tensor in turn. An output counts only if beta is not 0."""

        def make() -> Arrays:
            digest = hashlib.sha256()
            for name, tensor in self.case.tensors.items():
                if tensor.role != "output" or self.case.beta:
                    digest.update(tensor.inside_guards(self.operands[name]).view(np.uint8).data)
            return {"digest": np.frombuffer(digest.digest(), np.uint8)}

        return self.store.arrays(("sha256", self.key), self.values, make)["digest"].tobytes().hex()

    @cached_property
    def _a(self) -> Arrays:
        case = self.case
        make: Callable[[], Arrays] = partial(self._plain, "a")
        if case.format:
            make = self._served if case.format.scales else self._blocks
        return self.store.arrays(self.a_key, case.a_matrices * case.m * case.k, make)

    def _key(self, name: str) -> object:
        data = self._data[name]
        origin: object = self.case.seed
        if isinstance(data, File):
            origin = tuple(map(lookup.identity, operand.files(self._job.locate(data.path), data.tensor)))
        return name, self.case.tensors[name], data, origin

    def _plain(self, name: str) -> Arrays:
        tensor, data = self.case.tensors[name], self._data[name]
        if not isinstance(data, File):
            source = _generated(Stream(self.case.seed, name), data, tensor.type, tensor.line_length)
            return {name: filled(tensor, source).view(np.uint8)}
        values = _from_file(
            self._read(name, data), tensor, self.case.b_columns // self.case.n if name == "b" else 1
        )
        return {name: filled(tensor, lambda part: convert(values(part), tensor.type)).view(np.uint8)}

    def _blocks(self) -> Arrays:
        case, data, a = self.case, self.case.a_data, self.case.tensors["a"]
        stream = Stream(case.seed, "a")
        saved = self._read("a", data) if isinstance(data, File) else None
        if saved and saved.format == case.format:
            return {"a": filled(a, lambda part: saved.parts(*locate(a, part))["a"])}
        if not BLOCK_FORMATS[case.a].encodable:
            if not isinstance(data, Normal):
                raise UnavailableError(f"wdsl cannot encode {case.a}: use normal data or a {case.a} tensor")
            return {"a": filled(a, lambda part: _seeded_blocks(stream, a, part))}
        if saved:
            return _encoded(case, a, _from_file(saved, a))
        assert not isinstance(data, File)
        return _encoded(case, a, _generated(stream, data, "f32", case.k))

    def _served(self) -> Arrays:
        case, data, a = self.case, self.case.a_data, self.case.tensors["a"]
        if not isinstance(data, File) and case.a in BLOCK_FORMATS:
            return self._blocks() | {"scales": np.ones(case.a_matrices, np.float32).view(np.uint8)}
        if not isinstance(data, File):
            return served_a.encoded(case, _generated(Stream(case.seed, "a"), data, "f32", case.k))
        saved = self._read("a", data)
        if saved.format == case.format:
            return served_a.stored(case, lambda part: saved.parts(*locate(a, part)))
        if case.a in BLOCK_FORMATS:
            raise UnavailableError(f"wdsl cannot encode {case.a}: use normal data or a {case.a} checkpoint")
        return served_a.encoded(case, _from_file(saved, a))

    def _read(self, name: str, data: File) -> contents.Saved:
        case = self.case
        saved = contents.read(self._job.locate(data.path), data.tensor)
        wanted = (case.m, case.k) if name == "a" else (case.k, case.n)
        count = case.a_matrices if name == "a" else case.batch * case.b_columns // case.n
        if saved.shape not in (wanted, (count, *wanted)):
            found, needed = ("x".join(map(str, shape)) for shape in (saved.shape, wanted))
            raise InputError(f"{data.path} holds {found} values, and {name} is {needed}")
        return saved


def _generated(stream: Stream, data: Generated, type_name: str, length: int) -> Source:
    def source(part: slice) -> Array:
        count = (part.stop - part.start) * length
        return stream.values(data, type_name, count, part.start * length).reshape(-1, length)

    return source


def _from_file(saved: contents.Saved, tensor: Tensor, slots: int = 1) -> Source:
    """With several `slots`, the file has a matrix for each, and their columns take turns."""
    if tensor.row_major:
        return lambda part: saved.rows(*locate(tensor, part))
    whole = saved.values().swapaxes(1, 2)
    if slots > 1:
        whole = np.broadcast_to(whole, (slots, *whole.shape[1:])).swapaxes(0, 1).reshape(1, -1, tensor.rows)
    matrices = np.broadcast_to(whole, (tensor.batch, *whole.shape[1:]))
    return lambda part: matrices[locate(tensor, part)]


def _seeded_blocks(stream: Stream, tensor: Tensor, part: slice) -> Array:
    noise = stream.words((part.stop - part.start) * tensor.line_length, 1, part.start * tensor.line_length)
    return decode_only.blocks_from_noise(tensor.type, noise)


def _encoded(case: Matmul, tensor: Tensor, source: Source) -> Arrays:
    squares: dict[int, tuple[float, float]] = {}

    def encode(part: slice) -> Array:
        values = convert(source(part), "f32")
        planes = codec.planes_of(case.a, values)
        error = codec.values_of(case.a, planes) - values
        squares[part.start] = served_a.sum_of_squares(error), served_a.sum_of_squares(values)
        return codec.pack(case.a, planes)

    storage = filled(tensor, encode, SLICE_VALUES * tensor.line_length // case.k)
    return {"a": storage} | served_a.loss(squares)
