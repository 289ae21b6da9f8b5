import shlex
import shutil
import subprocess
from itertools import count

import pytest

from tests.action.hub import NUMBER, READ_ONLY, REPOSITORY, Hub
from tests.action.runner import Job
from tests.project import answer


class Site:
    """A maintainer's clone, `repo`, and the repository on GitHub's stand-in, set up as the guide says."""

    def __init__(self, repo, hub, key):
        self.repo, self.hub, self.remote, self.key, self.private = repo, hub, hub.remote, key, True
        self._numbers = count()

    def commit(self, branch, files, start=None):
        self.repo.git("checkout", "-q", *(["-B", branch, start] if start else [branch]))
        for name, text in files.items():
            self.repo.write(name, text)
        self.repo.git("add", "-f", *files)
        self.repo.git("commit", "-qm", f"Change {branch}")
        self.repo.git("push", "-qf", "origin", branch)
        commit = self.repo.git("rev-parse", "HEAD")
        self.repo.git("checkout", "-q", "main")
        return commit

    def job(self, name="push", ref="refs/heads/main", event=None, **options):
        event = {"repository": {"private": self.private, "default_branch": "main"}} | (event or {})
        return Job(self.hub, self.repo.path.parent / f"job-{next(self._numbers)}", name, event, ref, **options)

    def pull_request(self, branch="change", *, fork=False, name="pull_request", ref=None, **options):
        """The event names the branch's fork point as its base, as GitHub's does after main has moved."""
        git = self.remote.git
        merge = git(
            "commit-tree", "-p", "main", "-p", branch, "-m", "Merge", git("merge-tree", "--write-tree", "main", branch)
        )
        git("update-ref", f"refs/pull/{NUMBER}/merge", merge)
        self.hub.head = git("rev-parse", branch)
        head = {"sha": self.hub.head, "ref": branch, "repo": {"full_name": "mallory/till" if fork else REPOSITORY}}
        request = {"number": NUMBER, "head": head, "base": {"sha": git("merge-base", "main", branch), "ref": "main"}}
        options |= {"token": READ_ONLY} if fork else {}
        return self.job(name, ref or f"refs/pull/{NUMBER}/merge", {"pull_request": request}, **options)

    def agent(self, *findings):
        """The inputs for a scripted agent that reports these."""
        return {"key": self.key, "args": shlex.join(["--", *self.repo.says(answer(*findings))])}

    def ledger(self, *words):
        self.repo.git("fetch", "-q", "origin")
        return self.repo.ok(*words)

    def references(self):
        return self.remote.git("for-each-ref", "refs/heads")


@pytest.fixture
def site(repo, tmp_path):
    if (
        not shutil.which("bwrap")
        or subprocess.run(["bwrap", "--unshare-all", "--ro-bind", "/", "/", "true"]).returncode
    ):
        pytest.skip("needs bubblewrap")
    remote, key = repo.clone("remote.git", "--bare"), tmp_path / "ci-key"
    repo.git("remote", "add", "origin", remote.path)
    repo.ok("init")
    repo.ok("key", "show", "--create", "--key", key)
    repo.ok("key", "add", f"{key}.pub")
    repo.ok("publish", "origin")
    text = key.read_text()
    key.unlink()
    with Hub(remote) as hub:
        yield Site(repo, hub, text)
