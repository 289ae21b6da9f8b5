"""Push whatever is left, also after a failure, write the exports, and remove the secrets."""

import json
import shutil
from pathlib import Path
from typing import Any

from job import GATED, Job, Plan, Stop, git, main, output


def publish(job: Job) -> int:
    try:
        if job.plan and job.plan.shown:
            _publish(job, job.plan)
    finally:
        shutil.rmtree(job.private, ignore_errors=True)
        git("config", "--local", "--fixed-value", "--unset-all", "include.path", str(job.git_config), check=False)
    return 0


def _publish(job: Job, plan: Plan) -> None:
    scan = job.kept("scan") or {}
    if plan.recorded:
        recovered = job.ledger("recover")
        commit = _succeeded("publish", *job.ledger("publish", "origin"))["commit"]
        _succeeded("recover", *recovered)
        # Only its own pull request could restore what a gated job saves.
        output("cache", "" if job.event_name in GATED else commit)
    if scan.get("prior"):
        _export(job, scan, "markdown")
        # An upload closes every alert that it leaves out, so it needs a scan that went through.
        if plan.sarif and scan["status"] in (0, 4):
            _drop_settled(path := _export(job, scan, "sarif"))
            output("checkout", Path.cwd())
            output("sarif", path)


def _export(job: Job, scan: dict[str, Any], format: str) -> Path:
    path = job.work / f"cases.{format}"
    _succeeded("export", *job.ledger("export", "--prior", scan["prior"]["sha256"], "--format", format, f"--out={path}"))
    return path


def _drop_settled(path: Path) -> None:
    """Code scanning does not read suppressions, and would keep a dismissed case's alert open."""
    log = json.loads(path.read_bytes())
    for run in log["runs"]:
        run["results"] = [it for it in run["results"] if not it["suppressions"]]
    path.write_text(json.dumps(log, separators=(",", ":")))


def _succeeded(command: str, status: int, document: dict[str, Any]) -> dict[str, Any]:
    if status:
        why = f": {document['error']['message']}" if "error" in document else "."
        raise Stop(f"ledger {command} exited {status}{why}")
    return document


if __name__ == "__main__":
    main(publish)
