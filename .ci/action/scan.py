"""Run `ledger scan`, in an environment that gives the agent no way to speak for the job."""

import os

from job import Job, main

_WITHHELD = (
    *("GITHUB_TOKEN", "GH_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"),
    *("GITHUB_ENV", "GITHUB_OUTPUT", "GITHUB_PATH", "GITHUB_STATE", "GITHUB_STEP_SUMMARY"),
)


def scan(job: Job) -> int:
    assert job.plan
    withheld = {*_WITHHELD, *job.kept("secret-variables")}
    env = {name: it for name, it in os.environ.items() if name not in withheld and not name.startswith("ACTIONS_")}
    if job.fork:  # its branch may well be named main, and is not ours
        env["GITHUB_HEAD_REF"] = f"pull/{job.event['pull_request']['number']}"
    status, document = job.ledger("scan", *job.plan.words, env=env)
    job.keep("scan", document | {"status": status})
    return status


if __name__ == "__main__":
    main(scan)
