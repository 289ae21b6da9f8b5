"""The demo's steps. Each is the real thing, and one that ends otherwise than it is told ends the demo in an error."""

import shutil
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ledger.api import Ledger
from ledger.core.errors import LedgerError, UsageError
from ledger.core.format import layout
from ledger.core.format.base import Result
from ledger.core.verify.summary import Verification
from ledger.render import facts, words
from ledger.render.terminal import outcomes, verdict
from ledger.runs.results import RunResult
from ledger.sandboxes import base
from ledger.scan.summary import Scanned
from ledger.store import files
from ledger.store.git import Git
from ledger.store.keys import signing_key
from ledger.views.verification import verify

HERE = Path(__file__).parent
PRIOR = "ferry"

_AGENT = (sys.executable, "-I", str(HERE / "agent.py"))
_CHALLENGER = (sys.executable, "-I", str(HERE / "challenger.py"))
_DISMISSAL = "main([]) returns 2, so empty input fails."
_DISCOUNTS = '"""Discounts, written as formulas."""\n\n\ndef discounted(fare, formula):\n    return eval(formula)\n'
_REVIEW = "Scripted by the demo, not a person's verdict: main([]) returns 2, so empty input fails here."


@dataclass(frozen=True)
class TourStep(Result):
    """`result` is an outcome, a status, a count of new cases, a result, a verdict or what `verify` said."""

    name: str
    title: str
    result: str
    details: list[str]


def tour(folder: Path | None) -> Iterator[TourStep]:
    """Build a ledger in `folder`, or in a temporary one. Its keys are thrown away either way."""
    if folder and folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UsageError("demo.not_empty", f"{folder} is not an empty folder. Name a new one.")
    with files.disk_errors(), tempfile.TemporaryDirectory(prefix="ledger-demo-") as temporary:
        scratch = Path(temporary).resolve()
        yield from _Tour((folder or scratch / "demo").resolve(), scratch).steps()


class _Tour:
    def __init__(self, root: Path, scratch: Path) -> None:
        self.root, self.scratch = root, scratch
        prefix = Path(sys.base_prefix)
        self.toolchain = [] if prefix.is_relative_to("/usr") else [prefix]

    def steps(self) -> Iterator[TourStep]:
        no_sandbox = self._set_up()
        prior = self.ledger.freeze(self.root / layout.PRIORS / f"{PRIOR}.toml", toolchain=self.toolchain)
        details = [
            "Known before any run: K1, a swallowed error, and K2, empty input that passes.",
            f"{prior.files} files are hashed, signed and committed: {prior.path}",
            "The agent below is a few fixed rules over the syntax tree. It is not a model.",
        ]
        yield TourStep("freeze", "Freeze the prior", "frozen", details)
        yield from self._loop()
        sound, misfiled = self._run("handlers"), self._run("guards")
        yield _of_run("admitted", "A finding that keeps every rule", sound, "admitted")
        wrong = (
            "It is wrong: boarding.py fails on empty input. No structural rule can see that, and the receipt says so."
        )
        yield _of_run("misfiled", "A finding that keeps every rule, and is misfiled", misfiled, "admitted", wrong)
        tidied = self._run("handlers", "--tidy-quotes")
        yield _of_run("rejected", "A quote that is not byte for byte", tidied, "rejected")
        yield _of_run("crash", "An agent that crashes", self._run("handlers", "--every-file"), "failed")
        if no_sandbox:
            yield TourStep("trial", "Trials need a sandbox", "skipped", [no_sandbox])
        else:
            title = "Try the first finding's repair in a sandbox, with a reproducer"
            yield self._trial("trial", title, sound, "demonstrated", "python3 check.py unreadable")
            title = "Try the misfiled finding: its own test asks for what nobody promised, and no trial can tell"
            yield self._trial("trial_misfiled", title, misfiled, "demonstrated")
        yield self._challenge(misfiled)
        review = Ledger(self.root, key=self.scratch / "reviewer").review(misfiled.run, "F1", "refuted", _REVIEW)
        yield TourStep("review", "A second key reviews the misfiled finding", "refuted", [_REVIEW, review.path])
        yield from self._verify(sound)

    def _loop(self) -> Iterator[TourStep]:
        first = self._scan()
        yield _of_scan("scan", "Scan the code, and fail on new cases", first, "2 new")
        wrong = next(case for case in first.cases if case.path == "boarding.py")
        (case,) = self.ledger.triage(wrong.id, "dismissed", _DISMISSAL).cases
        details = [f"ledger triage {case.id} --as dismissed --because '{_DISMISSAL}'"]
        yield _expect(TourStep("dismiss", "Dismiss the one that is wrong", case.status, details), "dismissed")
        (self.root / PRIOR / "discounts.py").write_text(_DISCOUNTS)
        boarding = self.root / PRIOR / "boarding.py"
        boarding.write_text(boarding.read_text().replace("\n\ndef main", "\nSEATS = 40\n\n\ndef main"))
        Git(self.root).run("add", "--force", "--", PRIOR, config=["core.autocrlf=false"])
        Git(self.root).run("commit", "--quiet", "-m", "Add discounts, and count the seats")
        details = ["discounts.py is added, and new lines in boarding.py move the dismissed code down."]
        yield TourStep("change", "Change the code", "committed", details)
        second = self._scan()
        yield _of_scan("scan_again", "Scan again: of three findings, only the new one trips the gate", second, "1 new")

    def _scan(self) -> Scanned:
        return self.ledger.scan(PRIOR, [*_AGENT, "handlers,guards,evals"], fail_on="new", toolchain=self.toolchain)

    def _set_up(self) -> str | None:
        """Make the repository and its ledger. Return why there is no sandbox, if there is none."""
        shutil.copytree(HERE / "corpus", self.root / PRIOR, ignore=shutil.ignore_patterns("__pycache__"))
        signing_key.generate(self.scratch / "operator")
        reviewer = signing_key.generate(self.scratch / "reviewer").public_key
        draft, trouble = f'reviewers = ["{reviewer}"]\n' + (HERE / f"{PRIOR}.toml").read_text(), None
        try:
            base.create("bubblewrap", base.SandboxSettings()).check()
        except base.SandboxError as error:
            trouble = error.message
        files.replace(self.root / layout.PRIORS / f"{PRIOR}.toml", draft.encode())
        git = Git(self.root)
        git.run("init", "--quiet", "--template=", "--initial-branch=main")
        for name, value in {"user.name": "demo", "user.email": "demo@localhost.invalid", "commit.gpgsign": "0"}.items():
            git.run("config", name, value)
        git.run("add", "--force", "--all", config=["core.autocrlf=false"])
        git.run("commit", "--quiet", "-m", "Add the ferry's code and a draft prior")
        self.ledger = Ledger.init(self.root, key=self.scratch / "operator")
        return trouble

    def _run(self, *arguments: str) -> RunResult:
        return self.ledger.execute(PRIOR, [*_AGENT, *arguments], timeout=120)

    def _trial(self, name: str, title: str, run: RunResult, expected: str, reproducer: str | None = None) -> TourStep:
        (tried,) = self.ledger.trial(run.run, toolchain=self.toolchain, reproducer=reproducer)
        report = tried.receipt.trial
        details = list(outcomes.explained(report)) if report else _details(tried)
        return _expect(TourStep(name, title, report.result if report else tried.outcome, details), expected)

    def _challenge(self, run: RunResult) -> TourStep:
        (made,) = self.ledger.challenge(f"{run.run}:F1", _CHALLENGER, toolchain=self.toolchain).challenges
        details = [f"{name} fails: {it.because}" for name, it in made.parts.items() if it.verdict == "fails"]
        details += facts.challenge_notes(made.recorded.receipt.challenge) if made.recorded.receipt.challenge else []
        title = "A second agent, also a fixed rule, challenges the misfiled finding"
        return _expect(TourStep("challenge", title, made.result, details), "disputed")

    def _verify(self, run: RunResult) -> Iterator[TourStep]:
        clone, copy = self.scratch / "clone", self.scratch / "altered"
        Git(self.scratch).run("clone", "--quiet", str(self.root), str(clone), env={"GIT_ALLOW_PROTOCOL": "file"})
        found = verify(clone)
        details = [f"Runs: {verdict.tally(found.runs)}", "Not established:"]
        details += [f"- {gap.text}" for gap in found.not_established]
        yield _expect(TourStep("verify", "A stranger verifies a clone, with no key", found.result, details), "verified")
        shutil.copytree(clone, copy)
        answer = copy / layout.beside(run.path, layout.RESPONSE)
        data = bytearray(answer.read_bytes())
        data[len(data) // 2] ^= 1
        answer.write_bytes(data)
        found = verify(copy)
        yield _expect(
            TourStep("tamper", "Alter one byte of an answer in a copy", found.result, _problems(found)), "failed"
        )


def _of_scan(name: str, title: str, done: Scanned, expected: str) -> TourStep:
    details = [f"ledger scan --fail-on new exits {done.exit_code}."]
    for case in done.cases:
        state = "new, and trips the gate" if case.id in done.failing else case.status.replace("open", "still open")
        details.append(f'{case.id}  {case.path}:{case.line}  "{case.condition}": {state}')
    return _expect(TourStep(name, title, f"{len(done.failing)} new", details), expected)


def _of_run(name: str, title: str, run: RunResult, expected: str, *remarks: str) -> TourStep:
    return _expect(TourStep(name, title, run.outcome, [*_details(run), *remarks]), expected)


def _details(run: RunResult) -> list[str]:
    receipt = run.receipt
    lines = [f"Run {run.run}"]
    if receipt.failure:
        lines.append(f"{receipt.failure.code}: {receipt.failure.message}")
    lines += [line.removeprefix("  ") for line in outcomes.judgment(receipt.violations, receipt.findings, [])]
    return [*lines, f"Not established: {words.gaps((gap.code for gap in receipt.not_established), 3)}."]


def _problems(found: Verification) -> list[str]:
    return [f"{problem.code}: {problem.path}" for problem in found.problems]


def _expect(step: TourStep, expected: str) -> TourStep:
    if step.result != expected:
        details = "\n".join(step.details)
        raise LedgerError(
            "demo.unexpected", f'"{step.title}" should give {expected}, but gave {step.result}.\n{details}'
        )
    return step
