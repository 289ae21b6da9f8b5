"""Commands that test a finding: trials, reviews and change proposals."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ledger import UsageError
from ledger.cli import complete, output
from ledger.cli import options as o

if TYPE_CHECKING:
    from ledger import Ledger, RunResult, TrialResult

_REMOTE = "Remote sandboxes"

Proposed = Annotated[
    str | None, typer.Argument(metavar="[FINDING]", help="Such as F1. Needed if the run has several proposals.")
]


@dataclass
class Setup:
    """Where the commands run, and on which code."""

    sandbox: o.Sandbox = "bubblewrap"
    toolchain: o.Toolchain = None
    corpus: o.Corpus = None
    image: Annotated[str | None, typer.Option(metavar="NAME", help="For daytona.", rich_help_panel=_REMOTE)] = None
    model: Annotated[str | None, typer.Option(metavar="NAME", help="For trueforge.", rich_help_panel=_REMOTE)] = None
    base_url: Annotated[str | None, typer.Option(metavar="URL", help="For trueforge.", rich_help_panel=_REMOTE)] = None

    def arguments(self, call: o.Call) -> dict[str, Any]:
        return vars(self) | {"toolchain": self.toolchain or (), "corpus": call.located(self.corpus)}


def trial(
    run: Annotated[
        str,
        typer.Argument(
            metavar="RUN",
            help="A run's id, or `latest`. With --dry-run: a prior or a draft.",
            autocompletion=complete.runs,
        ),
    ],
    finding: Annotated[
        str | None, typer.Argument(metavar="[FINDING]", help="Such as F1. Default: each admitted finding.")
    ] = None,
    reproducer: Annotated[
        str | None, typer.Option(metavar="COMMAND", help="A shell command that decides, marked as not frozen.")
    ] = None,
    attach: Annotated[list[Path] | None, typer.Option(metavar="FILE", help="A file that the reproducer needs.")] = None,
    timeout: Annotated[float | None, typer.Option(metavar="S", help="The reproducer's time limit.")] = None,
    frozen_only: Annotated[bool, typer.Option("--frozen-only", help="Leave the answer's reproducer aside.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Try a prior's set-up, and record nothing.")] = False,
    *,
    setup: Setup,
    witnesses: o.Witnesses,
    key: o.Key = None,
    call: o.Call,
) -> int:
    """Run the frozen command on the original, the repaired and a sabotaged copy. Only `demonstrated` exits 0."""
    if dry_run:
        from ledger.render.terminal import trial_outcome

        if finding or reproducer or attach or timeout is not None or frozen_only or any(witnesses.arguments().values()):
            raise UsageError("usage", "--dry-run takes a prior and the sandbox's options. It tries no finding.")
        found = call.open_ledger(key).dry_run(run, **setup.arguments(call))
        output.result(found, call.as_json, trial_outcome.dry_run(found))
        return found.exit_code
    results = call.open_ledger(key).trial(
        run,
        finding,
        reproducer=reproducer,
        attach=[call.located(path) for path in attach or ()],
        timeout=timeout,
        frozen_only=frozen_only,
        each=None if call.as_json else _print_trial,
        **setup.arguments(call),
        **witnesses.arguments(),
    )
    return _finish(max(results, key=lambda result: result.exit_code), results, call.as_json)


def retest(
    case: Annotated[str, typer.Argument(metavar="CASE", help="A case that a trial has demonstrated.")],
    *,
    setup: Setup,
    witnesses: o.Witnesses,
    key: o.Key = None,
    call: o.Call,
) -> int:
    """Run a demonstrated case's command on the newest frozen code. Only `fixed` exits 0."""
    from ledger.render.terminal import trial_outcome

    done = call.open_ledger(key).retest(case, **setup.arguments(call), **witnesses.arguments())
    lines = trial_outcome.lines(done.receipt, done.path, done.sha256, done.diagnosis, "Retest")
    output.result(done, call.as_json, [*lines, *([f"Case {done.case.id} is {done.case.status}."] if done.case else [])])
    return done.exit_code


def try_after(ledger: "Ledger", judged: "RunResult", options: dict[str, Any], as_json: bool) -> int:
    """The second half of `ledger run --trial`."""
    from ledger.cli.runs import print_run

    if not as_json:
        print_run(judged, as_json)
    if not any(finding.admitted for finding in judged.receipt.findings):
        return _finish(judged, [], as_json)
    try:
        results = ledger.trial(judged.run, each=None if as_json else _print_trial, **options)
    except UsageError as error:  # the run is recorded, so this is no wrong call, and its receipt must still be shown
        output.note(f"error: No trial was made. {error.message} [{error.code}]")
        return max(_finish(judged, [], as_json), 3)
    return _finish(judged, results, as_json)


def _print_trial(result: "TrialResult") -> None:
    from ledger.render.terminal import trial_outcome

    output.say(trial_outcome.lines(result.receipt, result.path, result.sha256, result.diagnosis))


def _finish(first: "RunResult", trials: "list[TrialResult]", as_json: bool) -> int:
    if as_json:
        output.document(first.to_json() | {"trials": [result.to_json() for result in trials]})
    return max(result.exit_code for result in (first, *trials))


def review(
    run: Annotated[
        str, typer.Argument(metavar="RUN|BUNDLE", help="A run, or a bundle's file.", autocompletion=complete.runs)
    ],
    verdict: Annotated[str, typer.Option(metavar="WORD", help="upheld, refuted, reclassified or undecided.")],
    because: Annotated[str, typer.Option(metavar="TEXT", help="Your reasons.")],
    finding: Annotated[str | None, typer.Argument(metavar="[FINDING]", help="Such as F1. A bundle has one.")] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="For a bundle: the reply. Default: reply.json.")
    ] = None,
    reclassified_as: Annotated[
        str | None, typer.Option("--as", metavar="ID", help="With reclassified: a known condition's id, or NEW.")
    ] = None,
    key: o.Key = None,
    *,
    call: o.Call,
) -> None:
    """Sign a verdict on a finding, with your own key. The ledger's operator may refute, but never uphold."""
    from ledger import is_bundle, review_bundle

    if is_bundle(bundle := call.located(Path(run))):
        reply = review_bundle(
            bundle, verdict, because, out or "reply.json", finding=finding, reclassified_as=reclassified_as, key=key
        )
        lines = [
            f"Signed your review of {reply.finding} with {reply.fingerprint}: {verdict}.",
            f"Send {reply.path} back. The bundle's sender adds it with `ledger import`.",
        ]
        output.result(reply, call.as_json, lines)
        return
    call.only_with("a bundle", False, "out")
    if finding is None:
        raise UsageError("usage", "Name the finding after the run, such as F1. See `ledger review --help`.")
    ledger = call.open_ledger(key)
    made = ledger.review(run, finding, verdict, because, reclassified_as=reclassified_as)
    lines = [f"Committed your review: {verdict}.", f"Review: {made.path}", f"Pin:    {made.sha256}"]
    output.result(made, call.as_json, lines)


def approve(run: o.RunArgument, finding: Proposed = None, key: o.Key = None, *, call: o.Call) -> None:
    """Sign the exact patch of a demonstrated repair."""
    made = call.open_ledger(key).approve(run, finding)
    lines = [
        made.patch.removesuffix("\n"),
        "Approved this patch." if made.commit else "This patch is approved already.",
        f"Approval: {made.path}",
        f"Next: `ledger apply {made.trial}`.",
    ]
    output.result(made, call.as_json, lines)


def apply(run: o.RunArgument, finding: Proposed = None, corpus: o.Corpus = None, *, call: o.Call) -> None:
    """Write an approved patch to the corpus, if its files have not changed."""
    from ledger.render.text import one_line

    done = call.open_ledger().apply(run, finding, corpus=call.located(corpus))
    output.result(done, call.as_json, [f"Applied the patch to {one_line(', '.join(done.files))}. It is not committed."])
