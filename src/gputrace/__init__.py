"""Record or import any GPU trace, keep it as Parquet, and ask it anything in SQL."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gputrace.api.ingestion import create_dataset
    from gputrace.api.run import Run, open
    from gputrace.api.store import Store
    from gputrace.api.storing import add_run
    from gputrace.errors import GputraceError
    from gputrace.reports.regressions.gate import Thresholds
    from gputrace.reports.regressions.verdict import Verdict

__version__ = "0.1.0"
__all__ = [
    "GputraceError",
    "Run",
    "Store",
    "Thresholds",
    "Verdict",
    "add_run",
    "create_dataset",
    "open",
]

# A name loads its module when first used, so that importing gputrace costs a program nothing.
_MODULES = {
    "GputraceError": "errors",
    "Run": "api.run",
    "Store": "api.store",
    "Thresholds": "reports.regressions.gate",
    "Verdict": "reports.regressions.verdict",
    "add_run": "api.storing",
    "create_dataset": "api.ingestion",
    "open": "api.run",
}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module 'gputrace' has no attribute {name!r}")
    return getattr(import_module(f"gputrace.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
