"""The verifier's answer: what `ledger verify --json` prints."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Literal

from ledger.core.format import receipt, sshsig
from ledger.core.format.base import Result
from ledger.core.format.receipt import Gap
from ledger.core.format.records import Prior, ancestry, parents_first
from ledger.core.verify import links, policy
from ledger.core.verify.audit import Audit
from ledger.core.verify.entries import Order, RunEntry
from ledger.core.verify.problems import Notice, Problem


@dataclass(frozen=True)
class SignerSummary(Result):
    key: str
    fingerprint: str
    roles: list[str]
    records: int
    trusted: bool


@dataclass(frozen=True)
class PriorSummary(Result):
    name: str
    sha256: str
    path: str
    predecessors: list[str]
    superseded: bool
    sealed: bool
    runs: dict[str, int]


@dataclass(frozen=True)
class PinSummary(Result):
    """`covered` and `uncovered` count records."""

    given: list[str]
    covered: int
    uncovered: int


@dataclass(frozen=True)
class Verification(Result):
    """`result` judges the record, not the findings. `order` gives git's order for each run, by id."""

    result: Literal["verified", "failed", "incomplete"]
    ledger: str | None
    records: int
    runs: dict[str, int]
    trials: dict[str, int]
    signers: list[SignerSummary]
    priors: list[PriorSummary]
    heads: list[str]
    pins: PinSummary
    order: dict[str, Order]
    timestamps: dict[str, str]
    problems: list[Problem]
    notices: list[Notice]
    not_established: list[Gap]
    # Those of `runs` that are corrections of a rejected answer, and so no fresh attempts.
    corrections: dict[str, int] = field(default_factory=dict, kw_only=True)
    # The challenges, by their result or else their outcome.
    challenges: dict[str, int] = field(default_factory=dict, kw_only=True)
    # The hashes of the priors whose corpus was found to be that of their "commit", and of the reader's "checkout".
    compared: dict[str, list[str]] = field(default_factory=lambda: {"commit": [], "checkout": []}, kw_only=True)

    def __bool__(self) -> bool:
        """Only `verified` is true, so that `assert ledger.verify()` cannot pass on a ledger that does not."""
        return self.result == "verified"

    def exit_code(self, allow: Collection[str] = ()) -> int:
        """Return 0, 1 or 3. `allow` names codes of checks that could not be made; it never excuses a failure."""
        allowed = self.result == "incomplete" and all(problem.code in allow for problem in self.problems)
        return 0 if allowed else receipt.RESULT_EXIT[self.result]


def summarise(audit: Audit) -> Verification:
    problems = audit.problems.all()
    states = {problem.state for problem in problems}
    runs = audit.counted_runs()
    judgments = [run for run in runs if run.kind == "judgment"]
    trials = Counter(label for run in runs if run.kind == "trial" for label in _labels(run))
    counted = sum(entry.counted for entry in audit.entries.values())
    pinned = ancestry(audit.policy.pins, lambda id: links.covered_by(audit, id))
    covered = sum(id in audit.entries and audit.entries[id].counted for id in pinned)
    pins = PinSummary(list(audit.policy.pins), covered, counted - covered)
    return Verification(
        result="failed" if "failed" in states else "incomplete" if states else "verified",
        ledger=audit.keys.identity if audit.keys else None,
        records=counted,
        runs=_count(judgments),
        trials=dict(trials),
        challenges=dict(Counter(label for run in runs if run.kind == "challenge" for label in _labels(run))),
        corrections={word: n for word, n in _count(run for run in judgments if run.corrects).items() if n},
        signers=_signers(audit),
        priors=_priors(audit, judgments),
        heads=links.heads(audit),
        pins=pins,
        order={run.id: audit.order.get(run.id, "unknown") for run in runs},
        timestamps=audit.times,
        problems=problems,
        notices=audit.problems.notices,
        not_established=_gaps(audit, runs, pins),
    )


def _labels(run: RunEntry) -> list[str]:
    return [closing.trial_result or closing.outcome for closing in run.closings] or ["open"]


def _count(runs: Iterable[RunEntry]) -> dict[str, int]:
    counts = dict.fromkeys((*receipt.RUN_OUTCOMES, "open"), 0)
    for run in runs:
        for label in [str(closing.outcome) for closing in run.closings] or ["open"]:
            counts[label] = counts.get(label, 0) + 1
    return counts


def _signers(audit: Audit) -> list[SignerSummary]:
    if (keys := audit.keys) is None:
        return []
    counts = policy.signatures_by_key(audit)
    roles = {"root": keys.roots, "run": keys.runners, "removed": keys.removed.keys()}
    return [
        SignerSummary(
            key,
            sshsig.fingerprint(key),
            [role for role, members in roles.items() if key in members],
            counts[key],
            key in (audit.policy.signers or ()),
        )
        for key in sorted(keys.current | keys.removed.keys(), key=lambda key: (-counts[key], key))
    ]


def _priors(audit: Audit, runs: list[RunEntry]) -> list[PriorSummary]:
    """List every lineage, each from its oldest version."""
    priors = {entry.sha256: (entry, prior) for entry, prior in audit.kept(Prior)}
    superseded = {id for _, prior in priors.values() for id in prior.predecessors}
    by_prior: dict[str, list[RunEntry]] = {}
    for run in runs:
        by_prior.setdefault(run.prior, []).append(run)
    order = parents_first(priors, lambda id: priors[id][1].predecessors if id in priors else ())
    return [
        PriorSummary(
            prior.name,
            entry.sha256,
            entry.path,
            prior.predecessors,
            entry.sha256 in superseded,
            entry.seal == "sealed",
            _count(by_prior.get(entry.sha256, ())),
        )
        for entry, prior in sorted((priors[id] for id in order if id in priors), key=lambda item: item[1].name)
    ]


def _gaps(audit: Audit, runs: list[RunEntry], pins: PinSummary) -> list[Gap]:
    closings = [closing for run in runs for closing in run.closings]
    attested = sum(closing.attested for closing in closings)
    undated = sum(closing.entry.sha256 not in audit.times for closing in closings)
    unordered = sum(audit.order.get(run.id) != "separate" for run in runs)
    texts = {
        "classification": "That any finding is true, or filed correctly. Admitted means well-formed.",
        "signer_identity": audit.policy.signers is None
        and "Who holds the keys. Give --signer with keys that you trust.",
        "not_rebuilt": (
            f"That no record was cut off after your pins, or the rest rebuilt: they leave {pins.uncovered} uncovered."
            if pins.given
            else "That the key's holder did not rebuild the ledger or cut off its end. Give --pin with a hash you kept."
        ),
        "no_unrecorded_runs": "That there were no other runs: a rehearsal, or a branch that was never merged.",
        "agent_identity": "That any answer came from the agent or model named.",
        "corpus_origin": "That the frozen code is any project's real code. Compare the manifest's hashes yourself.",
        "independent_time": (
            "That an agent ran after its prior was stamped. A timestamp shows only that a record existed by then."
            if closings and not undated
            else f"When anything happened. Dates are the signer's claim; receipts with no verified stamp: {undated:,}."
        ),
        "attested_failure": attested
        and f"That the failures ({attested:,}) went as recorded. Only the signer attests to them.",
        "git_order": unordered
        and f"Git's order, for the runs ({unordered:,}) whose commits are not separate and in order.",
    }
    return [Gap(code=code, text=text) for code, text in texts.items() if isinstance(text, str)]
