"""Puts together everything that a report says of one record, in order."""

from collections import Counter

from wdsl.model import Record
from wdsl.report.text import units
from wdsl.report.text.document import Lines, Part
from wdsl.report.text.expectations import claims_of, expectations_table
from wdsl.report.text.groups import group_parts
from wdsl.report.text.hosts import host_parts
from wdsl.report.text.remarks import remarks
from wdsl.report.text.results import labels, tables
from wdsl.report.text.totals import totals_table


def summary(record: Record) -> list[Part]:
    return [*tables(record.results), *findings(record), Lines([*origin(record), *tally(record).lines])]


def origin(record: Record) -> list[str]:
    """Say when the run began, and at which commit."""
    source, started = record.source, record.environment.started
    facts = [f"run on {units.date(started)}"] if started else []
    if source.git_commit:
        facts.append(f"commit {source.git_commit[:12]}" + (" with changes" if source.git_dirty else ""))
    return [", ".join(facts)] if facts else []


def findings(record: Record) -> list[Part]:
    """Give the parts that go below the tables."""
    results, named = record.results, labels(record.results)
    claims = [(label, each.case, claims_of(each)) for label, each in zip(named, results, strict=True)]
    remarked = [*group_parts(results, named), *host_parts(results, named), *remarks(results, named)]
    return [*totals_table(results), *remarked, *expectations_table(claims)]


def tally(record: Record) -> Lines:
    statuses = Counter(result.status for result in record.results)
    counts = ", ".join(f"{number:,} {status}" for status, number in statuses.most_common())
    lines = [units.count(len(record.results), "case") + (f": {counts}" if counts else "")]
    outcomes = Counter(claim.outcome for result in record.results for claim in claims_of(result))
    for outcome in ("missed", "untested"):
        if outcomes[outcome]:
            lines[0] += f"; {units.count(outcomes[outcome], 'expectation')} {outcome}"
    if not record.complete:
        lines.append(
            "INCOMPLETE: the run stopped early, so cases or rounds are missing; "
            "if it was started with -o, --resume finishes it"
        )
    return Lines(lines)
