import re
import shlex
import shutil
import subprocess
from html.parser import HTMLParser
from urllib.parse import urlsplit

import pytest

from ledger.core.errors import LedgerError, UsageError
from ledger.core.format.base import sha256
from ledger.render.report import timeline
from ledger.render.report.folder import Folder
from ledger.store.corpus import REPORT_LISTING
from tests.render.ledgers import CONTROLS, contents

OLD = [("index.html", b"old"), ("run/a.html", b"a"), ("run/b.html", b"b")]
NEW = [("index.html", b"new"), ("run/a.html", b"a"), ("raw/00/c.txt", b"c")]


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(path.read_bytes().decode())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def values(self, *names):
        return [attributes[name] for _, attributes in self.tags for name in names if name in attributes]


@pytest.fixture(scope="module")
def pages(site):
    return {path: Page(path) for path in site.rglob("*.html")}


def test_every_link_stays_inside_and_leads_somewhere(site, pages):
    assert len([path for path in pages if path.parent.name != "case"]) == 1 + 4 + 11
    for path, page in pages.items():
        for link in map(urlsplit, set(page.values("href", "src")) - {"data:,"}):
            target = (path.parent / link.path).resolve() if link.path else path
            assert not (link.scheme or link.netloc) and target.is_file() and target.is_relative_to(site), link
            assert not link.fragment or link.fragment in pages[target].values("id"), link


def test_no_page_holds_the_agents_markup_or_controls(pages):
    for page in pages.values():
        assert {tuple(attributes) for tag, attributes in page.tags if tag in ("script", "img")} == {("src", "defer")}
        assert not [name for _, attributes in page.tags for name in attributes if name.startswith(("on", "style"))]
        assert not set(CONTROLS) & set(page.text)
        assert page.values("content")[0].startswith("default-src 'none'") and "unsafe" not in page.values("content")[0]
        assert not re.search(r"\b(confirmed|clean|correct)\b", page.text, re.I)


def test_raw_files_are_the_ledgers_bytes_and_never_html(sample, site):
    raw = [path for path in site.glob("raw/*/*") if path.suffix != ".sig"]
    assert {path.suffix for path in raw} == {".json", ".txt"} and (site / ".nojekyll").exists()
    assert all(sha256(path.read_bytes()) == path.stem for path in raw)
    run = sample.runs["admitted"]
    (copy,) = site.glob(f"raw/*/{run['sha256']}.json.sig")
    assert copy.read_bytes() == (sample.project.path / f"{run['path']}.sig").read_bytes()


def test_the_overview_gives_the_exact_command(sample, site, pages):
    command = shlex.split(re.search(r"ledger verify --pin.*", pages[site / "index.html"].text)[0])
    found = sample.project.json(*command[1:])
    assert set(found["heads"]) < set(found["pins"]["given"]) and found["pins"]["uncovered"] == 0


def test_a_priors_page_shows_what_changed(sample, site, pages):
    text = pages[site / f"prior/{sample.runs['empty']['receipt']['prior_sha256']}.html"].text
    for change in ("added K2", "changed instructions", "added rates.py", "-    amount = 0\n", "+    amount = 0.0"):
        assert change in text


@pytest.mark.slow
def test_a_clone_gives_the_same_bytes_and_still_verifies_with_the_report_committed(sample, site, tmp_path):
    clone = sample.copy(tmp_path).clone()
    assert clone.installed("report", "--out", "docs", env={"TZ": "Asia/Tokyo"}).status == 0
    assert contents(clone.path / "docs") == contents(site)
    clone.commit()
    assert clone.codes("-C", "docs/raw") == {"evidence.sealed", "run.open"}


def test_withdrawn_evidence_leaves_the_report(sample, site, tmp_path):
    project, out = sample.copy(tmp_path), shutil.copytree(site, tmp_path / "out")
    answer = (project.path / sample.runs["html"]["path"]).with_name("response.txt")
    copy = next(out.glob(f"raw/*/{sha256(answer.read_bytes())}.txt"))
    project.ok("withdraw", answer, "--because", "It is private.", env=sample.env)
    project.ok("report", "--out", out, "--title", "Till <audit>")
    page = (out / f"run/{sample.runs['html']['run']}.html").read_text()
    assert not copy.exists() and "evidence.withdrawn" in page and "could not be recomputed" in page
    assert "Till &lt;audit&gt;" in page


@pytest.mark.parametrize(
    ("out", "code"),
    [
        (".", "report.occupied"),
        ("src", "report.occupied"),
        ("review.toml", "report.occupied"),
        ("review.toml/site", "report.occupied"),
        ("receipts/site", "report.inside_ledger"),
        ("src/../priors/site", "report.inside_ledger"),
        (".git/site", "report.inside_ledger"),
    ],
)
def test_an_unfit_folder_is_refused(sample, out, code):
    reply = sample.project.cli("report", "--out", out, "--json")
    assert (reply.status, reply.json["error"]["code"]) == (2, code)
    assert sample.project.git("status", "--porcelain", "--ignored") == ""


def test_a_link_into_the_ledger_is_refused(sample, tmp_path):
    (tmp_path / "link").symlink_to(sample.project.path / "receipts")
    assert sample.project.json("report", "--out", tmp_path / "link/site")["error"]["code"] == "report.inside_ledger"


def test_a_report_is_no_part_of_the_corpus_until_it_is_committed(project):
    project.ok("report", "--out", "src/site")
    assert project.run()["outcome"] == "admitted"
    project.commit()
    assert project.run()["receipt"]["failure"]["code"] == "corpus.changed"


def test_writing_again_replaces_only_the_reports_own_files(tmp_path):
    (tmp_path / "CNAME").write_text("mine")
    Folder(tmp_path).write(OLD)
    (tmp_path / "run/notes.html").write_text("mine")
    Folder(tmp_path).write(NEW)
    found = contents(tmp_path)
    assert found.pop(REPORT_LISTING) and found == {**dict(NEW), "CNAME": b"mine", "run/notes.html": b"mine"}
    if shutil.which("sha256sum"):
        assert subprocess.run(["sha256sum", "--quiet", "-c", REPORT_LISTING], cwd=tmp_path).returncode == 0


@pytest.mark.parametrize("name", ["index.html", "run/b.html", "raw/00/c.txt"])
def test_a_file_that_the_user_wrote_is_never_lost(tmp_path, name):
    Folder(tmp_path).write(OLD)
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / name).write_text("mine")
    before = contents(tmp_path)
    with pytest.raises(UsageError, match=name):
        Folder(tmp_path).write(NEW)
    assert contents(tmp_path) == before


def test_a_listing_or_a_link_from_a_clone_reaches_nothing_outside(tmp_path):
    out, precious = tmp_path / "out", tmp_path / "home/b.html"
    precious.parent.mkdir()
    precious.write_bytes(b"b")
    Folder(out).write(OLD)
    with open(out / REPORT_LISTING, "a") as listing:
        listing.writelines(
            f"{sha256(b'b')}  {name}\n" for name in (precious, "../home/b.html", "run/../../home/b.html")
        )
    Folder(out).write(OLD)
    shutil.rmtree(out / "run")
    (out / "run").symlink_to(precious.parent)
    with pytest.raises(UsageError, match="link"):
        Folder(out).write(NEW)
    assert contents(precious.parent) == {"b.html": b"b"}


def test_a_failure_leaves_the_earlier_report_whole(tmp_path):
    def full_disk():
        yield NEW[0]
        raise OSError(28, "No space left on device")

    Folder(tmp_path / "old").write(OLD)
    before = contents(tmp_path)
    for name in ("old", "new"):
        with pytest.raises(LedgerError, match="No space"):
            Folder(tmp_path / name).write(full_disk())
    assert contents(tmp_path) == before and not (tmp_path / "new").exists()


def test_a_replacement_that_was_cut_short_can_be_repeated(tmp_path, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    Folder(tmp_path).write(OLD)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("pathlib.Path.unlink", interrupt)
        Folder(tmp_path).write(NEW)
    Folder(tmp_path).write([("index.html", b"third")])
    assert contents(tmp_path).keys() == {"index.html", REPORT_LISTING}


def test_one_failure_among_thousands_is_still_drawn():
    admitted, failed = timeline.blocks({"admitted": 9999, "failed": 1}, 10_000)
    assert failed.size > 1.9 and failed.offset == admitted.size and round(failed.offset + failed.size) == 100
