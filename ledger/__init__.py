"""Signed receipts for agents' findings about code. The names here are the public Python API."""

TYPE_CHECKING = False  # not from `typing`, which `ledger --version` need not load

if TYPE_CHECKING:
    from ledger.api import EXAMPLE_DRAFT as EXAMPLE_DRAFT
    from ledger.api import Ledger as Ledger
    from ledger.api import find_ledger as find_ledger
    from ledger.api import init as init
    from ledger.api import own_key as own_key
    from ledger.api import read_answer as read_answer
    from ledger.bundles.bundle import Bundled as Bundled
    from ledger.bundles.reply import Replied as Replied
    from ledger.bundles.reply import review_bundle as review_bundle
    from ledger.cases.learn import Learned as Learned
    from ledger.cases.triage import Triaged as Triaged
    from ledger.challenges.challenge import Challenge as Challenge
    from ledger.challenges.challenge import Challenges as Challenges
    from ledger.core.errors import LedgerError as LedgerError
    from ledger.core.errors import RecordingError as RecordingError
    from ledger.core.errors import UsageError as UsageError
    from ledger.core.format.records import Receipt as Receipt
    from ledger.core.format.runtime import AgentSpec as AgentSpec
    from ledger.core.verify.bundles.checks import BundleVerification as BundleVerification
    from ledger.core.verify.problems import Problem as Problem
    from ledger.core.verify.summary import Verification as Verification
    from ledger.coverage.files import Coverage as Coverage
    from ledger.options import Progress as Progress
    from ledger.options import Remote as Remote
    from ledger.render.checker import CheckerWritten as CheckerWritten
    from ledger.render.checker import write_checker as write_checker
    from ledger.render.exports.write import Exported as Exported
    from ledger.render.report.folder import Reported as Reported
    from ledger.render.skill import write_skill as write_skill
    from ledger.runs.begin import Begun as Begun
    from ledger.runs.begin import Run as Run
    from ledger.runs.check import check as check
    from ledger.runs.results import CheckResult as CheckResult
    from ledger.runs.results import FreezeResult as FreezeResult
    from ledger.runs.results import Recorded as Recorded
    from ledger.runs.results import Recovery as Recovery
    from ledger.runs.results import Refused as Refused
    from ledger.runs.results import RunResult as RunResult
    from ledger.runs.stamp import Stamped as Stamped
    from ledger.scan.summary import Scanned as Scanned
    from ledger.store.locate import is_bundle as is_bundle
    from ledger.store.locate import is_url as is_url
    from ledger.studies.close import StudyAudited as StudyAudited
    from ledger.studies.close import StudyClosed as StudyClosed
    from ledger.studies.register import StudyRegistered as StudyRegistered
    from ledger.studies.results import StudyListing as StudyListing
    from ledger.studies.results import StudyShown as StudyShown
    from ledger.studies.run import StudyRun as StudyRun
    from ledger.trials.approve import Applied as Applied
    from ledger.trials.approve import Approved as Approved
    from ledger.trials.diagnosis import Diagnosis as Diagnosis
    from ledger.trials.dry_run import DryRun as DryRun
    from ledger.trials.retest import Retested as Retested
    from ledger.trials.trial import TrialResult as TrialResult
    from ledger.upkeep.evidence import Disclosed as Disclosed
    from ledger.upkeep.evidence import Revealed as Revealed
    from ledger.upkeep.init import Started as Started
    from ledger.upkeep.keys import KeyListing as KeyListing
    from ledger.upkeep.keys import KeysChanged as KeysChanged
    from ledger.views.cases import Findings as Findings
    from ledger.views.cases import ShownCase as ShownCase
    from ledger.views.filters import OUTCOMES as OUTCOMES
    from ledger.views.log import Log as Log
    from ledger.views.show import Shown as Shown
    from ledger.views.verification import verify as verify

__version__ = "3.0.0"

_HOMES = {
    "ledger.api": "EXAMPLE_DRAFT Ledger find_ledger init own_key read_answer",
    "ledger.options": "Progress Remote",
    "ledger.bundles.bundle": "Bundled",
    "ledger.bundles.reply": "Replied review_bundle",
    "ledger.cases.learn": "Learned",
    "ledger.views.cases": "Findings ShownCase",
    "ledger.cases.triage": "Triaged",
    "ledger.challenges.challenge": "Challenge Challenges",
    "ledger.coverage.files": "Coverage",
    "ledger.render.skill": "write_skill",
    "ledger.core.errors": "LedgerError RecordingError UsageError",
    "ledger.core.format.records": "Receipt",
    "ledger.core.format.runtime": "AgentSpec",
    "ledger.core.verify.bundles.checks": "BundleVerification",
    "ledger.core.verify.problems": "Problem",
    "ledger.core.verify.summary": "Verification",
    "ledger.render.checker": "CheckerWritten write_checker",
    "ledger.render.exports.write": "Exported",
    "ledger.render.report.folder": "Reported",
    "ledger.runs.begin": "Begun Run",
    "ledger.runs.check": "check",
    "ledger.runs.results": "CheckResult FreezeResult Recorded Recovery Refused RunResult",
    "ledger.runs.stamp": "Stamped",
    "ledger.scan.summary": "Scanned",
    "ledger.store.locate": "is_bundle is_url",
    "ledger.studies.close": "StudyAudited StudyClosed",
    "ledger.studies.register": "StudyRegistered",
    "ledger.studies.results": "StudyListing StudyShown",
    "ledger.studies.run": "StudyRun",
    "ledger.trials.approve": "Applied Approved",
    "ledger.trials.diagnosis": "Diagnosis",
    "ledger.trials.dry_run": "DryRun",
    "ledger.trials.retest": "Retested",
    "ledger.trials.trial": "TrialResult",
    "ledger.upkeep.evidence": "Disclosed Revealed",
    "ledger.upkeep.init": "Started",
    "ledger.upkeep.keys": "KeyListing KeysChanged",
    "ledger.views.filters": "OUTCOMES",
    "ledger.views.log": "Log",
    "ledger.views.show": "Shown",
    "ledger.views.verification": "verify",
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
