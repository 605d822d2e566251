"""The `matmul` block: a product of two matrices, of which the first may be in a block format."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

from msgspec.structs import force_setattr, replace

from wdsl.base.diagnostics import Edit, literally
from wdsl.formats import PLAIN_TYPES, QUANTIZED, SERVED_FORMATS, BlockFormat
from wdsl.model import routing as routes
from wdsl.model.case import Regime, Settings, Work
from wdsl.model.data import DATA, INTEGER_TYPES, Data, Normal, check_range
from wdsl.model.fields import Derived, Domain, Rule, about, words
from wdsl.model.routing import ROUTING, Random, Routing
from wdsl.model.tensors import Tensor, by_name
from wdsl.model.values import BadValueError

if TYPE_CHECKING:
    from wdsl.formats.matrices import Matrices
    from wdsl.model.operands import Operands

_LARGEST_SMALL_BATCH = 64
_PARTS_OF_A = ("a", "scales", "zeros")
_INPUT_TYPES = tuple(name for name in PLAIN_TYPES if name != "i32")
_PRECISIONS = words("auto", "f64", "f32", "tf32", "f16", "bf16", "i8", "f8_e4m3")
_USUAL_B = Derived(("a",), lambda a: "f32" if a in QUANTIZED else a)
_USUAL_C = Derived(("a",), lambda a: "f64" if a == "f64" else "i32" if a in INTEGER_TYPES else "f32")
_TIGHT_A = Derived(("layout", "m", "k"), lambda layout, m, k: m if layout in ("nn", "nt") else k)
_TIGHT_B = Derived(("layout", "n", "k"), lambda layout, n, k: n if layout in ("nt", "tt") else k)
_TIGHT_C = Derived(("m",), lambda m: m)
_ONE_A_EACH = Derived(("batch",), lambda batch: batch)
_COUNT_OR_NONE = Domain(least=1, unset="none")
_PARTS_OF_EXPERTS = ("used", "b_per", "routing")


def _whole_blocks(k: int, a: str) -> None:
    block = QUANTIZED.get(a)
    if block and k % block.block_values:
        below = k - k % block.block_values
        sizes = tuple(str(size) for size in (below, below + block.block_values) if size)
        advice = f"the nearest {'are' if below else 'is'} {' and '.join(sizes)}"
        message = f"k must be a multiple of {block.block_values} for {a}, not {k}"
        raise BadValueError(message, Edit(advice, sizes, literally(str(k))))


def _block_layout(layout: str, a: str) -> None:
    if layout != "tn" and a in QUANTIZED:
        raise BadValueError(f"the blocks of {a} run along k, so its layout is tn, not {layout}")


def _leading_dimension(name: str, tight: Derived) -> Rule:
    def check(stated: int, a: str, *needs: Any) -> None:
        least: Any = tight.compute(*needs)
        if stated < least:
            layout = f" with layout = {needs[0]}" if needs[1:] else ""
            raise BadValueError(f"`{name}` must be at least {least}{layout}, not {stated}")
        if name == "lda" and a in QUANTIZED and stated % (block := QUANTIZED[a].block_values):
            raise BadValueError(f"rows of {a} are padded by whole blocks, so `lda` is a multiple of {block}")

    return Rule(check, name, "a", *tight.needs)


def _input_types(b: str, a: str) -> None:
    if (a in INTEGER_TYPES) != (b in INTEGER_TYPES):
        fix = "beside a block format, `mul = i8` quantizes b" if a in QUANTIZED else None
        raise BadValueError(f"a = {a} does not go with b = {b}: both are integers, or neither", fix)


def _output_type(c: str, a: str) -> None:
    if (a in INTEGER_TYPES) != (c == "i32"):
        raise BadValueError(f"a = {a} does not go with c = {c}: integers, and only they, sum into i32")


def _precision(mul: str, a: str) -> None:
    if mul == "i8" and a not in INTEGER_TYPES and a not in QUANTIZED:
        raise BadValueError(f"mul = i8 is for integers and block formats, not for a = {a}")
    if mul == "f8_e4m3" and a != mul and a not in QUANTIZED:
        raise BadValueError(f"mul = f8_e4m3 is for a = f8_e4m3 and block formats, not for a = {a}")


def _accumulator(acc: str, a: str) -> None:
    if acc == "i32" and a not in INTEGER_TYPES:
        raise BadValueError(f"acc = i32 is for integers, not for a = {a}")


def _integer_scale(name: str) -> Rule:
    def check(scale: float, a: str) -> None:
        if a in INTEGER_TYPES and not (scale.is_integer() and abs(scale) < 2**31):
            raise BadValueError(f"with a = {a}, `{name}` must be an integer that fits i32, not {scale:g}")

    return Rule(check, name, "a")


def _scale_type(scale_type: str, a: str) -> None:
    if scale_type == "auto" or a.startswith("int4"):
        return
    if a not in (*SERVED_FORMATS, "nvfp4"):
        raise BadValueError(f"`scale_type` is for a format with its scales apart, not for {a}")
    if scale_type != "f32":
        raise BadValueError(f"the scales of {a} are f32, not {scale_type}")


def _served_b(b: str, a: str) -> None:
    if a in SERVED_FORMATS and b not in ("f32", "f16", "bf16"):
        raise BadValueError(f"{a} takes b in f32, f16 or bf16, not in {b}")


def _shared_a(a_batch: int, batch: int) -> None:
    if batch % a_batch:
        raise BadValueError(f"a_batch = {a_batch} does not divide batch = {batch}")


def _of_floats(name: str) -> Rule:
    def check(value: object, a: str) -> None:
        if a in INTEGER_TYPES and value not in (False, "none"):
            raise BadValueError(f"`{name}` is for floats and block formats, not for a = {a}")

    return Rule(check, name, "a")


class Matmul(Settings, frozen=True, kw_only=True, tag="matmul"):
    """C[m,n] = alpha * A[m,k] * B[k,n] + beta * C, `batch` times over, column-major as in BLAS."""

    kind: ClassVar[str] = "matmul"
    shorthands: ClassVar = {"shape": ("m", "n", "k"), "data": ("a_data", "b_data")}
    facts: ClassVar = ("a_block", "a_bits", "a_table", "b_columns", "c_columns")
    rules: ClassVar = (
        *Settings.rules,
        Rule(_whole_blocks, "k", "a"),
        Rule(_block_layout, "layout", "a"),
        _leading_dimension("lda", _TIGHT_A),
        _leading_dimension("ldb", _TIGHT_B),
        _leading_dimension("ldc", _TIGHT_C),
        Rule(_input_types, "b", "a"),
        Rule(_output_type, "c", "a"),
        Rule(_precision, "mul", "a"),
        Rule(_accumulator, "acc", "a"),
        _integer_scale("alpha"),
        _integer_scale("beta"),
        Rule(check_range, "a_data", "a"),
        Rule(check_range, "b_data", "b"),
        Rule(_scale_type, "scale_type", "a"),
        Rule(_served_b, "b", "a"),
        Rule(_shared_a, "a_batch", "batch"),
        _of_floats("bias"),
        _of_floats("activation"),
        Rule(routes.check_experts, "experts", "used"),
        Rule(routes.check_used, "used", "experts"),
        Rule(routes.check_one_product, "batch", "experts"),
        Rule(routes.check_layout, "layout", "experts"),
        Rule(routes.check_b_per, "b_per", "experts"),
        Rule(routes.check_routing, "routing", "experts", "used", "n"),
    )

    m: Annotated[int, about("The rows of A and of C.")]
    n: Annotated[int, about("The columns of B and of C: in a model, the tokens.")]
    k: Annotated[int, about("The columns of A and the rows of B.")]
    batch: Annotated[int, about("How many separate products one call makes.")] = 1
    a: Annotated[str, about("The type or block format of A.", words(*_INPUT_TYPES, *QUANTIZED))] = "f32"
    b: Annotated[str, about("The type of B.", words(*_INPUT_TYPES), _USUAL_B)]
    c: Annotated[str, about("The type of C.", words("f64", "f32", "f16", "bf16", "i32"), _USUAL_C)]
    layout: Annotated[Literal["nn", "nt", "tn", "tt"], about("Whether A and B are transposed.")] = "tn"
    lda: Annotated[int, about("A's leading dimension, in values.", default=_TIGHT_A)]
    ldb: Annotated[int, about("B's leading dimension, in values.", default=_TIGHT_B)]
    ldc: Annotated[int, about("C's leading dimension, in values.", default=_TIGHT_C)]
    alpha: Annotated[float, about("The number that multiplies A times B.")] = 1.0
    beta: Annotated[float, about("The number that multiplies C's earlier contents.")] = 0.0
    mul: Annotated[str, about("The precision of the multiplies.", _PRECISIONS)] = "auto"
    acc: Annotated[str, about("The type of the sums.", words("auto", "f64", "f32", "f16", "i32"))] = "auto"
    a_data: Annotated[Data, about("Where A's values come from.", DATA)] = Normal()
    b_data: Annotated[Data, about("Where B's values come from.", DATA)] = Normal()
    a_batch: Annotated[
        int, about("How many different matrices A the products of a batch share.", default=_ONE_A_EACH)
    ] = 0
    bias: Annotated[bool, about("Whether an f32 value is added to each row of C.")] = False
    activation: Annotated[
        Literal["none", "relu", "gelu", "silu"], about("The activation function that is applied to C.")
    ] = "none"
    experts: Annotated[
        int | None, about("The number of experts, each with its own matrix A.", _COUNT_OR_NONE)
    ] = None
    used: Annotated[int | None, about("How many experts each token goes to.", _COUNT_OR_NONE)] = None
    b_per: Annotated[
        Literal["token", "slot"], about("Whether B has a column for each token, or for each slot.")
    ] = "token"
    routing: Annotated[Routing, about("Which experts the tokens go to.", ROUTING)] = Random()
    scale_type: Annotated[
        Literal["auto", "f16", "bf16", "f32"],
        about("The type of A's scales, in a format that stores them separately."),
    ] = "auto"

    def __post_init__(self) -> None:
        """A record may lack the field, and its products then have an A each."""
        if not self.a_batch:
            force_setattr(self, "a_batch", self.batch)

    @property
    def format(self) -> BlockFormat | None:
        """This is how A is quantized, if it is."""
        return QUANTIZED[self.a].with_scale_type(self.scale_type) if self.a in QUANTIZED else None

    @property
    def parts_of_a(self) -> dict[str, Tensor]:
        """These tensors hold A."""
        return {name: tensor for name, tensor in self.tensors.items() if name in _PARTS_OF_A}

    def quantized(self, operands: "Operands") -> "Matrices":
        from wdsl.formats.matrices import Matrices  # It brings numpy.

        assert self.format
        lines = {name: tensor.lines(operands[name]) for name, tensor in self.parts_of_a.items()}
        return Matrices(self.format, self.m, self.k, lines)

    def quantizes_b(self, mul: str) -> bool:
        """Say whether multiplies of this precision need b as bytes with scales."""
        return self.a in QUANTIZED and mul in ("i8", "f8_e4m3")

    @property
    def a_matrices(self) -> int:
        return self.experts or self.a_batch

    @property
    def b_columns(self) -> int:
        return self.c_columns if self.b_per == "slot" else self.n

    @property
    def c_columns(self) -> int:
        """With experts, a column of C is a slot: those of the first token, then those of the next."""
        return self.n * (self.used or 1)

    @property
    def a_shares(self) -> int:
        """So many products of the batch share each A."""
        return self.batch // self.a_batch

    @property
    def b_shares(self) -> int:
        """So many columns of C share each column of B."""
        return self.c_columns // self.b_columns

    @property
    def tensors(self) -> dict[str, Tensor]:
        count, a_is_row_major, b_is_row_major = self.a_matrices, self.layout[0] == "t", self.layout[1] == "t"
        weights = [Tensor("a", "weights", self.a, count, self.m, self.k, self.lda, a_is_row_major)]
        if block := self.format:
            weights[0] = replace(
                weights[0], columns=block.row_bytes(self.k), leading=block.row_bytes(self.lda)
            )
        if block and (scales := block.scales):
            rows, columns = scales.shape(self.m, self.k)
            weights.append(Tensor("scales", "weights", scales.type, count, rows, columns, columns))
            weights += [replace(weights[1], name="zeros", type="u8")] if scales.zeros else []
        b = Tensor("b", "input", self.b, self.batch, self.k, self.b_columns, self.ldb, b_is_row_major)
        c = Tensor("c", "output", self.c, self.batch, self.m, self.c_columns, self.ldc, row_major=False)
        further = weights[1:]
        if self.used:
            further.append(Tensor("ids", "input", "i32", 1, self.n, self.used, self.used))
        if self.bias:
            further.append(Tensor("bias", "weights", "f32", 1, self.experts or 1, self.m, self.m))
        # The kernel contracts fix the places of a, b and c, so any further tensor follows them.
        return by_name(weights[0], b, c, *further)

    def as_run(self) -> Self:
        """Give the case as its backend's kernels see it.

        Where columns are contiguous, products that share an A lie in memory as one wider product does.
        """
        shares, backend = self.a_shares, self.backend
        if shares == 1 or self.layout[1] == "t" or backend.kernel or not backend.info.folds:
            return self
        return replace(self, batch=self.a_batch, n=self.n * shares)

    def for_users(self, name: str, matrices: Any) -> Any:
        """Give a tensor's [batch, rows, columns] the axes that dumps and Python functions see, as a view."""
        if (name in (*_PARTS_OF_A, "b", "c") and self.batch > 1) or (name in _PARTS_OF_A and self.experts):
            return matrices
        if self.used and (name == "c" or (name == "b" and self.b_per == "slot")):
            return matrices[0].reshape(-1, self.n, self.used).swapaxes(0, 2).swapaxes(1, 2)
        return matrices[0, 0] if name == "bias" and not self.experts else matrices[0]

    @property
    def operations(self) -> int:
        return 2 * self.m * self.c_columns * self.k * self.batch

    def work(self, loads: Sequence[int] = ()) -> Work:
        if not loads:
            return super().work()
        weights_bytes = sum(each.value_bytes for each in self.tensors.values() if each.role == "weights")
        untouched_bytes = weights_bytes // len(loads) * loads.count(0)
        return Work(2 * self.m * sum(loads) * self.k, self.input_bytes - untouched_bytes)

    def needs(self) -> list[str]:
        """`experts` stands for the fields that go with it.

        The first contracts had no padding beside blocks.
        """
        met = [*_PARTS_OF_EXPERTS, *(["a_batch"] if self.a_batch == self.batch else [])]
        met += ["scale_type"] if self.format == QUANTIZED.get(self.a) else []
        tight = {"lda": self.k, "ldb": self.k, "ldc": self.m} if self.a in QUANTIZED else {}
        padded = [name for name, least in tight.items() if getattr(self, name) > least]
        apart = ["scales"] if self.format and self.format.scales else []
        return [name for name in super().needs() if name not in met] + padded + apart

    @property
    def regime(self) -> Regime:
        return "decode" if self.n == 1 else "small_batch" if self.n <= _LARGEST_SMALL_BATCH else "prefill"

    @property
    def label(self) -> str:
        return f"{self.m}x{self.n}x{self.k} {self.a}"

    @property
    def wanted_kernel(self) -> str:
        """The words for a skip that found no kernel."""
        stated = (
            f", {name} = {value}" for name in ("mul", "acc") if (value := getattr(self, name)) != "auto"
        )
        return f"{self.a} by {self.b} into {self.c}{''.join(stated)}"

    @property
    def a_block(self) -> int:
        block = QUANTIZED.get(self.a)
        return 1 if not block else block.scaled_values(self.k) if block.code_type else block.block_values

    @property
    def a_bits(self) -> int:
        return self.format.coding.bits if self.format else 8 * PLAIN_TYPES[self.a].bytes

    @property
    def a_table(self) -> bool:
        block = QUANTIZED.get(self.a)
        return bool(block and block.coding.table)
