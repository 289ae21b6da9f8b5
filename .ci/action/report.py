"""Say what came of the job: in its log, its summary and a comment. Anybody else's text stands in a code span."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from comment import keep_up_to_date
from job import GATED, Job, Stop, annotate, main, output

from ledger.render.exports.escape import span
from ledger.wording import count, file_and_line

# A comment may have 65,536 characters. A summary may have 1 MiB, of which the Markdown export takes up to 1,000,000.
_BYTES = 40_000
_CASES = 50


def report(job: Job) -> int:
    scan, shown = job.kept("scan") or {}, bool(job.plan and job.plan.shown)
    steps = job.input("scanned"), job.input("published"), job.input("uploaded")
    passed = steps in (("success", "success", "success"), ("success", "success", "skipped"))
    stops = job.kept("stops") or []
    try:
        if job.event_name == "pull_request" and job.switch("comment") and job.may_show and not job.fork:
            text = _text(job, scan, stops, passed=passed, shown=shown)
            keep_up_to_date(job.input("token"), job.event["pull_request"], job.input("name"), text)
    except Stop as error:
        annotate("warning" if job.outsider else "error", str(error))
        passed, stops = passed and job.outsider, [*stops, str(error)]
    text = _text(job, scan, stops, passed=passed, shown=shown)
    print(text)
    if shown and (export := job.work / "cases.markdown").exists():
        text += f"\n---\n\n{export.read_text('utf-8')}"
    Path(os.environ["GITHUB_STEP_SUMMARY"]).write_text(text, "utf-8")
    output("result", "passed" if passed else "failed")
    return int(not passed)


def _text(job: Job, scan: dict[str, Any], stops: list[str], *, passed: bool, shown: bool) -> str:
    if job.event_name in GATED or scan.get("fail_on"):
        verdict = "the gate is passed" if passed else "the gate is not passed"
    else:
        verdict = "the scan succeeded, and there is no gate" if passed else "the job did not succeed"
    commit = job.event["pull_request"]["head"]["sha"] if job.event_name == "pull_request" else os.environ["GITHUB_SHA"]
    run = "{GITHUB_SERVER_URL}/{GITHUB_REPOSITORY}/actions/runs/{GITHUB_RUN_ID}".format_map(os.environ)
    head = [
        f"### evidence-ledger ({span(job.input('name'), 80)}): {verdict}",
        f"This is about commit `{commit[:12]}`. See [the job]({run}).",
        *(span(it, 500) for it in stops),
        *_notes(job, scan, shown=shown),
    ]
    text = "\n\n".join(head) + "\n"
    for line in _cases(scan, recorded=bool(job.plan and job.plan.recorded)) if shown and scan.get("prior") else ():
        if len(f"{text}{line}".encode()) > _BYTES:
            return f"{text}\nThe rest is left out, for lack of room.\n"
        text += f"{line}\n"
    return text


def _notes(job: Job, scan: dict[str, Any], *, shown: bool) -> Iterator[str]:
    """Unless findings are `shown`, a failure gives only its code: its message may quote the agent."""
    if not scan:
        yield "The scan did not run to its end."
    elif scan["status"] == 4:
        yield f"The gate fails on {count(len(scan['failing']), 'case')}." if shown else "A case trips the gate."
    elif scan["status"]:
        outcome = f", and its run ended `{scan['outcome']}`" if scan.get("outcome") else ""
        yield f"`ledger scan` exited {scan['status']}{outcome}. There may be cases that it did not report."
    elif not scan.get("prior"):
        yield "Nothing was scanned: the change touches no text of the corpus."
    if failure := scan.get("error") or (scan.get("receipt") or {}).get("failure"):
        yield f"Failure {span(failure['code'])}" + (f": {span(failure['message'])}" if shown else ".")
    if scan.get("verification") not in (None, "verified"):
        codes = ", ".join(map(span, sorted({it["code"] for it in scan["problems"]})[:10]))
        yield f"The ledger's verification is `{scan['verification']}`: {codes}."
    if files := scan.get("unexamined"):
        named = f": {', '.join(span(it, 100) for it in files[:10])}" * shown
        yield f"{count(len(files), 'file')} went unexamined{named}."
    if parts := scan.get("parts"):
        yield "Parts: {done} of {planned} done, {failed} failed, {left} left.".format_map(parts)
    if job.input("uploaded") == "failure":
        yield "The upload to code scanning failed."
    if job.plan and not shown:
        yield (
            "This repository is not known to be private, so no finding was published or shown. "
            "Run the same scan in a clone to see any, or set `publish-in-public: true`."
        )
    elif job.plan and not job.plan.recorded:
        yield (
            "A fork or Dependabot gets no secrets, so this run was not recorded. To triage a case, or to use an agent "
            "that needs a secret, read the commits and push them to a branch of your own."
        )


def _cases(scan: dict[str, Any], *, recorded: bool) -> Iterator[str]:
    kinds = ("new", "open", "dismissed", "fixed", "gone")
    tally = ", ".join(f"{len(scan[it]):,} {'still open' if it == 'open' else it}" for it in kinds)
    yield f"\nCases: {tally}. A case that is only `claimed` may be false.\n"
    rows, failing = {it["id"]: it for it in scan["cases"]}, set(scan["failing"])
    ids = list(dict.fromkeys([*scan["failing"], *scan["new"]]))
    for case in (rows[id] for id in ids[:_CASES]):
        place = file_and_line(case["repository_path"] or case["path"] or "the project", case["line"])
        severity = case["severity"] and span(case["severity"], 20)
        facts = [case["status"], case["evidence"], severity, "**trips the gate**" * (case["id"] in failing)]
        claim = span(case["condition"] or case["rule"] or "", 200)
        yield f"- `{case['id']}` {claim} at {span(place, 200)}: {', '.join(filter(None, facts))}"
    if len(ids) > _CASES:
        yield f"- And {count(len(ids) - _CASES, 'more case')}."
    if failing and recorded:
        yield (
            "\nPush a fix, which clears a scanner's case. For a model's, or a false one, run `git fetch` in a clone, "
            "then `ledger triage CASE --as fixed` or `--as dismissed --because TEXT`, and `ledger publish origin`. "
            "Then run the job again."
        )


if __name__ == "__main__":
    main(report)
