"""A case: every field of the language with one value, resolved and independent of any machine."""

from typing import ClassVar, Literal

from msgspec import Struct

from wdsl.formats import storage_bytes

ALL = "all"
"""In place of a backend's name, device, path or coop: one case for each that the machine offers."""


class Backend(Struct, frozen=True, omit_defaults=True):
    """A backend with the options that the file gave it. None leaves the choice to the plan."""

    name: str
    device: int | str | None = None
    gpu: int | str | None = None
    """Which GPU, for `ggml`, whose `device` names a family."""
    threads: int | None = None
    path: str | None = None
    coop: tuple[int, int, int] | Literal["all"] | None = None
    params: dict[str, int] = {}
    kernel: str | None = None
    lib: str | None = None
    call: str | None = None

    def __hash__(self) -> int:
        choices = (self.device, self.gpu, self.threads, self.path, self.coop)
        return hash((self.name, choices, frozenset(self.params.items()), self.kernel, self.lib, self.call))

    @property
    def code(self) -> str | None:
        """The code that this backend would load from the user's files, if any."""
        return self.call or self.kernel or self.lib

    def __str__(self) -> str:
        """As wdsl text."""
        options = []
        for option in self.__struct_fields__[1:]:
            value = getattr(self, option)
            if value is None or value == {}:
                continue
            if isinstance(value, dict):
                options.append(f"params({', '.join(f'{key} = {size}' for key, size in value.items())})")
            elif isinstance(value, tuple):
                options.append(f"{option} = {'x'.join(map(str, value))}")
            elif isinstance(value, str) and option != "path" and value not in (ALL, "cpu", "vulkan"):
                options.append(f'{option} = "{value}"')
            else:
                options.append(f"{option} = {value}")
        return f"{self.name}({', '.join(options)})" if options else self.name


class Normal(Struct, frozen=True, tag_field="name", tag="normal"):
    pass


class Uniform(Struct, frozen=True, tag_field="name", tag="uniform"):
    lo: float
    hi: float


class Constant(Struct, frozen=True, tag_field="name", tag="constant"):
    value: float


class File(Struct, frozen=True, tag_field="name", tag="file"):
    path: str
    """As written: relative to the workload's directory, unless absolute."""
    tensor: str | None = None


Data = Normal | Uniform | Constant | File


class Until(Struct, frozen=True, tag_field="name", tag="until"):
    """Sample at least `min` times, then until the noise is this low or `time` seconds have gone."""

    noise: float = 0.01
    min: int = 5
    time: float = 0.5


class Best(Struct, frozen=True, tag_field="name", tag="best"):
    """Sample until `patience` samples bring no new best, `max` at most."""

    patience: int = 20
    max: int = 100


class Duration(Struct, frozen=True):
    seconds: float


class Settings(Struct, frozen=True, kw_only=True, gc=False, tag_field="kind"):
    """The fields of every block."""

    kind: ClassVar[str]

    backend: Backend = Backend("cpu")
    baseline: Backend | None = None
    rounds: int = 3
    reps: int | Until | Best = Until()
    inner: int | None = None
    """None: enough calls for 1 ms."""
    warmup: int | Duration | Literal["auto"] = "auto"
    stat: Literal["median", "mean", "min"] = "median"
    clock: Literal["device", "host"] | None = None
    """None: the device's, where there is one."""
    cache: Literal["warm", "cold"] = "warm"
    verify: Literal["once", "each", "off"] = "once"
    seed: int = 1
    timeout: float = 600.0
    """Seconds for one round of the case."""
    calls: int = 1
    ranks: int = 1
    group: int = 1

    def problem(self) -> dict[str, object]:
        """The fields that say what is computed, as against how it is measured."""
        common = Settings.__struct_fields__
        return {name: getattr(self, name) for name in self.__struct_fields__ if name not in common}


class Matmul(Settings, frozen=True, kw_only=True, tag="matmul"):
    """C[m,n] = alpha * A[m,k] * B[k,n] + beta * C, `batch` times over, column-major as in BLAS."""

    kind: ClassVar[str] = "matmul"

    m: int
    n: int
    k: int
    batch: int = 1
    a: str = "f32"
    b: str = "f32"
    c: str = "f32"
    layout: Literal["nn", "nt", "tn", "tt"] = "tn"
    lda: int
    """In values; k for a block format."""
    ldb: int
    ldc: int
    alpha: float = 1.0
    beta: float = 0.0
    mul: str = "auto"
    acc: str = "auto"
    a_data: Data = Normal()
    b_data: Data = Normal()

    @property
    def operations(self) -> int:
        return 2 * self.m * self.n * self.k * self.batch

    @property
    def input_bytes(self) -> int:
        return self.batch * (storage_bytes(self.a, self.m * self.k) + storage_bytes(self.b, self.k * self.n))

    @property
    def output_bytes(self) -> int:
        return self.batch * storage_bytes(self.c, self.m * self.n)


class Mmt4d(Settings, frozen=True, kw_only=True, tag="mmt4d"):
    """out[m][n][m0][n0] (+)= the sum over k and k0 of lhs[m][k][m0][k0] * rhs[n][k][n0][k0]."""

    kind: ClassVar[str] = "mmt4d"

    tile: tuple[int, int, int]
    m: int = 1
    n: int = 1
    k: int = 256
    a: str = "f32"
    accumulate: bool = False

    @property
    def c(self) -> str:
        return "i32" if self.a == "i8" else "f32"

    @property
    def operations(self) -> int:
        m0, n0, k0 = self.tile
        return 2 * self.m * self.n * self.k * m0 * n0 * k0

    @property
    def input_bytes(self) -> int:
        m0, n0, k0 = self.tile
        return storage_bytes(self.a, (self.m * m0 + self.n * n0) * self.k * k0)

    @property
    def output_bytes(self) -> int:
        m0, n0, _ = self.tile
        return storage_bytes(self.c, self.m * m0 * self.n * n0)


class Dot4(Settings, frozen=True, kw_only=True, tag="dot4"):
    """`lanes` independent chains, each of `steps` dependent 4-way int8 dot products."""

    kind: ClassVar[str] = "dot4"

    lanes: int = 2**20
    steps: int = 4096
    variant: str

    @property
    def operations(self) -> int:
        return self.lanes * self.steps

    @property
    def input_bytes(self) -> int:
        return 0

    @property
    def output_bytes(self) -> int:
        return 4 * self.lanes


Case = Matmul | Mmt4d | Dot4
