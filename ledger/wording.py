"""Words for people: counts and lists, and what each code and result means.

These may be improved at any time. Views show them in place of the recorded texts, which nothing checks.
"""

import shlex
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Final

from ledger.core.format.receipt import Gap
from ledger.core.format.runtime import AgentPlan
from ledger.core.protocols.versions import TRIALS

if TYPE_CHECKING:
    from ledger.core.protocols.evidence import Weighed

GAPS: Final = {
    "classification": "That the finding is filed correctly: new, or an instance of the condition that it cites.",
    "consequence": "That the quoted code does what the finding says, or that it matters.",
    "repair_works": "That the proposed repair works. The rules do not run it.",
    "rejected_claims": "Whether what was rejected is true or false. It broke a rule of form.",
    "absence_of_faults": "That the code is free of faults. The agent only reported none.",
    "no_result": "Anything about the code. The run gave no usable answer.",
    "attested_failure": "That the run ended as recorded. Only the signer attests to it.",
    "completeness": "That the agent found all there is to find.",
    "not_covered": "Anything about the files that the manifest lists as not covered.",
    "files_read": "That the agent read the files. It was given a list of them.",
    "prior_superseded": "That a finding is new against the newest prior. This run used a superseded one.",
    "source_manifest": "That the corpus is the one whose manifest the draft names. That manifest was not given.",
    "tool_use": "Which tools the agent used, if any. Its runtime gave no trace of them.",
    "session": "Which session this was. No session id was given.",
    "agent_identity": "That the answer came from the agent or model named.",
    "no_unrecorded_runs": "That there were no other runs, such as a rehearsal, outside the ledger.",
    "independent_time": "When the run took place. Dates are the signer's own claim.",
    "not_recorded": "Anything to a third party. This check was neither signed nor recorded.",
    "severity": "That the finding is as severe as it says. That is the agent's word.",
    "reproducer": "That the reproducer shows what the finding says. The rules do not run it.",
    "first_try": "That the agent would answer so at once. It was shown its rejected answer and the violations.",
    "blind_run": "That the agent would report this unprompted. The run was not blind: its prior directs it.",
    "system_prompt": "What else the model was told. Its runtime's own instructions may hold withheld words.",
    "local_instructions": "What the operator's settings and instruction files told the model. The run allowed them.",
    "operator_command": "That the model got the frozen prompt and nothing else. The operator changed the command.",
    "whole_prompt": "That the model saw the whole prompt. The server's count of tokens is low, at a limit or missing.",
    "other_parts": "Anything about the rest of the corpus. This run was given one part of it.",
    "fresh_session": "That the challenger knew nothing of the finder's reasoning. Its session may not have been fresh.",
    "challenge_right": "That the challenger is right. It is an agent too, and only a counter-test was executed.",
    "key_exposed": "That the agent could not sign. This system could not hide the signing key from it.",
    "scanner_scope": "Which files the scanner examined, and by which rules. It was not given the prompt.",
    "scanner_errors": "Anything about what the scanner could not examine. Its log reports errors.",
    "scanner_suppressed": "Anything about the results that the log marks as suppressed. They are not findings.",
    "scanner_folder": "That the scanner read the frozen files. Its log names them in another folder than the copy.",
}


# What a receipt does not say, because its decoder did not know it.
_CAVEATS: Final = {
    (1, "claude"): "Local instructions, and files named with @, may have reached the model without a tool call.",
    (1, "codex"): "Local instructions may have reached the model, and it may have used tools that are not counted.",
    (1, "gemini"): "Local instructions may have reached the model, and Gemini CLI may have altered the prompt.",
    (1, "openai"): "It was not checked whether the server cut the prompt.",
}


RESULT_TEXT: Final = {
    "demonstrated": "The command, or a test in it, fails on the original and passes with the repair.",
    "no_effect": "The command depends on the quoted bytes, and passes with and without the repair.",
    "blind": "The command passes even with the quoted bytes destroyed, so it says nothing about them.",
    "not_fixed": "The command fails with and without the repair.",
    "breaks": "The repair breaks a command or a test that did not fail without it.",
    "inconclusive": "The trial shows nothing either way.",
    "fixed": "The command that demonstrated the fault, or each test in it that did, passes on this code.",
    "still_fails": "The command that demonstrated the fault still fails on this code.",
}
REASON_TEXT: Final = {
    "not_started": "A command could not be started, or exited 126 or 127. Does its program need --toolchain?",
    "signal": "A command was ended by a signal.",
    "timeout": "A command ran out of time.",
    "output_limit": "A command wrote without end, and was stopped.",
    "control_failed": "The control fails on the original, so it cannot vouch for the repair.",
    "no_repair": "The finding proposes no repair.",
    "no_command": "There is no frozen command, no reproducer, and no test of the project's own.",
    "setup_failed": "The setup fails before any repair, so the commands could not run.",
    "not_collected": "The command failed before it ran any test, or skipped them all, so it says nothing of the code.",
    "no_report": "A command left no JUnit XML report that can be read, so no test is known to have run.",
    "flaky": "The same command on the same files ended in two ways.",
    "test_missing": "A test that demonstrated the fault is gone or skipped, or may be.",
    "reads_source": "The reproducer reads the source as text, so its result may not come from running it.",
    "changes_code": "The reproducer changes the code under test.",
    "new_name": "The reproducer needs something that only the repair adds, so the original fails it whatever it does.",
    "early_exit": "The changed code ends the process early, so what follows in the test never runs.",
    "edits_test": "The changed code passes by editing, skipping, deleting or disarming a test.",
    "quote_unused": "The quoted code plays no part: it never runs, or the difference comes from an edit elsewhere.",
}
SUITE_TEXT: Final = {
    "passed": "The project's own tests pass as they did before the repair.",
    "partial": "Some of the project's own tests already fail or do not run. The repair breaks none of the rest.",
    "broken": "The repair breaks the project's own tests.",
    "not_found": "The project's own tests were not run: none were found.",
    "cannot_run": "The project's own tests were not run with the repair: they fail in the sandbox without it.",
    "not_run": "The project's own tests were not run with the repair.",
}
PROBE_TEXT: Final = {
    "contradicted": "The probe of the condition that the finding is filed under does not find it in the cited file.",
    "possibly_known": "The finding is filed as new, but the probe of a known condition finds it in the cited file.",
}
GAP_TEXT: Final = {
    "classification": "That the finding is rightly classified. Neither a probe nor a passing trial settles that.",
    "consequence": "That the finding matters as the agent says, or that the command tests what it describes.",
    "repair_works": "That the repair works.",
    "repair_complete": "That the repair is right beyond the commands that ran. Code can be written to please a test.",
    "control": "That the repair keeps what worked before: no control passed with and without it.",
    "sabotage_noticed": "That the repair does more than remove the quoted bytes: garbage in their place passes too.",
    "test_untouched": "That the code was mended and not a test: a test file, or one that a command names, changed.",
    "frozen_command": "That the command is impartial: it was chosen after the finding was known.",
    "probe_answered": "What a probe would say: one ended with neither 0 nor 10.",
    "isolation": "That the commands were kept from the network and from one another.",
    "execution": "That the commands ended as recorded. That is the operator's word until `verify --replay` agrees.",
    "no_unrecorded_runs": "That no other trial was made outside this ledger.",
    "independent_time": "When this happened. The times are the signer's own.",
    "tests_ran": "That any test ran: only an exit status was seen, and a repair that exits early gives that too.",
    "control_ran": "That the control ran any test: it wrote no report.",
    "report_honest": "That the report is honest. The code on trial runs with the tests, and can forge it.",
    "expectation": "That the project intends what the test asks for. An invented requirement passes a trial too.",
    "fix_complete": "That the fault is gone beyond what this command tests.",
}


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def clip(text: str, limit: int) -> str:
    """Shorten for a list, where the whole is one step away."""
    return text if len(text) <= limit else f"{text[: limit - 3]}..."


def some(names: Sequence[str], most: int = 5) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(clip(name, 200) for name in names[:most]) + more


def file_and_line(path: str, line: int | None) -> str:
    return f"{path}:{line}" if line else path


def abridged(text: str, limit: int = 8000) -> str:
    """Shorten what nobody would read to its end, and say so."""
    return text if len(text) <= limit else f"{text[:limit]} [{count(len(text) - limit, 'more character')} not shown]"


def short(run: str) -> str:
    """Return the random part of a run's id, which is enough to name it."""
    return run[16:]


def program(command: Sequence[str]) -> str:
    """Name the command that played an agent."""
    return clip(shlex.join(command), 60) if command else "the operator's own script"


def spell(keys: Iterable[tuple[str, str | None]], texts: Mapping[str, str] = GAPS) -> list[Gap]:
    return [Gap(code=code, text=texts[code], finding=finding) for code, finding in keys]


def install(extra: str) -> str:
    """Say how to get an extra. By name, pip would look in a registry, where the name may be a stranger's."""
    return f"run `pip install '.[{extra}]'` in evidence-ledger's source folder"


def caveat(plan: AgentPlan) -> str | None:
    """Return a warning for views. No verdict depends on it."""
    return _CAVEATS.get((plan.decoder, plan.kind))


EVIDENCE_TEXT: Final = {
    "upheld": "A review that counts upholds it.",
    "withstood": "A trial reproduced it, and a challenger found all of its parts to hold.",
    "reproduced": "Its test fails on the code as it is, and passes with the repair.",
    "claimed": "It passed the structural rules, and no trial shows it.",
    "disputed": "A challenge, a probe or a review speaks against it.",
}
SUPPORT_TEXT: Final = {
    "supports": "It passes on the frozen code, and fails once the quoted code is destroyed.",
    "fails": "It fails on the frozen code, so it supports nothing.",
    "blind": "It passes even with the quoted code destroyed, so it supports nothing.",
    "reads_source": "It reads the source as text, so it supports nothing.",
    "changes_code": "It changes the source, so it supports nothing.",
    "inconclusive": "It neither passed nor failed, so it supports nothing.",
    "not_run": "It was not run, so it supports nothing.",
}
_WHOSE: Final = {
    "project": "the project's",
    "operator": "the operator's",
    "agent": "the finder's",
    "challenger": "a challenger's",
}


def grounds(found: "Weighed") -> list[str]:
    """Say in a few phrases what a claim's evidence rests on, and what that leaves out."""
    said = []
    if tried := found.trial:
        report = tried.report
        if report.result != "demonstrated":
            codes = f"trial: {report.result}" + (f" ({report.reason})" if report.reason else "")
            said.append(codes.replace("_", " "))
        else:
            said.append(f"by {_WHOSE[tried.author]} own test")
            unguarded = report.suite != "passed" and all(
                it.command in ("reproducer", "probe", "suite") for it in report.steps
            )
            partial = "some of the project's tests already fail or do not run"
            said += [partial if report.suite == "partial" else "the project's tests were not run"] * unguarded
            said += [f"the repair changes a test, in {some(report.test_edits, 2)}"] * bool(report.test_edits)
            said += ["no sandbox was used"] * (report.isolation.sandbox == "none")
            said += ["an older trial, without today's checks"] * (not TRIALS[tried.plan.rules].examines)
    if results := Counter(it.report.result if it.report else "without a result that counts" for it in found.challenges):
        tally = ", ".join(f"{number} {word}" for word, number in results.items())
        same = any(it.report and it.report.same_model for it in found.challenges)
        said.append(f"{count(results.total(), 'challenge')}: {tally}{', by the same model' * same}")
    return said + ["no challenger saw its newest trial"] * found.unseen
