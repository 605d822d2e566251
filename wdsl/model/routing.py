"""How a routed product's tokens are dealt to its experts, and the rules between its fields."""

from msgspec import Struct

from wdsl.model.data import FILE, File
from wdsl.model.fields import NUMBER, Domain, Function
from wdsl.model.values import BadValueError

UNUSED = -1
"""A slot with this id goes to no expert, and gives zeros."""
MOST_EXPERTS = 1 << 20
"""A plan lists the load of each."""


class Random(Struct, frozen=True, tag_field="name", tag="random"):
    """Each token draws its experts evenly."""


class Balanced(Struct, frozen=True, tag_field="name", tag="balanced"):
    """The slots go to the experts in turn."""


class Skewed(Struct, frozen=True, tag_field="name", tag="skewed"):
    """The logarithms of the experts' popularities have this standard deviation."""

    sigma: float = 2.0


class Counts(Struct, frozen=True, tag_field="name", tag="counts"):
    """Each expert gets so many slots."""

    slots: tuple[int, ...]


Routing = Random | Balanced | Skewed | Counts | File

ROUTING = Domain(
    functions=(
        Function("random", Random),
        Function("balanced", Balanced),
        Function("skewed", Skewed, {"sigma": NUMBER}),
        Function("counts", Counts, {"slots": Domain(least=0)}, required=1, repeats=True),
        FILE,
    )
)


def check_experts(experts: int | None, used: int | None) -> None:
    if experts and not used:
        raise BadValueError("`experts` needs `used`: how many of them each token goes to", "add `used = 2`")
    if experts and experts > MOST_EXPERTS:
        raise BadValueError(f"`experts` must be at most {MOST_EXPERTS:,}, not {experts:,}")


def check_used(used: int | None, experts: int | None) -> None:
    if used and not experts:
        raise BadValueError("`used` needs `experts`: how many there are to choose from")
    if used and experts and used > experts:
        raise BadValueError(
            f"used = {used} is more than experts = {experts}, and a token's experts all differ"
        )


def check_one_product(batch: int, experts: int | None) -> None:
    if experts and batch > 1:
        raise BadValueError(f"with `experts`, `batch` is 1, not {batch}", "count every token in `n`")


def check_layout(layout: str, experts: int | None) -> None:
    if experts and layout[1] == "t":
        raise BadValueError(
            f"with `experts`, a token's values lie together, so the layout is tn or nn, not {layout}"
        )


def check_b_per(b_per: str, experts: int | None) -> None:
    if b_per == "slot" and not experts:
        raise BadValueError("`b_per = slot` needs `experts`")


def check_routing(routing: Routing, experts: int | None, used: int | None, n: int) -> None:
    if not experts and not isinstance(routing, Random):
        raise BadValueError("`routing` needs `experts`")
    if isinstance(routing, Skewed) and routing.sigma < 0:
        raise BadValueError(f"the skew must be at least 0, not {routing.sigma:g}")
    if not (isinstance(routing, Counts) and used):
        return
    if len(routing.slots) != experts:
        raise BadValueError(f"`counts` lists {len(routing.slots)} experts, and experts = {experts}")
    if sum(routing.slots) != n * used:
        raise BadValueError(f"`counts` adds up to {sum(routing.slots)} slots, and n * used is {n * used}")
    if (most := max(routing.slots)) > n:
        raise BadValueError(
            f"expert {routing.slots.index(most)} cannot get {most} slots: there are {n} tokens, "
            "and none goes to the same expert twice"
        )
