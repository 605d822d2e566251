"""Sums up all the cases of a run under MPI by host, so that a bad node is one row."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from wdsl.model import Result
from wdsl.model.record import Group
from wdsl.report.text import units
from wdsl.report.text.document import Grid, Lines, Part, some
from wdsl.report.text.groups import group_name, group_rates, usual_rates

_HEALTHY_SHOWN = 3
_MOST_SHOWN = 100


@dataclass
class _Host:
    name: str
    least_share: float | None = None
    """Its slowest group, in the case where that did worst, had this share of the median group's rate."""
    slowest: str = ""
    findings: dict[str, dict[str, None]] = field(default_factory=dict)
    """Under `wrong`, `failed`, `slow` and `fast`, this has the labels of the cases."""


def host_parts(results: Sequence[Result], labels: Sequence[str]) -> list[Part]:
    """List the hosts with a fault or an outlier, the worst first, and then the slowest of the others."""
    hosts = sorted(_hosts(results, labels), key=_badness)
    if not hosts:
        return []
    odd = sum(bool(host.findings) for host in hosts)
    shown = hosts[: min(odd + _HEALTHY_SHOWN, _MOST_SHOWN)]
    table = {
        "host": [host.name for host in shown],
        "of median": ["" if host.least_share is None else f"{host.least_share:.0%}" for host in shown],
        "slowest group": [host.slowest for host in shown],
        "findings": [
            "; ".join(f"{kind} in {some(list(cases))}" for kind, cases in host.findings.items())
            for host in shown
        ],
    }
    parts: list[Part] = [Grid.of(table, f"Hosts ({odd:,} of {len(hosts):,} stand out)")]
    if rest := len(hosts) - len(shown):
        parts.append(Lines([f"and {units.count(rest, 'more host')}; --format csv lists every group"]))
    return parts


def _hosts(results: Sequence[Result], labels: Sequence[str]) -> list[_Host]:
    hosts: dict[str, _Host] = {}
    for result, label in zip(results, labels, strict=True):
        rates = group_rates(result)
        median, (low, high) = (statistics.median(rates), usual_rates(rates)) if rates else (0, (0, 0))
        for group in result.groups or ():
            name = _host_name(group)
            host = hosts.get(name) or hosts.setdefault(name, _Host(name))
            if group.status != "ok":
                host.findings.setdefault(group.status, {})[f"{label}, {_without_host(group)}"] = None
            if not group.rate:
                continue
            if not low <= group.rate <= high:
                host.findings.setdefault("slow" if group.rate < low else "fast", {})[label] = None
            if host.least_share is None or group.rate / median < host.least_share:
                host.least_share, host.slowest = group.rate / median, f"{_without_host(group)} in {label}"
    return list(hosts.values())


def _without_host(group: Group) -> str:
    return group_name(replace(group, host=None))


def _host_name(group: Group) -> str:
    """A record may say nothing of hosts. Each group then stands for its own."""
    return group.host or (
        f"of rank {group.ranks[0]}" if group.node is None and group.ranks else f"node {group.node}"
    )


def _badness(host: _Host) -> tuple[float, ...]:
    return (
        *(kind not in host.findings for kind in ("wrong", "failed", "slow", "fast")),
        host.least_share or 0,
    )
