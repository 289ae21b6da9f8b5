"""The README, the patch and the reproducer's files at the top of a bundle. A verifier writes them again, byte for byte.

Other people's text stands only in code blocks, where a code host makes no link, image or mention.
"""

import re
from typing import Final

from ledger.core.protocols.trials.tasks import Task
from ledger.core.verify.bundles.archive import PATCH, README
from ledger.core.verify.bundles.subject import Subject, joined

WIDTH: Final = 90
FIELD_CHARACTERS: Final = 270
QUOTE_LINES: Final = 5

_HIDDEN: Final = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\xad\u061c\u180e\u200b-\u200f\u2028-\u202e\u2060-\u2069\ufeff\ufff9-\ufffb"
    "\U000e0000-\U000e007f]"
)


_RESULTS: Final = {
    "demonstrated": "The command fails on the original code, and passes with the repair.",
    "no_effect": "The command passes with and without the repair.",
    "blind": "The command passes even with the quoted code destroyed, so it says nothing about it.",
    "not_fixed": "The command fails with and without the repair.",
    "breaks": "The repair breaks something that did not fail without it.",
    "inconclusive": "It shows nothing either way.",
}
_BY_TESTS: Final = "The tests named above fail on the original code, and pass with the repair."
_ADVICE: Final = (
    "Save this file as `finding.zip` at the top of a checkout. These steps bring in a stranger's code: read it first."
)
_GAPS: Final = {
    "frozen_command": "that the command is impartial, since it was chosen after the finding was known",
    "tests_ran": "that any test ran, since only an exit status was seen",
    "control": "that the repair keeps what worked before",
    "test_untouched": "that the repair mends the code and not a test",
    "sabotage_noticed": "that the repair does more than remove the quoted code",
    "blind_run": "that the agent would report this unprompted",
}
_EVIDENCE: Final = {
    "claimed": "It is an agent's claim, and no trial shows it.",
    "reproduced": "Its test fails on the code as it is, and passes with the repair.",
    "withstood": "A trial reproduced it, and a second agent tried to refute it and could not.",
    "disputed": "Something speaks against it. Read that first.",
}
_WHOSE: Final = {
    "project": "The test is the project's own.",
    "operator": "The sender chose the test.",
    "agent": "The agent that made the claim wrote the test.",
    "challenger": "A second agent wrote the test and the repair.",
}
_CHECK: Final = (
    "To check the signed records and this page, run `ledger verify finding.zip --against .`\n"
    "with your own copy of evidence-ledger, or drop the file on your own copy of its checker page."
)
_REPLAY: Final = "To run the trial in a sandbox instead, use `ledger verify finding.zip --against . --replay`."
_ANSWER: Final = (
    "To answer, reply in words, or sign a verdict and send back the `reply.json` that this writes:\n"
    "`ledger review finding.zip --verdict refuted --because TEXT --key ~/.ssh/id_ed25519`. You may also say `upheld`."
)
_NO_TRIAL: Final = "**No trial is included.** Nothing here shows that the claim is true, or that a repair works."
_UNGUARDED: Final = "The project's own tests were not run."
_PARTIAL: Final = "Some of the project's own tests already fail or do not run."
_EDITS_TEST: Final = "The repair also changes a test."
_UNBOXED: Final = "No sandbox was used."
_ATTEMPTS: Final = (
    "**Attempts, by the sender's count.** Runs on this code and prompt: {runs}, of {ledger_runs} in the ledger.\n"
    "Trials of this finding: {trials}, of which demonstrated: {demonstrated}."
)
_REJECTED: Final = "Another part of the agent's answer broke a rule, so its run was rejected."
INLINE_LINES: Final = 200
_VERDICTS: Final = ("upheld", "refuted", "reclassified", "undecided")
_NAMED_TESTS: Final = 3


def block(language: str, lines: list[str]) -> str:
    """The fence is longer than any run of backticks inside, so the text cannot end it."""
    body = _HIDDEN.sub(lambda found: f"\\u{{{ord(found[0]):x}}}", "\n".join(lines))
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", body))])
    return f"{fence}{language}\n{body}\n{fence}"


def cut(text: str, most: int) -> str:
    return text if len(text) <= most else text[:most] + "..."


def field(label: str, text: str) -> list[str]:
    lines: list[str] = []
    for word in cut(" ".join(re.findall("[^ \t\r\n]+", text)), FIELD_CHARACTERS).split(" "):
        if lines and len(lines[-1]) + 1 + len(word) <= WIDTH:
            lines[-1] += f" {word}"
        else:
            lines.append(word)
    return [f"{'' if number else label + ':':<10}{line}" for number, line in enumerate(lines)]


def quoted(code: str) -> list[str]:
    lines = code.replace("\r\n", "\n").strip("\n").split("\n")
    return [f"> {cut(line, WIDTH)}" for line in lines[:QUOTE_LINES]] + ["> ..."] * (len(lines) > QUOTE_LINES)


def command(words: list[str]) -> str:
    """Spell words for a POSIX shell. Nothing is cut: half a command may do something else."""
    return " ".join(
        word if re.fullmatch("[A-Za-z0-9_./-]+", word) else "'" + word.replace("'", "'\\''") + "'" for word in words
    )


def reproducer(subject: Subject) -> dict[str, bytes]:
    files = subject.trial.reproducer_files if subject.report else {}
    return {path: files[path].data for path in sorted(files)}


def summary(subject: Subject) -> dict[str, bytes]:
    patch = subject.trial.patch(subject.folder)
    facts, steps = block("text", facts_text(subject)), _steps(subject, patched=bool(patch))
    if subject.index.bundle == 1:
        paragraphs = ["# A finding that an agent reported", facts, trial_text(subject), *steps]
    else:
        word, against = evidence(subject), objections(subject)
        paragraphs = [f"# A finding that an agent reported: {word}", f"**Evidence: {word}.** {_EVIDENCE[word]}"]
        paragraphs += [block("text", against)] * bool(against)
        paragraphs += [
            facts,
            "\n".join([trial_text(subject), *circumstances(subject)]),
            *steps,
            *[_REPLAY] * bool(subject.report),
        ]
        for name, data in [*reproducer(subject).items(), *[(PATCH, patch)] * bool(patch)]:
            lines = data.decode(errors="replace").replace("\r\n", "\n").removesuffix("\n").split("\n")
            shown = [cut(line, 400) for line in lines[:INLINE_LINES]] + ["..."] * (len(lines) > INLINE_LINES)
            paragraphs.append(block("text", [f"==> {name} <==", *shown]))
    paragraphs += [_attempts(subject), not_established_text(subject), _CHECK, *[_ANSWER] * (subject.index.bundle > 1)]
    return {README: ("\n\n".join(paragraphs) + "\n").encode()} | ({PATCH: patch} if patch else {})


def evidence(subject: Subject) -> str:
    """It must not depend on whom the reader trusts, so every review against the claim counts, and none for it."""
    word = subject.weighed(lambda it: it.review.verdict != "upheld").word
    return "disputed" if subject.index.attempts.other_disputes else word


def objections(subject: Subject) -> list[str]:
    lines = []
    for it in subject.weighed(lambda it: it.review.verdict != "upheld").disputes:
        what, ran = f"the {it.part}" if it.part else "it", ", with a counter-test that ran" * it.counter_test
        lines += [f"A {it.by} disputes {what}{ran}.", *field("Because", it.because)]
    others = subject.index.attempts.other_disputes
    return lines + [f"By the sender's count, disputes of the same claim in other runs: {others}."] * bool(others)


def circumstances(subject: Subject) -> list[str]:
    lines = []
    if tried := subject.tried:
        report = tried.report
        guarded = report.suite in ("passed", "broken") or any(
            it.command in ("verification", "control") for it in report.steps
        )
        lines += [_WHOSE[tried.author], *[_PARTIAL if report.suite == "partial" else _UNGUARDED] * (not guarded)]
        lines += [_EDITS_TEST] * bool(report.test_edits)
        lines += [_UNBOXED] * (report.isolation.sandbox == "none")
    results = [it.report.result if it.report else "no answer" for it in subject.challenges]
    return [*lines, f"Challenges by a second agent: {', '.join(results) or 'none'}."]


def _fixed_tests(subject: Subject) -> list[str]:
    report = subject.report
    return report.tests.fixed if report and report.tests and report.result == "demonstrated" else []


def facts_text(subject: Subject) -> list[str]:
    source, claim, fixed = subject.prior.source, subject.finding.claim, _fixed_tests(subject)
    commit = "not recorded"
    if source and subject.commit:
        commit = subject.commit + " (the examined files differ from it)" * source.differs
    source_of = claim.get("expected")
    expected = f"{source_of['path']}: {source_of['exact_bytes']}" if source_of else "no source was named"
    later = [*field("Expected", expected), *field("Found by", subject.agent)] * (subject.index.bundle > 1)
    more = f" and {len(fixed) - _NAMED_TESTS} more" * (len(fixed) > _NAMED_TESTS)
    return [
        *field("Project", (source and source.origin) or "not recorded"),
        *field("Commit", commit),
        *field("Place", f"{subject.path}, line {subject.finding.line}"),
        *field("Claim", claim["condition"]),
        *field("Effect", claim["why_it_matters"]),
        *field("Unsure", " ".join(claim["not_established"])),
        *later,
        *(field("Tests", ", ".join(fixed[:_NAMED_TESTS]) + more) if fixed else ()),
        "",
        *quoted(claim["exact_bytes"]),
    ]


def trial_text(subject: Subject) -> str:
    if (report := subject.report) is None:
        return _NO_TRIAL
    return f"**Trial: {report.result}.** {_BY_TESTS if _fixed_tests(subject) else _RESULTS[report.result]}"


def _steps(subject: Subject, *, patched: bool) -> list[str]:
    ran = subject.report and any(step.command != "probe" for step in subject.report.steps)
    deciding = subject.trial.deciding if ran else None
    if deciding is None and not patched:
        return []
    source, lines = subject.prior.source, []
    if source and subject.commit and not source.differs:
        lines.append(f"git checkout {subject.commit}")
    if names := [re.sub(r"^-|[\[*?]", r"\\\g<0>", name) for name in reproducer(subject)]:
        lines.append(command(["unzip", "-o", "finding.zip", *names, *(["-d", f"./{subject.top}"] * bool(subject.top))]))
    run = [run_text(deciding.task, subject.top)] if deciding else []
    lines += [*run, f"unzip -p finding.zip {PATCH} | git apply", *run] if patched else run
    return [_ADVICE, block("sh", lines)]


def run_text(task: Task, top: str) -> str:
    variables = ["env", *(f"{name}={task.env[name]}" for name in sorted(task.env))] if task.env else []
    commands = [command([*variables, *argv]) for argv in (task.setup, task.argv) if argv]
    if folder := joined(top, task.cwd):
        return f"({' && '.join([command(['cd', f'./{folder}']), *commands])})"
    return " && ".join(commands)


def _attempts(subject: Subject) -> str:
    lines = [_ATTEMPTS.format_map(vars(subject.index.attempts)), *[_REJECTED] * (subject.receipt.outcome == "rejected")]
    if given := [f"{subject.verdicts.count(word)} {word}" for word in _VERDICTS if word in subject.verdicts]:
        lines.append(f"Reviews, which anyone can sign: {', '.join(given)}.")
    return "\n".join(lines)


def not_established_text(subject: Subject) -> str:
    gaps = [
        "that the claim is true, or matters",
        *(["that the trial ran as recorded, until you run it"] if subject.report else []),
        *(_GAPS[code] for code in _GAPS if code in subject.gaps),
        "who sent this",
        "what other runs and later records say",
    ]
    return f"**Not established:** {'; '.join(gaps)}."
