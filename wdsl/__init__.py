"""wdsl: a language and runner for verified matmul benchmarks.

The functions load on first use, so that importing this needs no numpy, driver or library.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from wdsl.errors import InputError
from wdsl.version import __version__

if TYPE_CHECKING:
    from wdsl.api.devices import devices
    from wdsl.api.reproducing import reproduce
    from wdsl.api.running import plan_rows, run
    from wdsl.api.tuning import tune
    from wdsl.compiler.load import load, loads
    from wdsl.record_file import read_record, write_record
    from wdsl.report.compare import compare

__all__ = [
    "InputError",
    "__version__",
    "compare",
    "devices",
    "load",
    "loads",
    "plan_rows",
    "read_record",
    "reproduce",
    "run",
    "tune",
    "write_record",
]

_HOMES = {
    "compare": "report.compare",
    "devices": "api.devices",
    "load": "compiler.load",
    "loads": "compiler.load",
    "plan_rows": "api.running",
    "read_record": "record_file",
    "reproduce": "api.reproducing",
    "run": "api.running",
    "tune": "api.tuning",
    "write_record": "record_file",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'wdsl' has no attribute {name!r}")
    return getattr(import_module(f"wdsl.{_HOMES[name]}"), name)
