import io
import json
import os
import shutil
import stat
import threading

import pytest

from ledger import Ledger
from ledger.render.exports import FORMATS, write
from ledger.render.text import inert
from tests.render.exports import ledgers
from tests.render.exports.ledgers import export, lines

pytestmark = pytest.mark.slow

UNSIGNED = [format for format in FORMATS if format != "in-toto"]


def test_every_format_is_safe_to_print_and_holds_nothing_sealed(made, tmp_path):
    project, sealed, opened = ledgers.troubled(made, tmp_path)
    for format in UNSIGNED:
        reply = project.cli("export", "--format", format)
        text = reply.out.replace("\r\n", "\n") if format == "csv" else reply.out
        assert (reply.status, "not fully verified" in reply.err) == (0, True)
        assert inert(text) == text, format
        assert "##[" not in text, format
        assert not [line for line in text.splitlines() if line.lstrip().startswith("::")], format
        assert ledgers.SECRET not in text, format
        assert all(mark in text for mark in ("<script>", sealed, opened, *made.ids.values())), format
        assert str(tmp_path) not in text, format
    project.ok("reveal", "quiet", "--key", made.key)
    assert ledgers.SECRET in export(project, "jsonld", sealed)


def test_a_ledger_that_fails_is_exported_and_marked(made, tmp_path):
    project = ledgers.copy(made, tmp_path)
    receipt = project.path / made.runs["rejected"]["path"]
    receipt.write_text(receipt.read_text().replace('"rejected"', '"admitted"'))
    marks = {
        "sarif": '"result":"failed"',
        "nquads": '<urn:evidence-ledger:term:result> "failed"',
        "jsonld": '"result":"failed"',
        "markdown": "> **This ledger FAILS verification.**",
        "jsonl": '"verification":"failed"',
        "csv": f"failed,{made.ids['rejected']},invalid,invalid,",
    }
    for format in UNSIGNED:
        reply = project.cli("export", "--format", format, made.ids["rejected"])
        assert (reply.status, "FAILS verification" in reply.err) == (1, True), format
        assert marks[format] in reply.out
        assert "signature.invalid" in reply.out


def test_a_run_closed_twice_shows_both_receipts_and_is_no_success(project):
    run = project.ok("begin", "review")["run"]
    other = project.clone()
    project.ok("finish", run, "--response", project.says()[1])
    other.ok("finish", run, "--failed", "It crashed.")
    project.git("pull", "-q", "--no-rebase", "--no-edit", other.path)
    rows = lines(export(project, "jsonl"))
    assert sorted((row["outcome"], *row["problems"]) for row in rows) == [
        ("admitted", "run.conflict"),
        ("failed", "run.conflict"),
    ]
    assert '"executionSuccessful":true' not in export(project, "sarif")
    assert export(project, "markdown").count("closed more than once") == 2


def test_a_copy_without_git_or_a_withdrawn_file_is_exported_as_incomplete(project):
    project.run()
    [kept] = (project.path / "receipts" / "corpus").glob("*/*")
    project.ok("withdraw", kept, "--because", "It was not ours to publish.")
    shutil.rmtree(project.path / ".git")
    [row] = lines(export(project, "jsonl"))
    assert (row["verification"], row["basis"]) == ("incomplete", "unchecked")
    [run] = json.loads(export(project, "sarif"))["runs"]
    assert not run["invocations"][0]["executionSuccessful"]
    assert run["results"][0]["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] == "src/till.py"
    assert "F1 (recorded as admitted, unchecked)" in export(project, "markdown")


def test_selection(made):
    def chosen(*args):
        return [(row["run"], row["finding"]) for row in lines(export(made.project, "jsonl", *args))]

    assert chosen("--prior", "gate") == [(made.ids["tried"], "F1")]
    assert chosen("latest") == [(made.ids["failed"], None)]
    assert chosen(made.ids["hostile"][16:22], "f2") == [(made.ids["hostile"], "F2")]


@pytest.mark.parametrize(
    ("args", "code"),
    [
        (["--format", "sarf"], 'Did you mean "sarif"'),
        ([], "--format"),
        (["--format", "csv", "0000000"], "run.unknown"),
        (["--format", "csv", "latest", "F1"], "finding.unknown"),
        (["--format", "csv", "--prior", "nothing"], "prior.unknown"),
        (["--format", "csv", "latest", "--prior", "gate"], "not a run of that prior"),
        (["--format", "nquads", "latest", "F1"], "whole receipts"),
        (["--format", "in-toto"], "key.missing"),
        (["--format", "csv", "--out", "receipts/rows.csv"], "export.inside_ledger"),
        (["--format", "csv", "--out", "app/../priors/new/rows.csv"], "export.inside_ledger"),
        (["--format", "csv", "--out", "app"], "is a folder"),
    ],
)
def test_a_wrong_call_writes_nothing(made, args, code):
    reply = made.project.cli("export", *args)
    assert (reply.status, reply.out) == (2, "")
    assert code in reply.err
    assert made.project.git("status", "--porcelain", ".") == ""


def test_a_link_does_not_lead_into_the_ledger(made, tmp_path):
    (tmp_path / "link").symlink_to(made.project.path / made.runs["failed"]["path"])
    document = made.project.json("export", "--format", "csv", "--out", tmp_path / "link")
    assert document["error"]["code"] == "export.inside_ledger"


def test_out_is_written_whole_or_not_at_all(made, tmp_path, monkeypatch):
    out = tmp_path / "new" / "rows.jsonl"
    done = made.project.ok("export", "--format", "jsonl", "--out", out)
    assert done == {"format": "jsonl", "result": "verified", "problems": [], "runs": 6}
    whole = out.read_bytes()

    def full_disk(selection):  # a stand-in for a disk that fills up half way
        yield "half"
        raise OSError(28, "No space left on device")

    monkeypatch.setitem(write._UNSIGNED, "jsonl", full_disk)
    reply = made.project.cli("export", "--format", "jsonl", "--out", out)
    assert (reply.status, "No space left" in reply.err) == (3, True)
    assert (list(out.parent.iterdir()), out.read_bytes()) == ([out], whole)


def test_a_pipe_is_written_to_and_not_replaced(made, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    got = []
    reader = threading.Thread(target=lambda: got.append(pipe.read_text()), daemon=True)
    reader.start()
    export(made.project, "jsonl", "latest", "--out", pipe)
    reader.join(5)
    assert stat.S_ISFIFO(pipe.stat().st_mode)
    assert json.loads(got[0])["outcome"] == "failed"


def test_the_installed_command_and_the_api_agree_with_a_clone(made, tmp_path):
    stream = io.BytesIO()
    assert Ledger(made.project.path).export("sarif", stream).result == "verified"
    clone = ledgers.Project(tmp_path)
    clone.git("clone", "-q", made.project.path.parent, "clone")
    reply = clone.installed("-C", "clone/audit", "export", "--format", "sarif", env={"PYTHONIOENCODING": "ascii"})
    assert (reply.status, reply.err, reply.out) == (0, "", stream.getvalue().decode())


def test_a_reader_that_leaves_does_not_hide_a_failure(made):
    with made.project.spawn("export", "--format", "jsonld", "--pin", "0" * 64) as process:
        process.stdout.close()
        assert "Traceback" not in process.stderr.read().decode()
        assert process.wait() == 1
