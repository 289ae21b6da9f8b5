"""Fetch the history and the ledger, find the base, and settle what may be signed, pushed and shown."""

import base64
import logging
import os
import shlex
import shutil
from itertools import pairwise
from pathlib import Path

from job import GATED, Job, Plan, Stop, git, main

import ledger
from ledger.core.format import layout
from ledger.drafts.draft import read_draft
from ledger.scan.workflow import find_draft
from ledger.store import branch
from ledger.store.keys import signing_key
from ledger.store.repository import Home, Repository, holds_ledger

# Any other event could put a passed check on a pull request whose change was never scanned.
_EVENTS = (*GATED, "push", "schedule", "workflow_dispatch")
_OWN = ("--base", "--key", "--publish", "--publish-branch", "--publish-all", "--sealed", "--dry-run", "--isolate")
_SERVERS = ("openai", "trueforge")
# In the ledger's private folder. It names a branch whose records must never be pushed.
_THROWN_AWAY = "throw-away"


def prepare(job: Job) -> int:
    if job.event_name not in _EVENTS:
        raise Stop(f"The action does not run on {job.event_name}. It takes {', '.join(_EVENTS)}.")
    options, command = _words(job)
    shown, key = job.may_show, job.input("key")
    if shown and not key and not job.outsider:
        raise Stop("The input key is empty. Give it the secret that holds a run key.")
    recorded = shown and bool(key) and not job.fork
    if not shown and job.event_name not in GATED and not any(word.startswith("--fail-on") for word in options):
        raise Stop(
            "In a public repository this scan would keep nothing and show nothing. "
            "Add `--fail-on open` to args, set `publish-in-public: true`, or drop this trigger."
        )
    options += ["--publish", "origin"] * recorded
    sarif = job.switch("sarif") and recorded and job.event_name != "merge_group"  # a queue's branch is soon deleted

    code = Repository.of(Path.cwd(), fetching=True)
    if code.prefix:
        raise Stop("The input path must name the top of the checkout.")
    job.private.mkdir(mode=0o700)
    _sign_in(job)
    _fetch(job, code)
    if job.event_name in GATED:
        options += ["--base", _base(job), "--fail-on", job.input("fail-on")]
    home = _attach(job, code)
    draft = _draft(job.input("draft"), home)
    if job.switch("isolate") and _launches_a_program(options, draft):
        options.append("--isolate")
    if recorded:
        job.key.touch(0o600)
        job.key.write_text(f"{key}\n")
    else:
        _succeed(job, code)
    job.keep("secret-variables", _holding(job.input("token"), key))
    job.keep("plan", Plan([str(draft), *options, *command], shown, recorded, sarif))
    return 0


def _words(job: Job) -> tuple[list[str], list[str]]:
    try:
        words = shlex.split(job.input("args"))
    except ValueError as error:
        raise Stop(f"The input args cannot be read: {error}.") from None
    at = words.index("--") if "--" in words else len(words)
    for word in words[:at]:
        name = word.partition("=")[0]
        if name in _OWN or word.startswith("-C") or (name == "--fail-on" and job.event_name in GATED):
            raise Stop(f"Leave {name} out of the input args. The action decides that itself.")
    options = words[:at]
    if job.event_name not in GATED and not any(word.startswith("--fail-on") for word in options):
        # One workflow serves all events, and without a gate there is no use for its threshold.
        pairs = pairwise(["", *options])
        options = [word for last, word in pairs if "--min-severity" not in (last, word.partition("=")[0])]
    return options, words[at:]


def _holding(*secrets: str) -> list[str]:
    """Name the variables in which the workflow itself has put one of these."""
    return [name for name, value in os.environ.items() if any(it and it in value for it in secrets)]


def _sign_in(job: Job) -> None:
    """Give git the token in a file that the agent cannot see. It would inherit a variable."""
    if "authorization:" in git("config", "--get-regexp", r"^http\..*extraheader$", check=False).lower():
        raise Stop("The checkout keeps a token where the agent could read it. Give it `persist-credentials: false`.")
    login = base64.b64encode(f"x-access-token:{job.input('token')}".encode()).decode()
    print(f"::add-mask::{login}", flush=True)
    job.git_config.touch(0o600)
    job.git_config.write_text(
        f'[http "{os.environ["GITHUB_SERVER_URL"]}/"]\nextraheader = Authorization: Basic {login}\n'
    )
    git("config", "--local", "--add", "include.path", str(job.git_config))


def _fetch(job: Job, code: Repository) -> None:
    """The gate needs all history, to tell which scans came before this code and to verify the ledger."""
    options = ["--quiet", "--no-tags", "--no-recurse-submodules", *["--unshallow"] * code.shallow]
    git("fetch", *options, "origin", "+refs/heads/*:refs/remotes/origin/*")
    if git("rev-parse", "--is-shallow-repository") != "false":
        raise Stop("The checkout's history could not be completed. Give it `fetch-depth: 0`.")
    # By this the ledger knows the main line, and actions/checkout does not set it.
    if default := (job.event.get("repository") or {}).get("default_branch"):
        git("symbolic-ref", "refs/remotes/origin/HEAD", f"refs/remotes/origin/{default}")


def _base(job: Job) -> str:
    """Return a reference to the commit that the change was merged into, under the name of its branch."""
    head, *parents = git("rev-list", "--parents", "-1", "HEAD").split()
    if job.event_name == "pull_request":
        # The event's own base.sha may be older, and then others' commits would count as this change.
        request = job.event["pull_request"]
        right, name = parents[1:] == [request["head"]["sha"]], request["base"]["ref"]
        base = parents[0] if right else ""
    else:
        # A queue that rebases puts several commits on its base.
        group = job.event["merge_group"]
        base, name = group["base_sha"], group["base_ref"].removeprefix("refs/heads/")
        right = base != head and git("merge-base", base, head, check=False) == base
    if not right or head != os.environ["GITHUB_SHA"]:
        raise Stop("The checkout is not GitHub's merge of this change. Give actions/checkout no `ref`.")
    git("update-ref", reference := f"refs/remotes/ledger-base/{name}", base)
    return reference


def _attach(job: Job, code: Repository) -> Home:
    name, state = job.input("branch"), branch.folder(code).parent
    if holds_ledger(code.top):
        raise Stop(
            "There is a ledger among the code, where a pull request could edit its draft and its decisions. "
            "The action uses only a ledger on a branch of its own."
        )
    if (note := state / _THROWN_AWAY).exists():  # the checkout has served an earlier job
        git("update-ref", "-d", f"refs/heads/{note.read_text()}")
        shutil.rmtree(state)
    if name not in branch.branches(code.git):
        raise Stop(f"The branch {name} holds no ledger. Run `ledger init` and `ledger publish origin` in a clone.")
    ledger.Ledger.init(branch=name)
    return Home(branch.folder(code), code.top)


def _draft(name: str, home: Home) -> Path:
    """Name it by its place on the ledger's branch, so that no file of the change can stand in for it."""
    if not name:
        return find_draft(home, None).resolve()
    for path in (home.root / layout.PRIORS).iterdir():
        if name in (path.stem, path.name) and path.suffix in (".toml", ".json") and path.is_file():
            return path
    raise Stop(f"The ledger's priors/ has no draft named {name}.")


def _launches_a_program(options: list[str], draft: Path) -> bool:
    """The ledger refuses --isolate for a server, which runs nothing here."""
    settings = read_draft(draft.read_bytes(), str(draft)).settings
    given = [value for name, value in pairwise(options) if name == "--agent"]
    given += [it.removeprefix("--agent=") for it in options if it.startswith("--agent=")]
    kinds = given or [(settings.agent.kind if settings.agent else None) or "command"]
    if "--challenge" in options and settings.challenger and settings.challenger.kind:
        kinds.append(settings.challenger.kind)
    return any(kind not in _SERVERS for kind in kinds)


def _succeed(job: Job, code: Repository) -> None:
    """A successor under a new key has the ledger's draft, cases and decisions, so it gates as the ledger would."""
    # It has none of the ledger's history, so that is checked first.
    _, found = job.ledger("findings")
    if found.get("result") in (None, "failed") or any(it["code"].startswith("history.") for it in found["problems"]):
        raise Stop("The ledger does not verify. Run `ledger verify` in a clone.")
    signing_key.generate(job.key)
    name = f"ledger-throw-away-{job.work.suffix[1:]}"
    (branch.folder(code).parent / _THROWN_AWAY).write_text(name)
    logging.getLogger("ledger").setLevel(logging.ERROR)  # its advice is for a successor that lasts
    ledger.Ledger.init(key=job.key, branch=name, successor=True)


if __name__ == "__main__":
    main(prepare)
