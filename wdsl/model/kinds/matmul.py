"""The `matmul` block: a product of two matrices, of which the first may be in a block format."""

from typing import Annotated, Any, ClassVar, Literal

from wdsl.formats import BLOCK_FORMATS, PLAIN_TYPES
from wdsl.model.case import Regime, Settings
from wdsl.model.data import DATA, INTEGER_TYPES, Data, Normal, check_range
from wdsl.model.fields import Derived, Rule, about, words
from wdsl.model.tensors import Tensor, by_name
from wdsl.model.values import BadValueError

_LARGEST_SMALL_BATCH = 64
_INPUT_TYPES = tuple(name for name in PLAIN_TYPES if name != "i32")
_PRECISIONS = words("auto", "f64", "f32", "tf32", "f16", "bf16", "i8")
_USUAL_B = Derived(("a",), lambda a: "f32" if a in BLOCK_FORMATS else a)
_USUAL_C = Derived(("a",), lambda a: "f64" if a == "f64" else "i32" if a in INTEGER_TYPES else "f32")
_TIGHT_A = Derived(("layout", "m", "k"), lambda layout, m, k: m if layout in ("nn", "nt") else k)
_TIGHT_B = Derived(("layout", "n", "k"), lambda layout, n, k: n if layout in ("nt", "tt") else k)
_TIGHT_C = Derived(("m",), lambda m: m)


def _whole_blocks(k: int, a: str) -> None:
    block = BLOCK_FORMATS.get(a)
    if block and k % block.block_values:
        below = k - k % block.block_values
        nearest = f"are {below} and " if below else "is "
        message = f"k must be a multiple of {block.block_values} for {a}, not {k}"
        raise BadValueError(message, f"the nearest {nearest}{below + block.block_values}")


def _block_layout(layout: str, a: str) -> None:
    if layout != "tn" and a in BLOCK_FORMATS:
        raise BadValueError(f"the blocks of {a} run along k, so its layout is tn, not {layout}")


def _leading_dimension(name: str, tight: Derived) -> Rule:
    def check(stated: int, a: str, *needs: Any) -> None:
        least: Any = tight.compute(*needs)
        if stated < least:
            layout = f" with layout = {needs[0]}" if needs[1:] else ""
            raise BadValueError(f"`{name}` must be at least {least}{layout}, not {stated}")
        if stated > least and a in BLOCK_FORMATS:
            raise BadValueError(f"`{name}` is for plain types, and {a} is a block format")

    return Rule(check, name, "a", *tight.needs)


def _input_types(b: str, a: str) -> None:
    if (a in INTEGER_TYPES) != (b in INTEGER_TYPES):
        fix = "beside a block format, `mul = i8` quantizes b" if a in BLOCK_FORMATS else None
        raise BadValueError(f"a = {a} does not go with b = {b}: both are integers, or neither", fix)


def _output_type(c: str, a: str) -> None:
    if (a in INTEGER_TYPES) != (c == "i32"):
        raise BadValueError(f"a = {a} does not go with c = {c}: integers, and only they, sum into i32")


def _precision(mul: str, a: str) -> None:
    if mul == "i8" and a not in INTEGER_TYPES and a not in BLOCK_FORMATS:
        raise BadValueError(f"mul = i8 is for integers and block formats, not for a = {a}")


def _accumulator(acc: str, a: str) -> None:
    if acc == "i32" and a not in INTEGER_TYPES:
        raise BadValueError(f"acc = i32 is for integers, not for a = {a}")


def _integer_scale(name: str) -> Rule:
    def check(scale: float, a: str) -> None:
        if a in INTEGER_TYPES and not (scale.is_integer() and abs(scale) < 2**31):
            raise BadValueError(f"with a = {a}, `{name}` must be an integer that fits i32, not {scale:g}")

    return Rule(check, name, "a")


class Matmul(Settings, frozen=True, kw_only=True, tag="matmul"):
    """C[m,n] = alpha * A[m,k] * B[k,n] + beta * C, `batch` times over, column-major as in BLAS."""

    kind: ClassVar[str] = "matmul"
    shorthands: ClassVar = {"shape": ("m", "n", "k"), "data": ("a_data", "b_data")}
    facts: ClassVar = ("a_block", "a_bits", "a_table")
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
    )

    m: Annotated[int, about("The rows of A and of C.")]
    n: Annotated[int, about("The columns of B and of C: in a model, the tokens.")]
    k: Annotated[int, about("The length of each sum.")]
    batch: Annotated[int, about("How many separate products one call makes.")] = 1
    a: Annotated[str, about("The type or block format of A.", words(*_INPUT_TYPES, *BLOCK_FORMATS))] = "f32"
    b: Annotated[str, about("The type of B.", words(*_INPUT_TYPES), _USUAL_B)]
    c: Annotated[str, about("The type of C.", words("f64", "f32", "f16", "bf16", "i32"), _USUAL_C)]
    layout: Annotated[Literal["nn", "nt", "tn", "tt"], about("Whether A and B are transposed.")] = "tn"
    lda: Annotated[int, about("A's leading dimension, in values.", default=_TIGHT_A)]
    ldb: Annotated[int, about("B's leading dimension, in values.", default=_TIGHT_B)]
    ldc: Annotated[int, about("C's leading dimension, in values.", default=_TIGHT_C)]
    alpha: Annotated[float, about("The factor of the product.")] = 1.0
    beta: Annotated[float, about("The factor of C's earlier contents.")] = 0.0
    mul: Annotated[str, about("The precision of the multiplies.", _PRECISIONS)] = "auto"
    acc: Annotated[str, about("The type of the sums.", words("auto", "f64", "f32", "f16", "i32"))] = "auto"
    a_data: Annotated[Data, about("Where A's values come from.", DATA)] = Normal()
    b_data: Annotated[Data, about("Where B's values come from.", DATA)] = Normal()

    @property
    def tensors(self) -> dict[str, Tensor]:
        if block := BLOCK_FORMATS.get(self.a):
            weights = [
                Tensor(f"a{suffix}", "weights", self.a, self.batch, self.m, length, length)
                for suffix, length in block.row_bytes(self.k).items()
            ]
        else:
            weights = [
                Tensor("a", "weights", self.a, self.batch, self.m, self.k, self.lda, self.layout[0] == "t")
            ]
        b = Tensor("b", "input", self.b, self.batch, self.k, self.n, self.ldb, self.layout[1] == "t")
        c = Tensor("c", "output", self.c, self.batch, self.m, self.n, self.ldc, row_major=False)
        # The kernel contracts fix the places of a, b and c, so any further tensor follows them.
        return by_name(weights[0], b, c, *weights[1:])

    @property
    def operations(self) -> int:
        return 2 * self.m * self.n * self.k * self.batch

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
        return BLOCK_FORMATS[self.a].block_values if self.a in BLOCK_FORMATS else 1

    @property
    def a_bits(self) -> int:
        if block := BLOCK_FORMATS.get(self.a):
            return block.coding.bits if block.coding else 0
        return 8 * PLAIN_TYPES[self.a].bytes

    @property
    def a_table(self) -> bool:
        block = BLOCK_FORMATS.get(self.a)
        return bool(block and block.coding and block.coding.table)
