"""Signed receipts for agents' findings about code. The names here are the public Python API."""

TYPE_CHECKING = False  # not from `typing`, which `ledger --version` need not load

if TYPE_CHECKING:
    from ledger.api.functions import EXAMPLE_DRAFT as EXAMPLE_DRAFT
    from ledger.api.functions import find_ledger as find_ledger
    from ledger.api.functions import init as init
    from ledger.api.functions import own_key as own_key
    from ledger.api.functions import read_answer as read_answer
    from ledger.api.handle import Ledger as Ledger
    from ledger.arguments import Progress as Progress
    from ledger.commands.approve import Applied as Applied
    from ledger.commands.approve import Approved as Approved
    from ledger.commands.begin import Begun as Begun
    from ledger.commands.begin import Run as Run
    from ledger.commands.check import check as check
    from ledger.commands.checker import CheckerWritten as CheckerWritten
    from ledger.commands.checker import write_checker as write_checker
    from ledger.commands.diagnosis import Diagnosis as Diagnosis
    from ledger.commands.disclose import Disclosed as Disclosed
    from ledger.commands.dry_run import DryRun as DryRun
    from ledger.commands.export import Exported as Exported
    from ledger.commands.keys import KeyListing as KeyListing
    from ledger.commands.keys import KeysChanged as KeysChanged
    from ledger.commands.learn import Learned as Learned
    from ledger.commands.locate import is_bundle as is_bundle
    from ledger.commands.locate import is_url as is_url
    from ledger.commands.reply import Replied as Replied
    from ledger.commands.reply import review_bundle as review_bundle
    from ledger.commands.report_folder import Reported as Reported
    from ledger.commands.retest import Retested as Retested
    from ledger.commands.reveal import Revealed as Revealed
    from ledger.commands.scan import Scanned as Scanned
    from ledger.commands.study.audit import StudyAudited as StudyAudited
    from ledger.commands.study.close import StudyClosed as StudyClosed
    from ledger.commands.study.register import StudyRegistered as StudyRegistered
    from ledger.commands.study.run import StudyRun as StudyRun
    from ledger.commands.study.show import StudyListing as StudyListing
    from ledger.commands.triage import Triaged as Triaged
    from ledger.commands.trial_run import TrialResult as TrialResult
    from ledger.commands.verify import verify as verify
    from ledger.core.bundles.contents import Bundled as Bundled
    from ledger.core.bundles.summary import BundleVerification as BundleVerification
    from ledger.core.format.errors import LedgerError as LedgerError
    from ledger.core.format.errors import RecordingError as RecordingError
    from ledger.core.format.errors import UsageError as UsageError
    from ledger.core.format.records import Receipt as Receipt
    from ledger.core.format.runtime import AgentSpec as AgentSpec
    from ledger.core.verifier.problems import Problem as Problem
    from ledger.core.verifier.summary import Verification as Verification
    from ledger.query.case_rows import Findings as Findings
    from ledger.query.case_rows import ShownCase as ShownCase
    from ledger.query.details import Shown as Shown
    from ledger.query.filters import OUTCOMES as OUTCOMES
    from ledger.query.rows import Log as Log
    from ledger.query.studies import StudyShown as StudyShown
    from ledger.recording.results import CheckResult as CheckResult
    from ledger.recording.results import FreezeResult as FreezeResult
    from ledger.recording.results import Recorded as Recorded
    from ledger.recording.results import Recovery as Recovery
    from ledger.recording.results import Refused as Refused
    from ledger.recording.results import RunResult as RunResult
    from ledger.recording.stamp import Stamped as Stamped
    from ledger.storage.publish import Remote as Remote

__version__ = "2.0.0"

_HOMES = {
    "ledger.api.functions": "EXAMPLE_DRAFT find_ledger init own_key read_answer",
    "ledger.api.handle": "Ledger",
    "ledger.arguments": "Progress",
    "ledger.commands.approve": "Applied Approved",
    "ledger.commands.begin": "Begun Run",
    "ledger.commands.check": "check",
    "ledger.commands.checker": "CheckerWritten write_checker",
    "ledger.commands.disclose": "Disclosed",
    "ledger.commands.diagnosis": "Diagnosis",
    "ledger.commands.dry_run": "DryRun",
    "ledger.commands.export": "Exported",
    "ledger.commands.keys": "KeyListing KeysChanged",
    "ledger.commands.learn": "Learned",
    "ledger.commands.locate": "is_bundle is_url",
    "ledger.commands.reply": "Replied review_bundle",
    "ledger.commands.report_folder": "Reported",
    "ledger.commands.retest": "Retested",
    "ledger.commands.reveal": "Revealed",
    "ledger.commands.scan": "Scanned",
    "ledger.commands.triage": "Triaged",
    "ledger.commands.trial_run": "TrialResult",
    "ledger.commands.study.audit": "StudyAudited",
    "ledger.commands.study.close": "StudyClosed",
    "ledger.commands.study.register": "StudyRegistered",
    "ledger.commands.study.run": "StudyRun",
    "ledger.commands.study.show": "StudyListing",
    "ledger.commands.verify": "verify",
    "ledger.core.bundles.contents": "Bundled",
    "ledger.core.bundles.summary": "BundleVerification",
    "ledger.core.format.errors": "LedgerError RecordingError UsageError",
    "ledger.core.format.records": "Receipt",
    "ledger.core.format.runtime": "AgentSpec",
    "ledger.core.verifier.problems": "Problem",
    "ledger.core.verifier.summary": "Verification",
    "ledger.query.case_rows": "Findings ShownCase",
    "ledger.query.details": "Shown",
    "ledger.query.filters": "OUTCOMES",
    "ledger.query.rows": "Log",
    "ledger.query.studies": "StudyShown",
    "ledger.recording.results": "CheckResult FreezeResult Recorded Recovery Refused RunResult",
    "ledger.recording.stamp": "Stamped",
    "ledger.storage.publish": "Remote",
}

if not TYPE_CHECKING:
    __all__ = sorted(name for names in _HOMES.values() for name in names.split())

    def __getattr__(name: str) -> object:
        from importlib import import_module

        for home, names in _HOMES.items():
            if name in names.split():
                return getattr(import_module(home), name)
        raise AttributeError(f"module 'ledger' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
