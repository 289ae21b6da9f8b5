"""Release 1 itself, installed from this repository's history, writes a ledger that this release goes on with."""

import json
import os
import subprocess
import sys

import pytest

from tests.project import DRAFT, QUOTE, ROOT, Project, answer, finding

COMMIT = "4277dc5"
REPAIRED = answer(finding(repair={"before_exact": QUOTE, "after_exact": QUOTE.replace("pass", "raise")}))
PLAN = """\
prior = "review"
attempts = 1
[[arms]]
name = "only"
[success]
site = { path = "till.py", exact_bytes = "pass" }
"""

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """Its libraries are those of this release. Only its own code is put in front."""
    folder = tmp_path_factory.mktemp("release-1")
    archive = subprocess.run(["git", "archive", "-o", folder / "source.tar", "--prefix=source/", COMMIT], cwd=ROOT)
    if archive.returncode:
        pytest.skip("needs a clone with its whole history")
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", folder / "site"]
    subprocess.run([*pip, folder / "source.tar"], check=True)
    return folder / "site"


def test_its_ledger_goes_on(repo, installed):
    def old(*args):
        env = os.environ | {"PYTHONPATH": str(installed)}
        command = [sys.executable, "-m", "ledger", "--json", *map(str, args)]
        return json.loads(subprocess.run(command, cwd=repo.path, env=env, capture_output=True).stdout)

    repo.write("review.toml", DRAFT + '[verification]\nargv = ["grep", "-q", "raise", "till.py"]\n')
    assert old("scan")["error"]["code"] == "usage"  # so this is release 1
    old("init")
    frozen = old("freeze", "review.toml")
    first = old("run", "review", "--", *repo.says(REPAIRED))
    begun = old("begin", "review")
    assert first["receipt"]["format"] == 1

    assert repo.ok("freeze", "review.toml")["sha256"] == frozen["sha256"]
    repo.ok("finish", begun["run"], "--failed", "no quota")
    assert repo.verify()["result"] == "verified"
    repo.ok("trial", first["run"], "F1", "--sandbox", "none")
    repo.ok("approve", first["run"])
    (case,) = repo.ok("findings")["cases"]
    repo.ok("triage", case["id"], "--as", "accepted", "--because", "It loses money.")
    repo.write("src/rates.py", "VAT = 0.2\n")
    repo.commit()
    assert repo.ok("scan", "review.toml", "--", *repo.says(REPAIRED))["new"] == []
    repo.ok("review", "latest", "F1", "--verdict", "refuted", "--because", "Callers check.")
    token = "Zq7" + os.urandom(12).hex() + "Xw"
    repo.ok("run", "review", "--", *repo.says(answer(finding(condition=token))), env={"SOME_TOKEN": token})
    repo.ok("disclose", "latest")
    repo.ok("study", "register", repo.write("../once.toml", PLAN))
    repo.ok("study", "run", "once", "--arm", "only", "--", *repo.says())
    repo.ok("study", "close", "once")
    repo.ok("freeze", "review.toml", "--sealed")
    repo.ok("run", "review", "--", *repo.says())
    repo.ok("reveal", "review")

    assert Project(repo.path).clone().verify("--pin", first["sha256"])["result"] == "verified"
