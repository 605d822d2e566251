"""wdsl: a language and runner for verified matmul benchmarks.

The functions load on first use, so that importing this needs no numpy, driver or library.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from wdsl.base.errors import InputError
from wdsl.base.version import __version__

if TYPE_CHECKING:
    from wdsl.api.ab import ab as ab
    from wdsl.api.devices import devices as devices
    from wdsl.api.history import history as history
    from wdsl.api.reproducing import reproduce as reproduce
    from wdsl.api.running import plan_rows as plan_rows
    from wdsl.api.running import run as run
    from wdsl.api.tuning import tune as tune
    from wdsl.language.load import load as load
    from wdsl.language.load import loads as loads
    from wdsl.model.record_file import read_record as read_record
    from wdsl.model.record_file import write_record as write_record
    from wdsl.report.compare.records import compare as compare

_HOMES = {
    "ab": "api.ab",
    "compare": "report.compare.records",
    "devices": "api.devices",
    "history": "api.history",
    "load": "language.load",
    "loads": "language.load",
    "plan_rows": "api.running",
    "read_record": "model.record_file",
    "reproduce": "api.reproducing",
    "run": "api.running",
    "tune": "api.tuning",
    "write_record": "model.record_file",
}
__all__ = ["InputError", "__version__", *_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'wdsl' has no attribute {name!r}")
    return getattr(import_module(f"wdsl.{_HOMES[name]}"), name)
