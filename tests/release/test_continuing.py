"""Each earlier release, installed from this repository's history, writes a ledger that this release goes on with."""

import json
import os
import subprocess
import sys
from functools import partial

import pytest

from tests.challenges.answers import NO_SANDBOX, RAISES, REPAIR, challenge, response
from tests.project import DRAFT, QUOTE, ROOT, SOURCE, Project, answer, finding

COMMITS = {1: "4277dc5", 2: "eb4b360"}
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
def release_2(tmp_path_factory):
    return install(2, tmp_path_factory.mktemp("release"))


def install(release, folder):
    """Its libraries are those of this release. Only its own code is put in front."""
    folder.mkdir(exist_ok=True)
    archive = subprocess.run(
        ["git", "archive", "-o", folder / "source.tar", "--prefix=source/", COMMITS[release]], cwd=ROOT
    )
    if archive.returncode:
        pytest.skip("needs a clone with its whole history")
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", folder / "site"]
    subprocess.run([*pip, folder / "source.tar"], check=True)

    def run(repo, *args):
        env = os.environ | {"PYTHONPATH": str(folder / "site")}
        command = [sys.executable, "-m", "ledger", "--json", *map(str, args)]
        return json.loads(subprocess.run(command, cwd=repo.path, env=env, capture_output=True).stdout)

    return run


@pytest.mark.parametrize("layout", [(), ("--branch", "ledger")], ids=["here", "branch"])
def test_a_ledger_of_release_2_goes_on(repo, release_2, layout):
    old = partial(release_2, repo)
    other = finding(
        condition="floats for money", exact_bytes="amount += float(text)", novelty="NEW", known_condition_id=None
    )
    both = answer(finding(repair=REPAIR, reproducer=RAISES), other)
    assert old("coverage")["error"]["code"] == "usage"  # so this is release 2
    old("init", *layout)
    first = old("scan", "review.toml", "--", *repo.says(both))
    ids = {case["condition"]: case["id"] for case in old("findings")["cases"]}
    kept, dismissed = ids["swallowed error"], ids["floats for money"]
    old("triage", dismissed, "--as", "dismissed", "--because", "The sums are small.")
    old("bundle", kept, "--out", "../old.zip")
    repo.write("../private/till.py", SOURCE.replace("total", "secret_total"))
    old("freeze", repo.write("../quiet.toml", DRAFT), "--corpus", "../private", "--sealed")
    sealed = old("run", "quiet", "--", *repo.says())
    assert (sealed["outcome"], sealed["receipt"]["format"]) == ("admitted", 2)

    assert repo.ok("trial", first["run"], "F1", *NO_SANDBOX)["receipt"]["trial"]["result"] == "demonstrated"
    assert challenge(repo, kept, response())[0] == 0
    repo.write("src/till.py", f"# Sums.\n{SOURCE}")
    repo.git("commit", "-qm", "Say what it does", "src")
    scanned = repo.ok("scan", "review.toml", "--fail-on", "new", "--", *repo.says(both))
    assert (scanned["new"], scanned["open"], scanned["dismissed"]) == ([], [kept], [dismissed])
    assert repo.ok("show", kept)["case"]["evidence"] == "withstood"
    assert (repo.codes("../old.zip"), repo.ok("bundle", kept, "--out", "../new.zip")["result"]) == (set(), "verified")
    assert b"secret_total" not in repo.git_objects()
    repo.ok("reveal", "quiet")
    assert repo.clone().verify("--schemas", "--pin", sealed["sha256"])["result"] == "verified"


def test_a_ledger_of_release_1_goes_on(repo, tmp_path):
    old = partial(install(1, tmp_path / "release"), repo)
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
