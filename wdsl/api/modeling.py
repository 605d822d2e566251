"""Makes the workload that compares a model's formats on this machine."""

from collections.abc import Sequence

from msgspec import Struct

from wdsl.api.running import plan_rows
from wdsl.importers.models import read_model
from wdsl.importers.models.layers import Model
from wdsl.importers.models.sweep import is_cold, sweep_text, weights_text
from wdsl.importers.models.variants import format_named, variant
from wdsl.language.load import loads
from wdsl.model.workload import override_name
from wdsl.planning.lower import ASSUMED_CACHE_BYTES
from wdsl.report.text.formats import Described

NAME = "model.wl"


class Sweep(Struct, frozen=True):
    text: str
    described: Described


def sweep(
    source: str,
    formats: Sequence[str],
    tokens: Sequence[int],
    overrides: Sequence[str] = (),
    device: str | None = None,
    allow_code: bool = False,
) -> Sweep:
    """The overrides are written into the text, so that it runs the same without them."""
    names = list(dict.fromkeys(map(format_named, formats)))
    model = read_model(source)
    variants = [variant(model, name) for name in names]
    # A first draft shows which devices the cases get, and so how large their caches are.
    draft = loads(sweep_text(model, variants, tokens, {}), overrides, name=NAME)
    jobs = [row.job for row in plan_rows(draft, device=device, allow_code=allow_code) if row.job]
    caches = sorted({job.target.cache_bytes or ASSUMED_CACHE_BYTES for job in jobs})
    settings = {override_name(each): each.partition("=")[2] for each in overrides}
    notes = [f"{each.format}: {note}" for each in variants for note in each.notes]
    if "cache" not in settings and (warm := [each.format for each in variants if not is_cold(each, caches)]):
        notes.append(f"{', '.join(warm)}: the whole model fits in the cache, so its weights are warm")
    sizes = {each.format: each.size_bytes for each in variants}
    described = Described(_title(model), sizes, (*notes, *model.remarks))
    return Sweep(sweep_text(model, variants, tokens, settings, caches), described)


def _title(model: Model) -> str:
    return f"{model.name}: {weights_text(model)}"
