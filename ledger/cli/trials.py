"""Commands that test a finding: trials, reviews and change proposals."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ledger import UsageError
from ledger import options as o
from ledger.cli import call as c
from ledger.cli import complete, output
from ledger.cli.views import print_view, screen

if TYPE_CHECKING:
    from ledger import RunResult, TrialResult


Repaired = Annotated[
    str, typer.Argument(metavar="RUN", help="A run, one of its trials, or a case.", autocompletion=complete.runs)
]
Proposed = Annotated[
    str | None, typer.Argument(metavar="[FINDING]", help="Such as F1. Needed if the run has several proposals.")
]


def trial(
    run: Annotated[
        str,
        typer.Argument(
            metavar="RUN",
            help="A run's id, `latest`, or a case. With --dry-run: a prior or a draft.",
            autocompletion=complete.runs,
        ),
    ],
    finding: Annotated[
        str | None, typer.Argument(metavar="[FINDING]", help="Such as F1. Default: each admitted finding.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Try a prior's set-up, and record nothing.")] = False,
    *,
    options: o.TrialOptions,
    key: c.Key = None,
    call: c.Call,
) -> int:
    """Run a finding's test and the project's own, with and without its repair. Only `demonstrated` exits 0."""
    if dry_run:
        from ledger.render.terminal import outcomes

        if finding or options.reproducer or options.frozen_only or options.publish or options.timestamp:
            raise UsageError("usage", "--dry-run takes a prior and the sandbox's options. It tries no finding.")
        found = call.open_ledger(key).dry_run(run, options=options)
        output.result(found, call.as_json, outcomes.dry_run(found))
        return found.exit_code
    results = call.open_ledger(key).trial(run, finding, each=None if call.as_json else print_trial, options=options)
    return print_trials(max(results, key=lambda result: result.exit_code), results, call.as_json)


def challenge(
    words: Annotated[
        list[str] | None,
        typer.Argument(metavar="CASE... [-- COMMAND]", help="Cases or RUN:FINDING, and the challenger."),
    ] = None,
    *,
    options: o.ChallengeOptions,
    key: c.Key = None,
    call: c.Call,
) -> int:
    """Have a second agent try to refute findings. It exits 0 if all withstood, 1 if any is disputed, and else 3."""
    from ledger.render.terminal.challenges import made

    command = call.words[call.words.index("--") + 1 :] if "--" in call.words else []
    cases = (words or [])[: len(words or []) - len(command)]
    done = call.open_ledger(key).challenge(cases, command, options=options)
    print_view(done, call.as_json, made(done, screen()))
    return done.exit_code


def retest(
    case: Annotated[str, typer.Argument(metavar="CASE", help="A case that a trial has demonstrated.")],
    *,
    options: o.RetestOptions,
    key: c.Key = None,
    call: c.Call,
) -> int:
    """Run a demonstrated case's command on the newest frozen code. Only `fixed` exits 0."""
    from ledger.render.terminal import outcomes

    done = call.open_ledger(key).retest(case, options=options)
    lines = outcomes.trial(done.receipt, done.path, done.sha256, done.diagnosis, "Retest")
    state = [f"Case {done.case.id} is {done.case.status}."] if done.case else []
    output.result(done, call.as_json, [*lines, f"This was the test of {done.finding}.", *state])
    return done.exit_code


def print_trial(result: "TrialResult") -> None:
    from ledger.render.terminal import outcomes

    output.say(outcomes.trial(result.receipt, result.path, result.sha256, result.diagnosis))


def print_trials(first: "RunResult", trials: "list[TrialResult]", as_json: bool) -> int:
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
    part: Annotated[
        str | None,
        typer.Option(
            "--part", metavar="PART", help="Only behaviour, expectation, consequence, classification or test."
        ),
    ] = None,
    key: c.Key = None,
    *,
    call: c.Call,
) -> None:
    """Sign a verdict on a finding, with your own key. The ledger's operator may refute, but never uphold."""
    from ledger import is_bundle, review_bundle

    if is_bundle(bundle := call.located(Path(run))):
        reply = review_bundle(
            bundle,
            verdict,
            because,
            out or "reply.json",
            finding=finding,
            reclassified_as=reclassified_as,
            part=part,
            key=key,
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
    made = ledger.review(run, finding, verdict, because, reclassified_as=reclassified_as, part=part)
    lines = [f"Committed your review: {verdict}.", f"Review: {made.path}", f"Pin:    {made.sha256}"]
    output.result(made, call.as_json, lines)


def approve(run: Repaired, finding: Proposed = None, key: c.Key = None, *, call: c.Call) -> None:
    """Sign the exact patch of a demonstrated repair."""
    made = call.open_ledger(key).approve(run, finding)
    lines = [
        made.patch.removesuffix("\n"),
        "Approved this patch." if made.commit else "This patch is approved already.",
        f"Approval: {made.path}",
        f"Next: `ledger apply {made.trial}`.",
    ]
    output.result(made, call.as_json, lines)


def apply(run: Repaired, finding: Proposed = None, *, options: o.CorpusOption, call: c.Call) -> None:
    """Write an approved patch to the corpus, if its files have not changed."""
    from ledger.render.text import one_line

    done = call.open_ledger().apply(run, finding, options=options)
    output.result(done, call.as_json, [f"Applied the patch to {one_line(', '.join(done.files))}. It is not committed."])
