"""Shows progress on standard error, as a bar on a terminal and as a line for each step elsewhere."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from wdsl.cli import console
from wdsl.model import Case
from wdsl.report.text.escape import for_terminal

Update = Callable[[str, float, float], None]
"""An update takes what is running now, how much is done, and how much there is."""


def describe(name: str, case: Case) -> str:
    return for_terminal(f"{name} {case.label} {case.backend}")


@contextmanager
def progress() -> Iterator[Update]:
    if not sys.stderr.isatty():
        yield lambda text, done, total: console.say(f"[{done / total:4.0%}] {text}")
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn
    from rich.table import Column

    text_column = TextColumn("{task.description}", markup=False, table_column=Column(no_wrap=True))
    columns = (BarColumn(20), TaskProgressColumn(), TimeElapsedColumn(), text_column)
    # Drawn only between steps: a thread that redraws would take a core from the kernel being timed.
    with Progress(*columns, console=Console(stderr=True), transient=True, auto_refresh=False) as bar:
        task = bar.add_task("finding devices", total=1)
        yield lambda text, done, total: bar.update(
            task, description=text, completed=done, total=total, refresh=True
        )
