"""Sealed priors through the real commands: nothing shows before the reveal, and everything verifies after it."""

import hashlib
import json
import shutil
from pathlib import Path

import pytest

from ledger.core.format import layout
from ledger.core.verify.tree import blob_id
from tests.project import answer, finding

# Every private text holds this word, so one search finds any of them.
WORD = "quokka"
NAME, QUOTE = f"{WORD}_pen.py", f"feed({WORD})"
CODE = f"def tend():\n    {QUOTE}\n"
DRAFT = f"""\
corpus = "../{WORD}_corpus"
instructions = "Mind the {WORD}."
presentation = "%s"

[verification]
argv = ["grep", "-q", "water({WORD})", "{NAME}"]

[[known_conditions]]
id = "K1"
name = "hungry {WORD}"
description = "The {WORD} is fed twice."
sites = [{{ path = "{NAME}", exact_bytes = "{QUOTE}" }}]
"""
REPAIR = {"before_exact": QUOTE, "after_exact": f"water({WORD})"}
GOOD = answer(finding(path=NAME, exact_bytes=QUOTE, repair=REPAIR))
BAD = answer(finding(path=NAME, exact_bytes=f"no {WORD}", **{WORD: 1}), finding(path=f"{WORD}.txt"))


@pytest.fixture
def vault(tmp_path, monkeypatch):
    monkeypatch.setenv("LEDGER_SEALED_DIR", str(tmp_path / "vault"))
    return tmp_path / "vault"


def seal(repo, presentation="inline", code=CODE):
    repo.write(f"../{WORD}_corpus/{NAME}", code)
    repo.write(f"../{WORD}_corpus/{WORD}.bin", b"\0" + WORD.encode())
    return repo.ok("freeze", repo.write("../embargo.toml", DRAFT % presentation), "--sealed")


@pytest.mark.parametrize("presentation", ["inline", "workspace"])
def test_nothing_is_in_git_before_the_reveal_and_all_verifies_after(repo, vault, presentation):
    repo.ok("init", "--here")
    seal(repo, presentation)
    good = repo.run(GOOD, prior="embargo")
    repo.run(BAD, prior="embargo")
    chatter = f'echo {WORD} >"$LEDGER_SESSION_FILE"; echo {WORD}; echo {WORD} >&2; exit 1'
    repo.ok("run", "embargo", "--", "sh", "-c", chatter)
    repo.ok("finish", repo.ok("begin", "embargo")["run"], "--failed", f"The {WORD} bit it.")
    repo.ok("trial", good["run"], "F1", "--sandbox", "none")
    seal(repo, presentation, CODE + f"# another {WORD}\n")
    repo.run(answer(), prior="embargo")

    private = [path.read_bytes() for path in vault.rglob("*") if path.is_file() and path.name != layout.OPENING]
    private += [text.encode() for text in (CODE, NAME, QUOTE, GOOD, BAD, DRAFT % presentation)]
    hashes = [id for data in private for id in (hashlib.sha256(data).hexdigest(), blob_id(data, "sha1"))]
    salts = [json.loads(path.read_bytes())["salt"] for path in vault.rglob(layout.OPENING)]
    assert len(set(salts)) == 14
    needles = [WORD.encode(), *(id.encode() for id in hashes + salts), *map(bytes.fromhex, hashes)]
    objects = repo.git_objects()
    assert [needle for needle in needles if needle in objects] == []
    assert not repo.git("status", "--porcelain", "--ignored")
    before = repo.clone("before").verify()
    assert {problem["code"] for problem in before["problems"]} == {"evidence.sealed"}
    assert [before["runs"][outcome] for outcome in ("admitted", "no_findings", "rejected", "failed")] == [1, 1, 1, 2]

    assert repo.ok("reveal", "embargo")["still_sealed"] == []
    assert CODE.encode() in repo.git_objects()  # so the search above could have found it
    shutil.rmtree(vault)
    after = repo.clone("after").verify("--schemas")
    assert (after["result"], after["runs"], after["trials"]) == ("verified", before["runs"], {"demonstrated": 1})


def test_a_later_run_is_sealed_again_and_a_reveal_is_not_repeated(project, vault):
    assert project.json("reveal", "review")["error"]["code"] == "prior.not_sealed"
    seal(project)
    first = project.ok(
        "run", "embargo", "--", "sh", "-c", f'echo s >"$LEDGER_SESSION_FILE"; {" ".join(project.says(GOOD))}'
    )
    project.ok("reveal", "embargo")
    assert project.json("reveal", "embargo")["error"]["code"] == "prior.not_sealed"
    project.ok("trial", first["run"], "F1", "--sandbox", "none")
    assert project.codes() == {"evidence.sealed"}
    assert len(project.ok("reveal", "embargo")["records"]) == 2
    assert not project.codes()


def test_material_that_is_lost_or_altered_stays_sealed(project, vault):
    seal(project)
    run = project.run(GOOD, prior="embargo")
    (response,) = vault.rglob(layout.RESPONSE)
    response.write_text(BAD)
    assert project.ok("reveal", "embargo")["still_sealed"] == [run["path"]]
    assert project.codes() == {"evidence.sealed"}
    assert project.json("reveal", "embargo")["error"]["code"] == "reveal.mismatch"
    response.write_text(GOOD)
    project.ok("reveal", "embargo")
    assert not project.codes()


def test_a_reveal_does_not_bring_back_a_withdrawn_file(project, vault):
    reply = project.cli("freeze", project.write("again.toml", 'corpus = "src"'), "--sealed")
    assert "already tracks" in reply.err
    (stored,) = project.path.glob(f"{layout.CORPUS}/*/*")
    project.ok("withdraw", stored, "--because", "It is private.")
    project.ok("reveal", "again")
    assert not stored.exists() and project.codes() == {"evidence.withdrawn", "ledger.no_runs"}


def test_the_vault_is_private_and_outside_the_repository(project, isolated):
    inside = project.json("freeze", "review.toml", "--sealed", env={"LEDGER_SEALED_DIR": "vault"})
    assert inside["error"]["code"] == "sealed.in_repository" and not project.git("status", "--porcelain")
    project.ok("freeze", "review.toml", "--sealed", env={"XDG_DATA_HOME": "relative"})
    (folder,) = Path(isolated, ".local/share/evidence-ledger/sealed").iterdir()
    assert folder.stat().st_mode & 0o077 == 0
