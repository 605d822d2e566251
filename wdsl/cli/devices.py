"""Implements `wdsl devices`."""

from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from wdsl.base.errors import InputError
from wdsl.cli import console, options
from wdsl.cli.options import Format

if TYPE_CHECKING:
    from wdsl.model import Target


def devices(
    format: options.Formatted = Format.table,
    coopmat: Annotated[bool, Option("--coopmat", help="List Vulkan's cooperative-matrix shapes.")] = False,
    peak: Annotated[bool, Option("--peak", help="Measure peak bandwidth and peak FLOP/s.")] = False,
) -> None:
    """List every backend and device, or why it is missing and how to get it."""
    if coopmat and peak:
        raise InputError("give --coopmat or --peak, not both")
    (_show_coopmat if coopmat else _show_ceilings if peak else _show_devices)(format)


def _show_devices(format: Format) -> None:
    from wdsl.api.devices import devices

    offers = devices()
    if format == Format.json:
        found = [target for offer in offers for target in offer.targets]
        missing = [
            {"backend": str(offer.backend), "reason": offer.reason} for offer in offers if offer.reason
        ]
        console.show_json({"devices": found, "missing": missing})
        return
    rows: list[tuple[object, ...]] = []
    for offer in offers:
        name = " ".join(map(str, filter(None, (offer.backend.name, offer.backend.device))))
        rows += [(name, t.index, t.name, t.type, _details(t)) for t in offer.targets]
        if offer.reason:
            rows.append((name, None, None, "missing", offer.reason))
    console.show_grid(("backend", "#", "device", "type", "details"), rows, format)


def _details(target: "Target") -> str:
    from wdsl import catalog

    kernels = catalog.manifest(target.backend).of_family(target.family)
    usable = {kernel.path for kernel in kernels if {*kernel.requires} <= {*target.features}}
    paths = " ".join(path for path in catalog.backends()[target.backend].paths if path in usable)
    versions = (f"{name} {version}" for name, version in target.versions.items() if "sha256" not in name)
    details = [paths and f"paths: {paths}", target.driver, *versions]
    if target.integrated:
        details.append("integrated")
    if target.uuid and target.type == "gpu":
        details.append(f"UUID {target.uuid}")
    return "; ".join(filter(None, details))


def _show_coopmat(format: Format) -> None:
    from wdsl.api.devices import devices
    from wdsl.report.text.coopmat import render

    (offer,) = devices(["vulkan"])
    console.show(render(offer.targets, format, offer.reason))


def _show_ceilings(format: Format) -> None:
    from wdsl.api.devices import measure_ceilings

    measured = measure_ceilings(
        lambda target: console.say(f"measuring {target.name} through {target.backend}")
    )
    rows = [
        (target.backend, target.name, what, value)
        for target, ceilings in measured
        if isinstance(ceilings, dict)
        for what, value in ceilings.items()
    ]
    header = ("backend", "device", "ceiling", "value")
    if format == Format.json:
        console.show_json({"ceilings": [dict(zip(header, row, strict=True)) for row in rows]})
    elif format == Format.csv:
        console.show_grid(header, rows, format)
    else:
        units = {"bandwidth": "GB/s", "i8": "GOPS"}
        shown = [(*row[:3], f"{row[3] / 1e9:,.1f} {units.get(row[2].split()[0], 'GFLOPS')}") for row in rows]
        console.show_grid(header, shown, format)
    failures = [(target, reason) for target, reason in measured if isinstance(reason, str)]
    for target, reason in failures:
        console.say(f"{target.backend} on {target.name} failed: {reason}")
    raise Exit(console.FAILED if failures else 0 if rows else console.NOTHING_RAN)
