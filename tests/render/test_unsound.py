"""Ledgers that do not verify, and material that must not show."""

import shutil

import pytest

from ledger.core.errors import LedgerError
from ledger.render.report import pages
from ledger.render.terminal import log as terminal_log
from ledger.render.terminal.screen import Screen
from ledger.render.terminal.show import lines
from ledger.store.reading import open_reading
from ledger.views import log, show
from tests.render.ledgers import HIDDEN, contents, everything, forge


def folder_of(project, document):
    return (project.path / document["path"]).parent


def test_altered_evidence_makes_every_view_fail_and_the_run_invalid(sample, tmp_path):
    project, run = sample.copy(tmp_path), sample.runs["admitted"]
    (folder_of(project, run) / "response.txt").write_text("not the answer")
    text, statuses = everything(project, tmp_path / "out", run["run"])
    assert statuses == {1} and "not the answer" not in text
    for command in (("log",), ("show", sample.runs["empty"]["run"])):
        reply = project.cli(*command)
        assert reply.out.startswith("This ledger FAILS verification") and "FAILS" in reply.err
    assert "F1 INVALID" in project.cli("show", run["run"]).out
    assert [row["run"] for row in project.json("log", "--outcome", "invalid")["runs"]] == [run["run"]]
    assert run["run"] not in project.cli("log", "--outcome", "admitted").out
    html = [data for name, data in contents(tmp_path / "out").items() if name.endswith(".html")]
    assert len(html) > 10 and all(b"This ledger FAILS verification" in page for page in html)
    assert b"--pin" not in (tmp_path / "out/index.html").read_bytes().partition(b'class="command"')[2][:100]


def test_an_edited_receipt_is_not_mistaken_for_an_open_run(sample, tmp_path):
    project, run = sample.copy(tmp_path), sample.runs["failed"]
    path = project.path / run["path"]
    path.write_text(path.read_text().replace('"failed"', '"admitted"'))
    shown = project.json("show", run["run"])["run"]
    assert (shown["outcome"], shown["receipts"]) == ("invalid", [])
    assert "signature.invalid" in [problem["code"] for problem in shown["problems"]]


def test_a_deleted_run_is_not_mistaken_for_a_slip(sample, tmp_path):
    project, run = sample.copy(tmp_path), sample.runs["failed"]
    shutil.rmtree(folder_of(project, run).parent)
    reply = project.cli("show", run["run"][16:], "--json")
    assert (reply.status, reply.json["error"]["code"]) == (1, "run.unreadable")
    assert project.cli("show", "nothing").status == 1


def test_the_readers_pins_and_signers_apply(sample, tmp_path):
    assert sample.project.cli("log", "--pin", "0" * 64).status == 1
    assert sample.project.cli("show", "--signer", sample.reviewer).status == 1
    assert sample.project.cli("report", "--out", tmp_path / "out", "--pin", "0" * 64).status == 1
    assert f"--pin {'0' * 64}" in (tmp_path / "out/index.html").read_text()


def test_conflicting_receipts_are_both_shown_in_the_ledgers_own_words(sample, tmp_path):
    def reword(receipt):
        for gap in receipt["not_established"]:
            gap["text"] = "Everything is proven."

    project, run = sample.copy(tmp_path), sample.runs["admitted"]["run"]
    forge(sample, project, "admitted", reword, beside=True)
    reply = project.cli("show", run)
    assert f"Run {run}  conflict" in reply.out and reply.out.count("says: admitted") == 2
    assert "proven" not in reply.out
    project.ok("report", "--out", tmp_path / "out")
    page = (tmp_path / f"out/run/{run}.html").read_text()
    assert (page.count("<article"), page.count('id="F1"')) == (2, 1) and "proven" not in page


def lie_about_findings(receipt):
    claims = [None, [], {"exact_bytes": 3, "novelty": "NEW", "repair": []}, {"exact_bytes": "t", "novelty": "NEW"}]
    finding = {"admitted": True, "violations": [], "path": "till.py", "line": -5}
    receipt["findings"] = [finding | {"id": f"F{n}", "claim": claim} for n, claim in enumerate(claims, 1)]
    receipt["not_established"] = [{"code": "nothing", "text": "All is established.", "finding": "F9"}]


def lie_about_evidence(receipt):
    receipt["evidence"].append(receipt["evidence"][0] | {"name": "page.html"})
    receipt.update(outcome="tried", prior_sha256="0" * 64)


@pytest.mark.parametrize("lie", [lie_about_findings, pytest.param(lie_about_evidence, marks=pytest.mark.slow)])
def test_a_signed_lie_is_shown_as_invalid(sample, tmp_path, lie):
    project, run = sample.copy(tmp_path), sample.runs["admitted"]["run"]
    forge(sample, project, "admitted", lie)
    assert everything(project, tmp_path / "out", run)[1] == {1}
    shown = project.json("show", run)["run"]
    assert (shown["outcome"], shown["receipts"][0]["basis"]) == ("invalid", "invalid")
    for finding in shown["receipts"][0]["findings"]:
        assert "classification" in [gap["code"] for gap in finding["not_established"]]
    assert not list((tmp_path / "out/raw").rglob("*.html"))


def render_all(path):
    with open_reading(path) as (_, reading):
        assert len(list(pages.build(reading, None, pages.Origin()))) > 4
        for run in reading.runs(None):
            shown = show.Shown("failed", [], show.detail(run))
            assert list(lines(shown, Screen(True, 80))) and shown.to_json()
        listed = [log.row(run) for run in reading.runs(None)]
        assert list(terminal_log.lines(log.Log("failed", [], len(listed), len(listed), listed), Screen()))
        return reading.verification.result


@pytest.mark.parametrize(
    "pattern",
    [
        "prior.json",
        "corpus/*/*",
        *(
            pytest.param(name, marks=pytest.mark.slow)
            for name in ("genesis.json", "manifest.json", "start.json", "receipt.json", "*.txt")
        ),
    ],
)
def test_views_survive_the_loss_of_any_kind_of_file(sample, tmp_path, pattern):
    project = sample.copy(tmp_path)
    for path in [*project.path.glob(f"priors/**/{pattern}"), *project.path.glob(f"receipts/**/{pattern}")]:
        path.unlink()
    assert render_all(project.path) == "failed"


@pytest.mark.slow
def test_views_survive_the_loss_of_any_one_record(sample, tmp_path):
    project = sample.copy(tmp_path)
    for path in sorted(project.path.glob("[pr]*/**/*.json")):
        data = path.read_bytes()
        path.write_bytes(data[:-20])
        assert render_all(project.path) == "failed" or path.name == "review.json", path
        path.write_bytes(data)


def test_a_file_that_changes_while_it_is_read_is_a_clear_error(sample, tmp_path):
    project = sample.copy(tmp_path)
    with pytest.raises(LedgerError) as raised, open_reading(project.path) as (_, reading):
        (project.path / sample.runs["empty"]["path"]).write_text("{}")
        list(pages.build(reading, None, pages.Origin()))
    assert raised.value.code == "file.changed"


@pytest.mark.slow
def test_sealed_material_shows_only_once_it_is_revealed(sample, tmp_path):
    project, run, out = sample.copy(tmp_path), sample.runs["sealed"]["run"], tmp_path / "out"
    assert any(HIDDEN.encode() in data for data in contents(sample.home).values()), "the vault is at hand"
    text, _ = everything(project, out, run, env=sample.env)
    assert HIDDEN.lower() not in text.lower() and "sealed until the operator reveals" in text
    assert project.json("log", "--path", f"{HIDDEN}.py", env=sample.env)["runs"] == []

    shutil.copytree(sample.home, home := tmp_path / "home")
    project.ok("reveal", "embargo", env={"HOME": str(home)})
    assert f"about {HIDDEN}" in project.cli("show", run).out
    project.ok("report", "--out", out)
    assert "sealed.json" in (out / f"run/{run}.html").read_text()

    # As after a crash: the material is in the work tree, but nothing has published it.
    shutil.rmtree(next(project.path.rglob("reveal.json")).parent)
    assert HIDDEN.lower() not in everything(project, out, run)[0].lower()
