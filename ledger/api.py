"""The Python API: `Ledger`, with each command as a method, and what can be done without a ledger.

A method calls its command's workflow, and loads it only then, since start-up is most of what a run costs.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, TypeVar

from ledger import options as o
from ledger.core.errors import UsageError
from ledger.core.format import limits
from ledger.options import Progress, Remote, StrPath, optional_path, raw_answer, several, taking
from ledger.store import copies, files, locate, starter_files
from ledger.store.records import RecordStore
from ledger.store.repository import Home, Repository, checkout_of, existing_folder, no_ledger

if TYPE_CHECKING:
    from ledger.bundles.bundle import Bundled
    from ledger.bundles.reply import Replied
    from ledger.cases.learn import Learned
    from ledger.cases.triage import Triaged
    from ledger.challenges.challenge import Challenges
    from ledger.core.verify.summary import Verification
    from ledger.coverage.files import Coverage
    from ledger.render.exports.write import Exported
    from ledger.render.report.folder import Reported
    from ledger.runs.begin import Begun, Run
    from ledger.runs.results import CheckResult, FreezeResult, Recorded, Recovery, RunResult
    from ledger.runs.stamp import Stamped
    from ledger.scan.summary import Scanned
    from ledger.store.keys.signer import Signer
    from ledger.store.writer import Writer
    from ledger.studies.close import StudyAudited, StudyClosed
    from ledger.studies.register import StudyRegistered
    from ledger.studies.results import StudyListing, StudyShown
    from ledger.studies.run import StudyRun
    from ledger.trials.approve import Applied, Approved
    from ledger.trials.dry_run import DryRun
    from ledger.trials.retest import Retested
    from ledger.trials.trial import TrialResult
    from ledger.upkeep.evidence import Disclosed, Revealed
    from ledger.upkeep.init import Started
    from ledger.upkeep.keys import KeyListing, KeysChanged
    from ledger.views.cases import Findings, ShownCase
    from ledger.views.log import Log
    from ledger.views.show import Shown

G = TypeVar("G", bound=o.Options)

EXAMPLE_DRAFT = starter_files.DRAFT_PATH


def find_ledger(folder: StrPath = ".") -> Path | None:
    """Return the folder of the ledger in `folder` or above it, if there is one."""
    home = locate.find(existing_folder(folder))
    return home.folder if home else None


def init(
    folder: StrPath | None = None,
    *,
    key: StrPath | None = None,
    branch: str | None = None,
    here: bool | None = None,
    successor: bool = False,
) -> Started:
    """Start a ledger as `Ledger.init` does, and return its first record."""
    from ledger.upkeep.init import init

    here = folder is not None and branch is None and not successor if here is None else here
    return init(Path(folder or "."), optional_path(key), branch, here=here, successor=successor)


def own_key(key: StrPath | None = None, *, create: bool = False) -> KeyListing:
    """Describe the key that commands would sign with. `create` makes it if there is none."""
    from ledger.upkeep.keys import show

    return show(None, optional_path(key), create=create)


def read_answer(source: StrPath | BinaryIO) -> bytes:
    """Read a raw answer from a file or a stream, but no more of it than the rules need to reject it as too large."""
    if hasattr(source, "read"):
        return source.read(limits.ANSWER_BYTES + 1)
    return files.read_input(source, limits.ANSWER_BYTES, "answer")


def _words(command: Sequence[StrPath]) -> list[str]:
    if isinstance(command, str):
        raise UsageError("agent.command", 'Give the command as a list of words, such as ["python3", "agent.py"].')
    return several(command)


class Ledger:
    """A ledger's folder, and the key to sign with: `key`, else `LEDGER_KEY`, else the one in the user's config folder.

    A wrong call raises `UsageError`, and trouble with the machine raises `RecordingError`. A run that fails raises
    nothing: look at its result's `outcome`. Warnings go to the logger named "ledger".

    A signal that ends a run waits for the receipt. With `pass_signals`, your program gets it afterwards.
    """

    def __init__(self, root: StrPath, *, key: StrPath | None = None, pass_signals: bool = True) -> None:
        """Take `root` as it is. `open` looks for a ledger."""
        self.root = existing_folder(root)
        self.key = optional_path(key)
        self._found: Home | None = None
        self._pass_signals = pass_signals
        self._unlocked: dict[Path, Signer] = {}  # so that a passphrase is asked for once

    def __repr__(self) -> str:
        return f"Ledger({str(self.root)!r})"

    @classmethod
    def open(cls, folder: StrPath = ".", *, key: StrPath | None = None, pass_signals: bool = True) -> Ledger:
        """Find the ledger in `folder` or above it."""
        start = existing_folder(folder)
        if (home := locate.find(start, fetching=True)) is None:
            raise no_ledger(start)
        self = cls(home.folder, key=key, pass_signals=pass_signals)
        self._found = home
        return self

    @classmethod
    def init(
        cls,
        folder: StrPath | None = None,
        *,
        key: StrPath | None = None,
        branch: str | None = None,
        here: bool | None = None,
        successor: bool = False,
    ) -> Ledger:
        """Start a ledger on a `branch` of its own, or `here` among the code, which is the default if a folder is named.

        A `successor` goes on from this repository's ledger under a new key, which no old key vouches for.
        """
        init(folder, key=key, branch=branch, here=here, successor=successor)
        return cls.open(folder or ".", key=key)

    @property
    def _home(self) -> Home:
        if self._found is None and (checkout_of(self.root) or os.path.lexists(self.root / ".git")):
            self._found = locate.find(self.root, fetching=True)
        return self._found or Home(self.root, self.root)

    @property
    def _repo(self) -> Repository:
        # One for each call: it knows whether it holds the lock, so threads must not share one.
        repo = self._home.repository(fetching=True)
        if repo.checkout:
            from ledger.store import branch

            branch.refresh(repo)
        return repo

    def _writer(self, *, outsider: bool = False) -> Writer:
        """Check the key, then finish whatever an earlier command left."""
        from ledger.runs.attempt import settle
        from ledger.store.keys import signing_key
        from ledger.store.writer import Writer

        path = signing_key.locate(self.key)
        writer = Writer(self._repo, self.key, outsider=outsider, signer=self._unlocked.get(path))
        writer.pass_signals = self._pass_signals
        self._unlocked[path] = writer.signer
        if not outsider:
            settle(writer)
        return writer

    def _located(self, options: G) -> G:
        return options.located(partial(copies.given, self.root))

    # Scans and runs.

    @taking(o.ScanOptions)
    def scan(
        self,
        draft: StrPath | None = None,
        command: Sequence[StrPath] = (),
        *,
        progress: Progress | None = None,
        options: o.ScanOptions,
    ) -> Scanned:
        """Freeze a draft if it or the code has changed, run an agent, and judge the cases.

        With `base`, a git reference, the agent is shown only what changed since then. `fail_on` is "new" or "open".
        """
        from ledger.scan.workflow import scan

        return scan(self._writer(), draft, _words(command), self._located(options), progress)

    @taking(o.FreezeOptions)
    def freeze(self, draft: StrPath, *, options: o.FreezeOptions) -> FreezeResult:
        """Sign and commit a draft with its corpus. A prior with a `base` supersedes nothing."""
        from ledger.scan.freeze import freeze

        return freeze(self._writer(), copies.draft(self._home, draft), self._located(options))

    def check(
        self, answer: bytes | str, prior: StrPath, *, corpus: StrPath | None = None, manifest: StrPath | None = None
    ) -> CheckResult:
        """Hold a raw answer to the rules of a draft or a frozen prior. Nothing is recorded."""
        from ledger.runs.check import check

        return check(answer, prior, corpus=corpus, manifest=manifest, folder=self.root)

    def prompt(self, prior: StrPath) -> str:
        """Return a prior's frozen prompt."""
        store = RecordStore(self._home.root)
        return store.open_prior(store.find_prior(os.fspath(prior))).prompt.decode()

    @taking(o.RunOptions)
    def execute(self, prior: StrPath, command: Sequence[StrPath] = (), *, options: o.RunOptions) -> RunResult:
        """Launch an agent and record it, as `ledger run` does."""
        from ledger.runs.agent import execute

        return execute(self._writer(), os.fspath(prior), _words(command), self._located(options))

    @taking(o.BeginOptions)
    def run(self, prior: StrPath, *, options: o.BeginOptions) -> Run:
        """Record an agent that you drive yourself: `with ledger.run("name") as run: run.answer(ask(run.prompt))`."""
        from ledger.runs.begin import Run

        return Run(self._writer(), os.fspath(prior), self._located(options))

    @taking(o.BeginOptions)
    def begin(self, prior: StrPath, *, options: o.BeginOptions) -> Begun:
        """Commit a start that another process may finish. Raises `Refused` if the prompt may not be sent."""
        from ledger.runs.begin import begin

        return begin(self._writer(), os.fspath(prior), self._located(options))

    @taking(o.FinishOptions)
    def finish(
        self, run: str, response: bytes | str | None = None, *, failed: str | None = None, options: o.FinishOptions
    ) -> RunResult:
        """Close a begun run with the agent's raw answer, or with why it `failed` and whatever it did answer."""
        from ledger.runs.begin import finish

        return finish(self._writer(), run, None if response is None else raw_answer(response), failed, options)

    # Cases.

    @taking(o.FindingsOptions)
    def findings(self, *, progress: Progress | None = None, options: o.FindingsOptions) -> Findings:
        """List the cases that need attention, or `all` of them, or those with a `status`."""
        from ledger.views.cases import findings

        return findings(self.root, options, progress)

    @taking(o.ShowOptions)
    def case(self, case: str, *, progress: Progress | None = None, options: o.ShowOptions) -> ShownCase:
        """Tell one case's story, as `ledger show CASE` does. Any id that the case ever had will do, or RUN:FINDING."""
        from ledger.views.cases import show_case

        return show_case(self.root, case, options, progress)

    @taking(o.CoverageOptions)
    def coverage(self, *, progress: Progress | None = None, options: o.CoverageOptions) -> Coverage:
        """Say of each file whether it was examined as it now is, and by which runs."""
        from ledger.views.coverage import coverage

        return coverage(self.root, options, progress)

    @taking(o.ChallengeOptions)
    def challenge(
        self, cases: str | Iterable[str] = (), command: Sequence[StrPath] = (), *, options: o.ChallengeOptions
    ) -> Challenges:
        """Launch an agent that tries to refute each case, or each RUN:FINDING."""
        from ledger.challenges.challenge import challenge

        return challenge(self._writer(), several(cases), _words(command), self._located(options))

    @taking(o.DrivenChallengeOptions)
    def run_challenge(self, case: str, *, options: o.DrivenChallengeOptions) -> Run:
        """Record a challenger that you drive yourself, in a `with` block as for `run`."""
        from ledger.challenges.challenge import driven

        return driven(self._writer(), case, self._located(options))

    def check_challenge(self, answer: bytes | str, case: str) -> CheckResult:
        """Hold a challenger's raw answer to all its rules, those that depend on the finding too."""
        from ledger.challenges.challenge import frozen_for
        from ledger.runs.check import judge

        return judge(raw_answer(answer), frozen_for(self._writer(), case))

    def triage(
        self,
        cases: str | Iterable[str] = (),
        status: str | None = None,
        because: str = "",
        *,
        same_as: str | None = None,
        split: str | None = None,
        rule: str | None = None,
        path: str | None = None,
    ) -> Triaged:
        """Sign a decision on cases. `same_as` joins them to another, and `split` takes RUN:FINDING out.

        A decision on a `rule` covers all its cases in `path`, and later ones too, until one says "open".
        """
        from ledger.cases.triage import triage, triage_rule

        if rule is not None and not (cases or same_as or split):
            return triage_rule(self._writer(), rule, path, status, because)
        if rule is not None or path is not None:
            raise UsageError("usage", "--rule stands in place of cases, and --path goes only with --rule.")
        return triage(self._writer(), several(cases), status, because, same_as, split)

    @taking(o.Trust)
    def learn(self, draft: StrPath | None = None, *, options: o.Trust) -> Learned:
        """Write the triaged cases into a draft as known conditions."""
        from ledger.cases.learn import learn
        from ledger.scan.workflow import find_draft

        return learn(self.root, find_draft(self._home, draft), options)

    def review(
        self,
        run: str,
        finding: str,
        verdict: str,
        because: str,
        *,
        reclassified_as: str | None = None,
        part: str | None = None,
    ) -> Recorded:
        """Sign a verdict on a finding, or on one `part` of it. Any key may, but an operator's key cannot uphold."""
        from ledger.cases.review import review

        return review(self._writer(outsider=True), run, finding, verdict, because, reclassified_as, part)

    # Trials.

    @taking(o.TrialOptions)
    def trial(
        self,
        run: str,
        finding: str | None = None,
        *,
        each: Callable[[TrialResult], None] | None = None,
        options: o.TrialOptions,
    ) -> list[TrialResult]:
        """Try one finding in a sandbox, or each admitted one. `each` is called with a trial once it is committed."""
        from ledger.trials.trial import try_findings

        results = []
        for result in try_findings(self._writer(), run, finding, self._located(options)):
            results.append(result)
            if each:
                each(result)
        return results

    @taking(o.Setup)
    def dry_run(self, prior: StrPath, *, options: o.Setup) -> DryRun:
        """Run the commands of a prior or a draft on the original, to try the set-up. Nothing is recorded."""
        from ledger.trials.dry_run import dry_run

        return dry_run(self._repo, os.fspath(prior), self._located(options), self.key)

    @taking(o.RetestOptions)
    def retest(self, case: str, *, options: o.RetestOptions) -> Retested:
        """Run the command that demonstrated a case on the newest frozen code. If it passes, the case is `fixed`."""
        from ledger.trials.retest import retest

        return retest(self._writer(), case, self._located(options))

    @taking(o.TriedRunOptions)
    def trial_options(self, prior: StrPath, *, reproducers: bool = False, options: o.TriedRunOptions) -> dict[str, Any]:
        """Return the options for `trial` after a run of this agent. Raises `UsageError` if no trial could follow it.

        With `reproducers`, the prior need freeze no command, since the answer may bring one.
        """
        from ledger.trials.trial import after_run_of

        found = after_run_of(self._writer(), os.fspath(prior), options, reproducers=reproducers)
        return {name: getattr(found, name) for name in ("sandbox", "toolchain", "base_url")}

    def approve(self, run: str, finding: str | None = None) -> Approved:
        """Sign the exact patch that a `demonstrated` trial proposed."""
        from ledger.trials.approve import approve

        return approve(self._writer(), run, finding)

    @taking(o.CorpusOption)
    def apply(self, run: str, finding: str | None = None, *, options: o.CorpusOption) -> Applied:
        """Write an approved patch into the corpus, all of it or none, if its files are unchanged."""
        from ledger.trials.approve import apply

        return apply(self._repo, run, finding, self._located(options).corpus)

    # Reading. None of these needs a key.

    @taking(o.VerifyOptions)
    def verify(self, *, progress: Progress | None = None, options: o.VerifyOptions) -> Verification:
        """Check the whole ledger. It writes nothing."""
        from ledger.views.verification import verify

        return verify(self.root, progress=progress, options=options)

    @taking(o.LogOptions)
    def log(self, *, progress: Progress | None = None, options: o.LogOptions) -> Log:
        """List the runs, newest first, with the verifier's result."""
        from ledger.views.log import log

        return log(self.root, options, progress)

    @taking(o.ShowOptions)
    def show(
        self,
        run: str = "latest",
        finding: str | None = None,
        *,
        progress: Progress | None = None,
        options: o.ShowOptions,
    ) -> Shown:
        """Describe one run, or one finding of it."""
        from ledger.views.show import show

        return show(self.root, run, finding, options, progress)

    @taking(o.LogTrust)
    def report(
        self,
        out: StrPath,
        *,
        title: str | None = None,
        progress: Progress | None = None,
        writing: Progress | None = None,
        options: o.LogTrust,
    ) -> Reported:
        """Write a static site. `progress` follows the checks, and `writing` the pages."""
        from ledger.render.report import report

        return report(self.root, out, title, options, progress, writing)

    @taking(o.Trust)
    def export(
        self,
        format: str,
        out: StrPath | BinaryIO,
        *,
        run: str | None = None,
        finding: str | None = None,
        prior: str | None = None,
        progress: Progress | None = None,
        options: o.Trust,
    ) -> Exported:
        """Write the ledger, or a part of it, in another tool's format. Only `in-toto` is signed."""
        from ledger.render.exports.write import export

        return export(self.root, format, out, run, finding, prior, self.key, options, progress)

    def run_ids(self) -> Iterator[str]:
        """Yield the ids of the runs, newest first to the second. Nothing is verified."""
        return reversed(RecordStore(self._home.root).run_ids())

    def prior_names(self) -> list[str]:
        """List the priors' names, but for any that a shell would interpret. Nothing is verified."""
        return RecordStore(self._home.root).prior_names()

    # Bundles.

    def bundle(
        self,
        run: str,
        finding: str | None = None,
        *,
        out: StrPath = "finding.zip",
        unseal: bool = False,
        progress: Progress | None = None,
    ) -> Bundled:
        """Write one finding, with all that is needed to check it. `run` may also be a case or a trial.

        It needs no key. A sealed run is written only with `unseal`, and stays sealed in the ledger.
        """
        from ledger.bundles.bundle import bundle

        return bundle(self.root, run, finding, out, unseal=unseal, progress=progress)

    def bundle_text(self, run: str, finding: str | None = None, *, unseal: bool = False) -> str:
        """Return one finding as plain text that needs no attachment, for a mailing list or a form."""
        from ledger.bundles.bundle import as_text

        return as_text(self.root, run, finding, unseal=unseal)

    def import_reply(self, reply: StrPath, *, reviewers: Iterable[StrPath] = ()) -> Replied:
        """Commit the review that `review_bundle` wrote. With `reviewers`, files of keys, its key must be in one."""
        from ledger.bundles.reply import import_reply

        return import_reply(self._repo, reply, reviewers)

    # Studies.

    def register_study(self, plan: StrPath, *, log: StrPath | None = None) -> StudyRegistered:
        """Sign and commit a plan, named by its file's stem. `log` is a Sigsum policy, whose log then witnesses it."""
        from ledger.studies.register import register

        return register(self._writer(), Path(plan), optional_path(log))

    @taking(o.RunOptions)
    def run_study(
        self,
        name: str,
        command: Sequence[StrPath] = (),
        *,
        arm: str | None = None,
        slots: str | Iterable[int] | None = None,
        jobs: int = 1,
        progress: Progress | None = None,
        options: o.RunOptions,
    ) -> StudyRun:
        """Fill an arm's empty slots, or those of `slots`, such as "1-3". More than one job forks this process."""
        from ledger.studies.run import run

        return run(self._writer(), name, arm, _words(command), self._located(options), slots, jobs, progress)

    def close_study(self, name: str, *, progress: Progress | None = None) -> StudyClosed:
        """Publish the criterion. No slot can be filled afterwards."""
        from ledger.studies.close import close

        return close(self._writer(), name, progress)

    def audit_study(
        self, name: str, *, log_policy: StrPath | None = None, whole_log: bool = False, progress: Progress | None = None
    ) -> StudyAudited:
        """Fetch a fresh range of leaves. With a `log_policy` of your own, no key is needed and nothing is saved."""
        from ledger.studies.close import audit

        return audit(
            self._home.root, self._writer, name, optional_path(log_policy), whole_log=whole_log, progress=progress
        )

    @taking(o.LogTrust)
    def study(self, name: str, *, progress: Progress | None = None, options: o.LogTrust) -> StudyShown:
        """Recompute one study's results."""
        from ledger.studies.results import show

        return show(self.root, name, options, progress)

    @taking(o.LogTrust)
    def studies(self, *, progress: Progress | None = None, options: o.LogTrust) -> StudyListing:
        """Recompute every study's results, newest first."""
        from ledger.studies.results import listing

        return listing(self.root, options, progress)

    # Upkeep.

    def recover(self, runs: Sequence[str] = (), *, source: str | None = None) -> Recovery:
        """Commit what was in flight, restore what history holds, and close dead runs and those named."""
        from ledger.upkeep.recover import recover

        return recover(self._repo, self.key, several(runs), source)

    @taking(o.PushOptions)
    def publish(self, remote: str | Remote, *, options: o.PushOptions) -> str:
        """Push the committed records, and return the remote branch's commit."""
        from ledger.store.publish import publish

        with files.disk_errors():
            return publish(self._repo, options.to(remote))

    def reveal(self, prior: StrPath) -> Revealed:
        """Publish the material of a sealed prior and its runs."""
        from ledger.upkeep.evidence import reveal

        return reveal(self._writer(), os.fspath(prior))

    def disclose(self, run: str) -> Disclosed:
        """Publish what a run withheld, if the value that it holds is no secret after all."""
        from ledger.upkeep.evidence import disclose

        return disclose(self._writer(), run)

    def withdraw(self, file: StrPath, because: str) -> Recorded:
        """Sign the removal of an evidence file."""
        from ledger.upkeep.evidence import withdraw

        return withdraw(self._writer(), Path(file), because)

    def keys(self, *, create: bool = False) -> KeyListing:
        """List the ledger's keys, and say which one is yours. `create` makes yours if there is none."""
        from ledger.upkeep.keys import show

        return show(self._home.root, self.key, create=create)

    def add_key(self, public_key: StrPath, *, root: bool = False) -> KeysChanged:
        """List a run key, or a root key, given as a file or as the line of a `.pub` file."""
        from ledger.upkeep.keys import add

        return add(self._writer(outsider=True), public_key, root=root)

    def remove_key(self, public_key: StrPath, *, accept: Sequence[str] = ()) -> KeysChanged:
        """Remove a key, or `accept` more of a removed key's records."""
        from ledger.upkeep.keys import remove

        return remove(self._writer(outsider=True), public_key, accept=several(accept))

    def join_keys(self) -> KeysChanged:
        """End a fork of the key changes."""
        from ledger.upkeep.keys import join

        return join(self._writer(outsider=True))

    def stamp(self, url: str) -> Stamped:
        """Have an RFC 3161 authority date every committed record."""
        from ledger.runs.stamp import stamp

        return stamp(self._writer(), url)
