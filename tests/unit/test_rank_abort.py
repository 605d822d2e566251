"""A rank ends the job within the thread level that its MPI gives."""

import os
import sys
from types import SimpleNamespace

import pytest

from wdsl.runner.mpi.ranks import Ranks

FUNNELED, MULTIPLE = 1, 3


@pytest.mark.parametrize(
    ("level", "on_main_thread", "ending"),
    [(MULTIPLE, False, "abort"), (FUNNELED, True, "abort"), (FUNNELED, False, "exit")],
)
def test_a_second_thread_calls_mpi_only_where_it_may(monkeypatch, level, on_main_thread, ending):
    ranks = Ranks.__new__(Ranks)
    ranks._mpi = SimpleNamespace(
        Is_thread_main=lambda: on_main_thread, Query_thread=lambda: level, THREAD_MULTIPLE=MULTIPLE
    )
    ranks._world = SimpleNamespace(Abort=lambda status: sys.exit("abort"))
    monkeypatch.setattr(os, "_exit", lambda status: sys.exit("exit"))
    with pytest.raises(SystemExit, match=ending):
        ranks.abort(1)
