"""The launch of a dot4 kernel: a lane for each work-item."""

from wdsl.base.sizes import ceil_div
from wdsl.model import Dot4, Launch, Target

_GROUP_LANES = 256
_STEP_OPERATIONS = 32
"""About so many of a matmul's operations take as long as the slowest variant's step."""


def launch(case: Dot4, target: Target) -> Launch:
    items = min(_GROUP_LANES, target.limits.get("invocations", _GROUP_LANES))
    return Launch(
        "chains",
        (*case.tensors, case.lanes, case.steps),
        (ceil_div(case.lanes, items),),
        (items,),
        constants={"threads": items, "lanes": case.lanes, "steps": case.steps},
        operations=_STEP_OPERATIONS * case.operations,
        divisible=True,
    )
