"""Turns workloads into rows for this machine: expands `all`, picks devices, and adds the baselines."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from wdsl import catalog
from wdsl.base.errors import UnavailableError
from wdsl.catalog import Manifest
from wdsl.model import ALL, Backend, Case, Entry, Job, Row, Target, Workload
from wdsl.model.block_names import with_distinct_blocks
from wdsl.model.target import holds_words, one_for_each_card
from wdsl.planning.cards import gpus, same_card
from wdsl.planning.lower import coop_shapes, lower, manifest_for

Probe = Callable[[Backend, int], Sequence[Target]]
"""Gives a backend's devices, as the first of so many ranks sees them. Raises `UnavailableError`."""


def plan_workloads(workloads: Sequence[Workload], probe: Probe, own_baselines: bool = False) -> list[Row]:
    """With `own_baselines`, each case has a row for its baseline to itself, even if the two are equal.

    That baseline takes none of the options that the case states, as they may be the change under test.
    """
    rows: list[Row] = []
    for workload in with_distinct_blocks(workloads):
        planner = Planner(workload, probe)
        baselines: dict[tuple[str, Case, str | None], int] = {}
        for entry in planner.entries():
            _append(rows, None if own_baselines else baselines, planner, entry)
    return rows


def probe_options(backend: Backend, locate: Callable[[str], Path]) -> Backend:
    """Keep only the options that decide which devices a backend has."""
    families = backend.info.families
    family = (backend.device or families[0]) if families else None
    lib = backend.lib and str(locate(backend.lib).absolute())
    return Backend(backend.name, device=family, lib=lib, arrays=backend.arrays)


def choose_target(backend: Backend, targets: Sequence[Target], local_rank: int = 0) -> Target:
    """Take the device that the options name. By default, ranks take the GPUs in turn, discrete ones first."""
    wanted = getattr(backend, backend.info.device_option)
    if wanted is None:
        cards = gpus(targets)
        preferred = [card for card in cards if not card.integrated] or cards or targets[:1]
        return preferred[local_rank % len(preferred)]
    for target in targets:
        if target.index == wanted or (isinstance(wanted, str) and holds_words(target.name, wanted)):
            return target
    present = ", ".join(f"{target.index}: {target.name}" for target in targets)
    raise UnavailableError(f"{backend.name} has no device {wanted!r} (it has {present})")


class Planner:
    """Plans the cases of one workload."""

    def __init__(self, workload: Workload, probe: Probe) -> None:
        self._workload = workload
        self._probe = probe

    def targets(self, case: Case) -> Sequence[Target]:
        return self._probe(probe_options(case.backend, self._workload.locate), case.ranks)

    def manifest(self, backend: Backend) -> Manifest:
        return manifest_for(backend, self._workload.locate)

    def job(self, case: Case) -> Job:
        target = self._target(case)
        plan = lower(case, target, self.manifest(case.backend), self._workload.locate)
        return Job(case, plan, target, self._workload.directory, self._workload.moved)

    def row(self, entry: Entry) -> Row:
        try:
            return Row(entry, self.job(entry.case))
        except UnavailableError as error:
            return Row(entry, None, str(error))

    def baseline_row(self, row: Row, baseline: Backend, inherits: bool) -> Row:
        """A baseline runs on its row's threads and GPU, unless it states others.

        Without `inherits` it shares only a GPU that the row's backend did not choose.
        """
        entry, backend = row.entry, row.entry.case.backend
        case = self.on_chosen_device(
            replace(entry.case, backend=_on_same_threads(baseline, backend) if inherits else baseline)
        )
        chose_gpu = (
            getattr(backend, backend.info.device_option) is not None and not self._workload.source.device
        )
        peer = Entry(entry.name, case, total=entry.total)
        try:
            if (
                row.job
                and getattr(baseline, baseline.info.device_option) is None
                and (inherits or not chose_gpu)
            ):
                peer = replace(peer, case=self._on_same_card(case, row.job))
        except UnavailableError as error:
            return Row(peer, None, str(error))
        return self.row(peer)

    def _on_same_card(self, baseline: Case, job: Job) -> Case:
        targets, option = self.targets(baseline), baseline.backend.info.device_option
        dealt_to_ranks = (
            job.case.ranks > 1 and getattr(job.case.backend, job.case.backend.info.device_option) is None
        )
        if job.target.type != "gpu" or dealt_to_ranks or not gpus(targets):
            return baseline
        card = same_card(job.target, self.targets(job.case), targets)
        if card is None:
            raise UnavailableError(
                f"no device of {baseline.backend.name} is known to be the case's {job.target.name}; "
                f"state the baseline's `{option}`"
            )
        with suppress(UnavailableError):
            if job.case.ranks == 1 and self._target(baseline) == card:
                return baseline
        return replace(baseline, backend=replace(baseline.backend, **{option: card.index}))

    def entries(self) -> list[Entry]:
        """Expand every `all`. Cases that this, or `--device`, makes equal run once."""
        entries: dict[tuple[str, Case], Entry] = {}
        for entry in self._workload.entries:
            for case in self.expand(entry.case):
                first = entries.get((entry.name, case), entry)
                expects = tuple(dict.fromkeys(first.expects + entry.expects))
                entries[entry.name, case] = replace(first, case=case, expects=expects)
        return list(entries.values())

    def expand(self, case: Case) -> list[Case]:
        """Give a case for each choice of `all` that can run here. If none can, give one to skip."""
        cases = list(self._expand_option(case, "name"))
        if case.backend.device == ALL and case.backend.name != ALL:
            cases = list(self._expand_option(case, "device"))
        cases = list(dict.fromkeys(map(self.on_chosen_device, cases)))
        for option in ("device", "gpu", "path", "coop"):
            cases = [expanded for each in cases for expanded in self._expand_option(each, option)]
        if len(cases) == 1:
            return cases
        return [each for each in cases if self.row(Entry("", each)).job] or cases[:1]

    def _expand_option(self, case: Case, option: str) -> Iterator[Case]:
        if getattr(case.backend, option) != ALL:
            yield case
            return
        values: Sequence[object] = ()
        with suppress(UnavailableError):
            values = self._offered(case, option)
        # With no `coop` at all, the case would run on another path.
        for value in values or [ALL if option == "coop" else None]:
            backend = replace(case.backend, **{option: value})
            if option == "device" and value in backend.info.families[1:]:
                backend = replace(backend, gpu=ALL if backend.gpu is None else backend.gpu)
            yield replace(case, backend=backend)

    def _offered(self, case: Case, option: str) -> Sequence[object]:
        if option == "name":
            return [name for name, info in catalog.backends().items() if not info.required]
        info = case.backend.info
        if option == "path":
            family = probe_options(case.backend, self._workload.locate).device
            paths = {kernel.path for kernel in self.manifest(case.backend).of_family(str(family))}
            return [path for path in info.paths if path in paths]
        if option == "coop":
            return coop_shapes(case, self._target(case))
        if option == "device" and info.families:
            return info.families
        return [target.index for target in one_for_each_card(self.targets(case))]

    def _target(self, case: Case) -> Target:
        return choose_target(case.backend, self.targets(case))

    def on_chosen_device(self, case: Case) -> Case:
        """Apply `--device` to a backend that has GPUs to pick from."""
        wanted = self._workload.source.device
        with suppress(UnavailableError):
            if wanted is not None and any(target.type != "cpu" for target in self.targets(case)):
                is_index = wanted.isdecimal() and len(wanted) < 10
                option = {case.backend.info.device_option: int(wanted) if is_index else wanted}
                return replace(case, backend=replace(case.backend, **option))
        return case


def _append(
    rows: list[Row], baselines: dict[tuple[str, Case, str | None], int] | None, planner: Planner, entry: Entry
) -> None:
    """Add an entry's row, after its baseline's unless an earlier row has brought that one."""
    row, case = planner.row(entry), entry.case
    if case.baseline is None:
        rows.append(row)
        return
    peer = replace(planner.baseline_row(row, case.baseline, inherits=baselines is not None), is_baseline=True)
    peer_case = peer.entry.case
    if row.job and peer.job and row.job.plan.clock != peer.job.plan.clock:
        row, peer = _on_host_clock(row), _on_host_clock(peer)
    if baselines is None:
        rows += [peer, replace(row, baseline_index=len(rows))]
        return
    key = (entry.name, peer_case, peer.job.plan.clock if peer.job else None)
    if key not in baselines:
        baselines[key] = len(rows)
        rows.append(peer)
    if peer_case == case:
        rows[baselines[key]] = replace(peer, entry=entry)
    else:
        rows.append(replace(row, baseline_index=baselines[key]))


def _on_same_threads(baseline: Backend, backend: Backend) -> Backend:
    if baseline.threads is None and "threads" in baseline.info.options:
        return replace(baseline, threads=backend.threads)
    return baseline


def _on_host_clock(row: Row) -> Row:
    return replace(row, job=row.job and replace(row.job, plan=replace(row.job.plan, clock="host")))
