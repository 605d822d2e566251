"""Coordinates a command that `mpiexec` or `srun` has started several times over."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from typer import Exit

from wdsl.base.errors import InputError, UnavailableError

if TYPE_CHECKING:
    from wdsl.runner.mpi.ranks import Ranks


@contextmanager
def among_ranks() -> "Iterator[Ranks | None]":
    """Under `mpiexec` or `srun`, only rank 0 goes on; the others serve it until it has finished."""
    ranks = _join_ranks()
    if ranks and ranks.rank:
        ranks.follow()
        raise Exit
    try:
        yield ranks
    finally:
        if ranks:
            ranks.finish()


def _join_ranks() -> "Ranks | None":
    """Join the other ranks, or return None if this process is alone."""
    from wdsl.runner.mpi import launched

    several = launched.among_several()
    if not (several or launched.only_mpi_can_tell()):
        return None
    from wdsl.runner.mpi.ranks import Ranks

    try:
        ranks = Ranks()
    except UnavailableError as error:
        if several:
            raise InputError(str(error)) from None
        return None
    if several and ranks.size == 1:
        raise InputError(
            "a launcher started several processes, but MPI sees one: is mpi4py using another MPI?"
        )
    return ranks if ranks.size > 1 else None


def with_ranks(settings: list[str], ranks: "Ranks | None") -> list[str]:
    from wdsl.model.workload import override_name

    stated = "ranks" in map(override_name, settings)
    return [*settings, f"ranks={ranks.size}"] if ranks and not stated else settings
