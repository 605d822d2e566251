"""The kinds of block. Each module holds one kind: its fields, their rules, its tensors and its labels.

    case = Mmt4d(tile=(8, 8, 1))
    case.tensors["c"].type        # "f32"
    KINDS["mmt4d"].fields["k"]    # its description, the values that it takes, its default

matmul   a product of two matrices, plain or quantized
mmt4d    a product of packed tiles, as a micro-kernel sees it
dot4     chains of 4-way int8 dot products
"""

from typing import get_args

from wdsl.model.fields import Kind
from wdsl.model.kinds.dot4 import Dot4
from wdsl.model.kinds.matmul import Matmul
from wdsl.model.kinds.mmt4d import Mmt4d

Case = Matmul | Mmt4d | Dot4
"""A case has one value for every field of its kind, and does not depend on any machine."""

KINDS = {case.kind: Kind.of(case) for case in get_args(Case)}

FIELD_NAMES = dict.fromkeys(name for kind in KINDS.values() for name in (*kind.shorthands, *kind.fields))
"""The fields and shorthands of all kinds."""
