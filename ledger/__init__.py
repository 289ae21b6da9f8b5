"""Signed receipts for agents' findings about code. The names here are the public Python API."""

TYPE_CHECKING = False  # not from `typing`, which `ledger --version` need not load

if TYPE_CHECKING:
    from ledger.actions.api import Ledger as Ledger
    from ledger.actions.check import check as check
    from ledger.actions.driven import Begun as Begun
    from ledger.actions.driven import Run as Run
    from ledger.actions.export import Exported as Exported
    from ledger.actions.keys import KeyListing as KeyListing
    from ledger.actions.keys import KeysChanged as KeysChanged
    from ledger.actions.proposal import Applied as Applied
    from ledger.actions.proposal import Approved as Approved
    from ledger.actions.results import CheckResult as CheckResult
    from ledger.actions.results import FreezeResult as FreezeResult
    from ledger.actions.results import Recorded as Recorded
    from ledger.actions.results import Recovery as Recovery
    from ledger.actions.results import Refused as Refused
    from ledger.actions.results import RunResult as RunResult
    from ledger.actions.reveal import Revealed as Revealed
    from ledger.actions.site import Reported as Reported
    from ledger.actions.stamp import Stamped as Stamped
    from ledger.actions.verify import verify as verify
    from ledger.audit.problems import Problem as Problem
    from ledger.audit.summary import Verification as Verification
    from ledger.format.errors import LedgerError as LedgerError
    from ledger.format.errors import RecordingError as RecordingError
    from ledger.format.errors import UsageError as UsageError
    from ledger.format.records import Receipt as Receipt
    from ledger.format.runtime import AgentSpec as AgentSpec
    from ledger.store.publish import Remote as Remote
    from ledger.views.details import Shown as Shown
    from ledger.views.rows import Log as Log

__version__ = "1.0.0"

_HOMES = {
    "actions.api": "Ledger",
    "actions.check": "check",
    "actions.driven": "Begun Run",
    "actions.export": "Exported",
    "actions.keys": "KeyListing KeysChanged",
    "actions.proposal": "Applied Approved",
    "actions.results": "CheckResult FreezeResult Recorded Recovery Refused RunResult",
    "actions.reveal": "Revealed",
    "actions.site": "Reported",
    "actions.stamp": "Stamped",
    "actions.verify": "verify",
    "audit.problems": "Problem",
    "audit.summary": "Verification",
    "format.errors": "LedgerError RecordingError UsageError",
    "format.records": "Receipt",
    "format.runtime": "AgentSpec",
    "store.publish": "Remote",
    "views.details": "Shown",
    "views.rows": "Log",
}

if not TYPE_CHECKING:
    __all__ = sorted(name for names in _HOMES.values() for name in names.split())

    def __getattr__(name: str) -> object:
        from importlib import import_module

        for home, names in _HOMES.items():
            if name in names.split():
                return getattr(import_module(f"ledger.{home}"), name)
        raise AttributeError(f"module 'ledger' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
