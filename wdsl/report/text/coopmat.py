"""Shows the cooperative-matrix configurations that Vulkan drivers list, and a summary of them."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import asdict, astuple

from wdsl.base.errors import InputError
from wdsl.model import Target
from wdsl.model.target import CoopConfiguration, FlexibleCoopConfiguration
from wdsl.report.text.columns import data_text
from wdsl.report.text.document import Bullets, Grid, Lines, Part, as_json, write
from wdsl.report.text.grid import render_grid

_USUAL_SHAPE = "16x16x16"
_IN_PROSE = ("status", "devices", "software_only", "other_shapes")
"""These fields of a `Summary` shape the sentences around its list, and all the others are in the list."""
_ABSENCES = {
    "no_vulkan": "No Vulkan device was found",
    "no_extension": "No device has VK_KHR_cooperative_matrix",
    "no_configurations": "VK_KHR_cooperative_matrix is there, but no device lists a configuration",
}

Availability = Literal["ok", "no_vulkan", "no_extension", "no_configurations"]


class Summary(Struct, frozen=True):
    """Sums up the hardware devices, or the software ones if there is no other."""

    status: Availability
    devices: list[str]
    software_only: bool
    shapes: list[str]
    input_types: list[str]
    accumulator_types: list[str]
    scopes: list[str]
    workgroup_scope: bool
    bf16: bool
    fp8: bool
    int8: bool
    flexible_dimensions: bool
    other_shapes: bool
    """This is true if there is a shape other than 16x16x16."""


def render(targets: Sequence[Target], format: str = "table", reason: str | None = None) -> str:
    """Write the list as `table`, `md`, `csv` or `json`. `reason` says why there is no Vulkan device."""
    targets = [target for target in targets if target.backend == "vulkan"]
    if format in ("table", "md"):
        return write(_parts(targets, reason), format)
    fixed = [_entry(target, listed) for target in targets for listed in target.coop]
    flexible = [_entry(target, listed) for target in targets for listed in target.flexible_coop]
    if format == "json":
        devices = [{"device": t.name, "index": t.index, "status": _availability([t])} for t in targets]
        lists = {"configurations": fixed, "flexible_configurations": flexible, "devices": devices}
        return as_json({**lists, "summary": asdict(summarize(targets)) | {"reason": reason}})
    if format == "csv":
        header = ("device", "index", *FlexibleCoopConfiguration.__struct_fields__, "flexible")
        entries = (entry | {"flexible": "invocations" in entry} for entry in fixed + flexible)
        rows = [[data_text(entry.get(column)) for column in header] for entry in entries]
        return render_grid(header, rows, "csv")
    raise InputError(f"there is no {format} format here; use table, md, csv or json")


def summarize(targets: Sequence[Target]) -> Summary:
    hardware = [target for target in targets if target.type != "software"]
    counted = hardware or targets
    fixed = [listed for target in counted for listed in target.coop]
    flexible = [listed for target in counted for listed in target.flexible_coop]
    every = [*fixed, *flexible]
    shapes = ["x".join(map(str, shape)) for shape in sorted({(each.m, each.n, each.k) for each in fixed})]
    inputs = sorted({name for listed in every for name in (listed.a, listed.b)})
    scopes = sorted({listed.scope for listed in every})
    return Summary(
        status=_availability(counted),
        devices=[target.name for target in counted],
        software_only=bool(targets) and not hardware,
        shapes=shapes,
        input_types=inputs,
        accumulator_types=sorted({name for listed in every for name in (listed.c, listed.result)}),
        scopes=scopes,
        workgroup_scope="workgroup" in scopes,
        bf16="bf16" in inputs,
        fp8=any(name.startswith("f8") for name in inputs),
        int8="i8" in inputs or "u8" in inputs,
        flexible_dimensions=bool(flexible),
        other_shapes=any(shape != _USUAL_SHAPE for shape in shapes),
    )


def _availability(targets: Sequence[Target]) -> Availability:
    if not targets:
        return "no_vulkan"
    if any(target.coop or target.flexible_coop for target in targets):
        return "ok"
    return "no_configurations" if any("coopmat" in target.features for target in targets) else "no_extension"


def _entry(target: Target, listed: CoopConfiguration) -> dict[str, object]:
    return {"device": target.name, "index": target.index, **asdict(listed)}


def _word(value: object) -> str:
    if isinstance(value, list):
        return ", ".join(value)
    if isinstance(value, bool):
        return "yes" if value else "no"
    return str(value)


def _parts(targets: Sequence[Target], reason: str | None) -> list[Part]:
    parts = [part for target in targets for part in _device_parts(target)]
    summary = summarize(targets)
    if summary.status != "ok":
        among = " (software devices aside)" if len(summary.devices) < len(targets) else ""
        return [*parts, Lines([_ABSENCES[summary.status] + among + (f": {reason}" if reason else "")])]
    facts = {name.replace("_", " "): fact for name, fact in asdict(summary).items() if name not in _IN_PROSE}
    title = "software devices, there being no other" if summary.software_only else "hardware devices"
    parts.append(Bullets(f"Summary of {title}", [f"{name}: {_word(fact)}" for name, fact in facts.items()]))
    if summary.other_shapes:
        note = f"There are shapes other than {_USUAL_SHAPE}; `wdsl run example:coopmat-shapes` times each."
        parts.append(Lines([note]))
    return parts


def _device_parts(target: Target) -> list[Part]:
    title = f"Device {target.index}, {target.name}" + (" (software)" if target.type == "software" else "")
    status = _availability([target])
    if status == "no_extension":
        return [Lines([f"{title}: no VK_KHR_cooperative_matrix"])]
    if status == "no_configurations":
        return [Lines([f"{title}: has VK_KHR_cooperative_matrix, but lists no configuration"])]
    lists: dict[str, Sequence[CoopConfiguration]] = {
        title: target.coop,
        f"Device {target.index}, flexible dimensions (any multiple of m, n and k)": target.flexible_coop,
    }
    return [
        Grid(listed[0].__struct_fields__, [list(map(_word, astuple(each))) for each in listed], heading)
        for heading, listed in lists.items()
        if listed
    ]
