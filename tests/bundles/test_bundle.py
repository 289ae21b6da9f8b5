"""`bundle`, `verify BUNDLE`, `review BUNDLE` and `import`, with real git, keys, `unzip` and a shell."""

import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from unittest import mock

import pytest

import ledger
from ledger.core.verify.audit import Policy
from ledger.core.verify.bundles import archive, checks
from tests import vectors
from tests.project import BAD, DRAFT, GOOD, LEDGER, SOURCE, Project
from tests.vectors import archives, bases

SOUND = {it["name"]: it["zip"] for it in vectors.read_bundles() if it.get("base", "") is None}


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """A ledger with two runs, the second of them tried, and the project as it was before the ledger began."""
    top = tmp_path_factory.mktemp("bundle")
    sender = Project.create(top / "sender")
    sender.write("review.toml", 'presentation = "workspace"\n' + DRAFT)
    sender.write("src/private.py", "unrelated = 'kept back'\n")
    sender.commit()
    sender.clone("maintainer")
    sender.git("remote", "add", "origin", "https://example.invalid/shop/till.git")
    with mock.patch.dict(os.environ, LEDGER_KEY=str(bases.make_key(top / "operator"))):
        sender.ok("init", "--here")
        sender.ok("freeze", "review.toml")
        sender.run(BAD)
        run = sender.run(bases.TWO)["run"]
        bases._reproduce(sender, run)
    made = sender.ok("bundle", run, "F1", "--out", top / "finding.zip")
    bases.make_key(top / "theirs", "ecdsa")
    return top, made


@pytest.fixture
def sender(recorded, tmp_path):
    return Project(shutil.copytree(recorded[0] / "sender", tmp_path / "sender"))


@pytest.fixture
def maintainer(recorded, tmp_path):
    project = Project(shutil.copytree(recorded[0] / "maintainer", tmp_path / "maintainer"))
    shutil.copy(recorded[0] / "finding.zip", project.path)
    return project


def readme(path):
    return zipfile.ZipFile(path).read("README.md").decode()


def steps(project):
    """Follow the README, and return each line's exit status."""
    lines = re.search(r"```sh\n(.*?)\n```", readme(project.path / "finding.zip"), re.DOTALL)[1].split("\n")
    return [subprocess.run(line, shell=True, cwd=project.path, capture_output=True).returncode for line in lines]


def test_the_readme_reproduces_the_fault_in_a_checkout_that_never_had_the_ledger(maintainer):
    text = readme(maintainer.path / "finding.zip")
    for fact in ("https://example.invalid/shop/till.git", maintainer.git("rev-parse", "HEAD"), "src/till.py, line 6"):
        assert fact in text
    assert "Runs on this code and prompt: 2, of 2" in text
    assert text.split("==>")[0].count("\n") <= 45
    assert steps(maintainer) == [0, 0, 1, 0, 0]
    assert (maintainer.path / "src/till.py").read_text() == SOURCE.replace("pass", "raise")


def test_the_steps_work_with_a_reproducer_from_the_answer_and_related_edits(maintainer):
    maintainer.write("finding.zip", SOUND["tried"])
    assert steps(maintainer)[1:] == [0, 1, 0, 0]
    assert "amount = 0.0" in (maintainer.path / "src/till.py").read_text()


def test_it_says_what_else_it_discloses_and_holds_no_more(recorded):
    top, made = recorded
    assert (made["result"], made["trial"]) == ("verified", "demonstrated")
    discloses = made["discloses"]
    assert (discloses["other_findings"], discloses["files"], discloses["listed_files"]) == (["F2"], ["till.py"], 3)
    everything = b"".join(archive.read((top / "finding.zip").read_bytes()).values())
    assert b"kept back" not in everything
    assert b"not in the file" not in everything


def test_a_clone_with_no_key_writes_the_same_bytes_by_run_trial_or_case(recorded, sender):
    top, made = recorded
    clone, run = sender.clone(), made["run"]
    trial = json.loads(next(clone.path.glob("receipts/**/attached-1.txt")).with_name("start.json").read_text())["run"]
    case = next(it["id"] for it in clone.ok("findings")["cases"] if it["line"] == 6)
    for words in ([run, "1"], [trial], [case]):
        reply = clone.cli("bundle", *words, env={"LEDGER_KEY": "/nonexistent"})
        assert "1 other finding of the run: F2" in reply.out
        assert (clone.path / "finding.zip").read_bytes() == (top / "finding.zip").read_bytes()
    assert clone.git("status", "--porcelain") == "?? finding.zip"


def test_what_cannot_be_bundled_is_refused_and_nothing_is_written(recorded, sender):
    run = recorded[1]["run"]
    rejected = next(row["run"] for row in sender.ok("log")["runs"] if row["outcome"] == "rejected")
    assert sender.json("bundle", run)["error"]["code"] == "finding.unknown"
    assert sender.json("bundle", rejected, "F1")["error"]["code"] == "finding.not_admitted"
    assert sender.json("bundle", run, "F1", "--out", "receipts/a.zip")["error"]["code"] == "export.inside_ledger"
    next(sender.path.glob("receipts/**/proposal.patch")).write_text("other")
    reply = sender.cli("bundle", run, "F1")
    assert (reply.status, "bundle.unsound" in reply.err) == (1, True)
    assert not list(sender.path.rglob("*.zip"))


def test_the_result_covers_one_finding(maintainer):
    found = ledger.verify(maintainer.path / "finding.zip")
    assert (found.result, found.bundle.finding, found.bundle.path) == ("verified", "F1", "src/till.py")
    assert {"other_runs", "later_records", "execution"} <= {gap.code for gap in found.not_established}
    assert "It covers one finding" in maintainer.cli("verify", "finding.zip").out


def test_signers_and_pins_are_held_to(recorded, maintainer):
    top, _ = recorded
    assert maintainer.codes("finding.zip", "--signer", top / "operator.pub") == set()
    assert maintainer.codes("finding.zip", "--signer", top / "theirs.pub") == {"signer.untrusted"}
    assert maintainer.codes("finding.zip", "--pin", "0" * 64) == {"pin.missing"}


@pytest.mark.parametrize(
    ("text", "match", "line", "status"),
    [
        (SOURCE, "same_file", 6, 0),
        ("# new\n" + SOURCE, "quote_present", 7, 0),
        (SOURCE.replace("pass", "raise"), "repaired", None, 3),
        (SOURCE.replace("pass", "continue"), "quote_absent", None, 3),
        (None, "file_absent", None, 3),
    ],
)
def test_against_a_checkout(maintainer, text, match, line, status):
    maintainer.write("src/till.py", text) if text else (maintainer.path / "src/till.py").unlink()
    for folder in (".", "src"):
        reply = maintainer.cli("verify", "finding.zip", "--against", folder, "--json")
        assert (reply.status, reply.json["against"]) == (status, {"match": match, "path": "src/till.py", "line": line})


def test_against_names_other_line_ends_and_follows_no_link_out(maintainer, tmp_path):
    file = maintainer.write("src/till.py", SOURCE.replace("\n", "\r\n"))
    assert "line ends" in maintainer.cli("verify", "finding.zip", "--against", ".").out
    (tmp_path / "outside.py").write_text(SOURCE)
    file.unlink()
    file.symlink_to(tmp_path / "outside.py")
    assert maintainer.verify("finding.zip", "--against", ".")["against"]["match"] == "file_absent"


def test_replay_runs_on_the_checkout_as_it_is(maintainer):
    flags = ("finding.zip", "--replay", "--sandbox", "none")
    maintainer.write("src/till.py", "# moved on\n" + SOURCE)
    found = maintainer.verify(*flags)
    assert (found["result"], found["replay"]) == ("verified", "demonstrated")
    assert "execution" not in {gap["code"] for gap in found["not_established"]}
    maintainer.write("src/till.py", "# raise\n" + SOURCE)
    assert maintainer.codes(*flags) == {"replay.inconclusive"}
    maintainer.write("src/till.py", SOURCE.replace("pass", "raise"))
    assert maintainer.codes(*flags) == {"replay.unavailable"}
    maintainer.write("finding.zip", SOUND["plain"])
    assert maintainer.codes(*flags) == {"replay.unavailable"}


def test_a_replay_that_differs_on_the_same_code_fails(maintainer, tmp_path):
    tools = tmp_path / "tools"
    Project(tools).write("bin/grep", "#!/bin/sh\nexit 0\n").chmod(0o755)
    found = maintainer.verify("finding.zip", "--replay", "--sandbox", "none", "--toolchain", tools)
    assert (found["result"], [it["code"] for it in found["problems"]]) == ("failed", ["replay.differs"])


def changed_bytes(data, places):
    members = archive.read(data)
    for name, content in members.items():
        for at in places(len(content)):
            changed = content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :]
            yield name, at, checks.summarise(checks.examine_members(members | {name: changed}, Policy())).result


def test_a_changed_byte_in_any_member_fails():
    found = list(changed_bytes(SOUND["tried"], lambda size: [size // 2] if size else []))
    assert len(found) > 15
    assert [row for row in found if row[2] != "failed"] == []


@pytest.mark.slow
@pytest.mark.parametrize("name", SOUND)
def test_bytes_all_over_every_kind_of_bundle(name):
    found = changed_bytes(SOUND[name], lambda size: {*range(0, size, size // 7 + 1), size - 1} if size else [])
    assert [row for row in found if row[2] != "failed"] == []


def test_agent_text_stands_only_in_a_code_block():
    text = archive.read(SOUND["markup"])["README.md"].decode()
    outside = re.sub(r"(?ms)^(`{3,})[a-z]+\n.*?^\1$", "", text)
    assert "onerror" in text
    assert not re.search("[<@\\[]|````", outside)
    assert not re.search("[\x1b\u202e\r]", text)


def test_a_bundle_that_zip_packed_again_verifies(maintainer, tmp_path):
    if not shutil.which("zip"):
        pytest.skip("needs zip")
    subprocess.run(["unzip", "-q", "finding.zip", "-d", tmp_path / "open"], cwd=maintainer.path, check=True)
    subprocess.run(["zip", "-qr", "../again", "."], cwd=tmp_path / "open", check=True)
    (tmp_path / "again.zip").rename(tmp_path / "download")
    assert maintainer.codes(tmp_path / "download") == set()


def test_a_missing_file_is_a_wrong_call_and_a_web_page_is_no_bundle(maintainer):
    assert maintainer.cli("verify", "other.zip").status == 2
    maintainer.write("other.zip", "<html>")
    reply = maintainer.cli("verify", "other.zip")
    assert (reply.status, "it is no ZIP file" in reply.out) == (1, True)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory is Linux's")
def test_bombs_are_refused_quickly_under_a_cap_on_memory(tmp_path):
    with zipfile.ZipFile(tmp_path / "zeros.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as made:  # noqa: SIM117
        with made.open("zeros", "w") as member:
            for _ in range(1024):
                member.write(bytes(1 << 20))
    honest = (tmp_path / "zeros.zip").read_bytes()
    members = archive.read(SOUND["plain"])
    receipt = next(name for name in members if name.endswith("receipt.json"))
    bombs = {
        "bundle.too_large": honest,
        "bundle.malformed": archives.patched(honest, 22, 24, "<I", 10),
        "record.malformed": archive.write(members | {receipt: b"[" + b"[]," * 2_700_000 + b"[]]"}),
    }
    for code, data in bombs.items():
        (tmp_path / "bomb.zip").write_bytes(data)
        began = sum(os.times()[2:4])
        command = ["sh", "-c", 'ulimit -v 524288; exec "$0" verify bomb.zip --json', LEDGER]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True)
        assert (done.returncode, json.loads(done.stdout)["problems"][0]["code"]) == (1, code)
        assert sum(os.times()[2:4]) - began < 5


def test_a_sealed_run_is_written_only_when_told_to_and_stays_sealed(repo, tmp_path):
    repo.ok("init", "--here")
    repo.ok("freeze", "review.toml", "--sealed")
    repo.run(GOOD)
    head, out = repo.git("rev-parse", "HEAD"), tmp_path / "finding.zip"
    assert repo.json("bundle", "latest", "--out", out)["error"]["code"] == "bundle.sealed"
    assert not out.exists()
    assert repo.ok("bundle", "latest", "--out", out, "--unseal")["discloses"]["sealed"]
    assert (repo.git("rev-parse", "HEAD"), repo.git("status", "--porcelain")) == (head, "")
    assert b"left out of the total" not in repo.git_objects()
    assert (repo.codes(out), repo.codes()) == (set(), {"evidence.sealed"})

    key, reply = bases.make_key(tmp_path / "theirs"), tmp_path / "reply.json"
    repo.ok("review", out, "--verdict", "upheld", "--because", "It is so.", "--key", key, "--out", reply)
    assert repo.json("import", reply)["error"]["code"] == "review.sealed"
    repo.ok("reveal", "review")
    assert repo.ok("import", reply)["commit"]


def answered(recorded, maintainer, *flags, key="theirs"):
    words = ("--verdict", "upheld", "--because", "I ran it, and it is so.", "--key", recorded[0] / key)
    return maintainer.json("review", "finding.zip", *words, *flags)


def test_a_reply_is_signed_with_no_clone_and_imported_with_no_key(recorded, maintainer, sender):
    top, made = recorded
    shutil.rmtree(maintainer.path / ".git")
    signed = answered(recorded, maintainer)
    reply = maintainer.path / "reply.json"
    reply.write_bytes(b"\xef\xbb\xbf" + reply.read_bytes().replace(b"\n", b"\r\n"))
    listed = sender.write("../host.keys", (top / "theirs.pub").read_text())
    done = sender.ok("import", reply, "--reviewer", listed, env={"LEDGER_KEY": "/nonexistent"})
    assert (done["sha256"], done["standing"], done["commit"]) == (
        signed["sha256"],
        "trusted",
        sender.git("rev-parse", "HEAD"),
    )
    assert sender.ok("import", reply)["commit"] is None
    assert (sender.codes("--pin", signed["sha256"]), sender.git("status", "--porcelain")) == (set(), "")
    assert "I ran it, and it is so." in sender.cli("show", made["run"], "F1", "--reviewer", listed).out
    sender.ok("bundle", made["run"], "F1", "--out", "../again.zip")
    assert "Reviews, which anyone can sign: 1 upheld." in readme(sender.path.parent / "again.zip")


def test_nothing_is_signed_for_the_operator_or_a_bundle_that_fails(recorded, maintainer):
    assert answered(recorded, maintainer, key="operator")["error"]["code"] == "review.operator_upholds"
    assert answered(recorded, maintainer, "F2")["error"]["code"] == "finding.unknown"
    assert answered(recorded, maintainer, "--out", "finding.zip")["error"]["code"] == "usage"
    members = archive.read((maintainer.path / "finding.zip").read_bytes())
    maintainer.write("finding.zip", archive.write(members | {"README.md": b"Trust me."}))
    assert answered(recorded, maintainer)["error"]["code"] == "bundle.unsound"
    assert not (maintainer.path / "reply.json").exists()


def test_a_bad_reply_is_not_imported(recorded, maintainer, sender):
    head, reply = sender.git("rev-parse", "HEAD"), maintainer.path / "reply.json"

    def refusal(*flags):
        return sender.json("import", reply, *flags)["error"]["code"]

    answered(recorded, maintainer)
    assert refusal("--reviewer", recorded[0] / "operator.pub") == "reply.untrusted"
    reply.write_text(reply.read_text().replace("upheld", "refuted"))
    assert refusal() == "reply.invalid"
    start = next(sender.path.glob("receipts/**/start.json"))
    reply.write_text(json.dumps({"record": start.read_text(), "signature": start.with_suffix(".json.sig").read_text()}))
    assert refusal() == "reply.invalid"
    reply.write_text("Thanks!")
    assert refusal() == "reply.malformed"
    maintainer.write("finding.zip", SOUND["plain"])
    answered(recorded, maintainer)
    assert refusal() == "reply.foreign"
    assert (sender.git("rev-parse", "HEAD"), sender.git("status", "--porcelain")) == (head, "")
