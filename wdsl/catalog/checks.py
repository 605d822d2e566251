"""Checks a manifest as it is read, so that a slip cannot wait for the one case that reaches it."""

from collections.abc import Collection, Iterable

from msgspec import ValidationError

from wdsl.base.errors import InputError
from wdsl.catalog.expression import FUNCTIONS, names_in
from wdsl.catalog.rows import Expression, Kernel, Manifest, require
from wdsl.model import KINDS
from wdsl.model.backend import backends
from wdsl.model.case import Settings

_OF_ANY_CASE = (
    "threads",
    "vendor",
    "software",
    "has",
    "regime",
    "cache",
    "tokens",
    "loads",
    "a_bytes",
    "b_bytes",
    "c_bytes",
)
_OF_A_CHOSEN_ROW = ("mul", "acc", "coop_m", "coop_n", "coop_k")


def check(manifest: Manifest, is_bundled: bool) -> None:
    """Raises `ValidationError` as msgspec would. A bundled `tuned` row may name a kernel of another file."""
    try:
        for place, kernel in enumerate(manifest.kernels):
            at = f"kernel[{place}]"
            if kernel.planner and not is_bundled:
                raise ValueError("`planner` is for bundled kernels; give `defaults` and `groups` instead")
            _check_kernel(kernel)
        for place, row in enumerate(manifest.tuned):
            at = f"tuned[{place}]"
            require(
                "kernel", [] if is_bundled else [row.kernel], [kernel.name for kernel in manifest.kernels]
            )
            _check_expressions("when", row.when, [*_names(KINDS), *_OF_A_CHOSEN_ROW])
    except (ValueError, InputError) as error:
        raise ValidationError(f"{error} - at `$.{at}`") from None


def _check_kernel(kernel: Kernel) -> None:
    early = _names([kernel.kind])
    _check_expressions(
        "when", [*kernel.when, *(each for types in kernel.types for each in types.when)], early
    )
    _check_expressions("priority", [kernel.priority], early)
    _check_expressions("coop_preference", [kernel.coop_preference], [*early, *_OF_A_CHOSEN_ROW])
    late: dict[str, Iterable[Expression | None]] = {
        "constraints": kernel.constraints,
        "defaults": kernel.defaults.values(),
        "groups": kernel.groups,
        "group_size": kernel.group_size,
        "dynamic_shared_bytes": [kernel.dynamic_shared_bytes],
        "scratch_bytes": [kernel.scratch_bytes],
        "activation_block": [types.activation_block for types in kernel.types],
    }
    for key, expressions in late.items():
        _check_expressions(key, expressions, [*early, *_OF_A_CHOSEN_ROW, *kernel.params])


def _names(kinds: Collection[str]) -> list[str]:
    """List what an expression can name before a row's types and parameters are chosen."""
    cases = [KINDS[kind].case for kind in kinds]
    own = (name for case in cases for name in (*case.__struct_fields__, *case.facts))
    limits = (name for info in backends().values() for name in info.limits)
    return [
        *(name for name in own if name not in Settings.__struct_fields__),
        *_OF_ANY_CASE,
        *limits,
        *FUNCTIONS,
    ]


def _check_expressions(key: str, expressions: Iterable[Expression | None], known: list[str]) -> None:
    for expression in expressions:
        if isinstance(expression, str):
            require(key, names_in(expression), known)
