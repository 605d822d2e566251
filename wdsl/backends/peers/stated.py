"""For libraries that choose their own arithmetic."""

from wdsl.base.errors import UnavailableError
from wdsl.model.kinds import Matmul
from wdsl.model.plan import Plan


def require_stated(case: Matmul, plan: Plan) -> None:
    """Skip the case unless what really runs has the `mul` and `acc` that it states."""
    for name, stated, taken in (("mul", case.mul, plan.mul), ("acc", case.acc, plan.acc)):
        if stated not in ("auto", taken):
            raise UnavailableError(f"{plan.backend}'s {plan.kernel} has {name} = {taken} here, not {stated}")
