"""The report as someone reads it who cares about findings."""

import json
import re
import shutil
import time
from urllib.parse import quote

import pytest

from ledger.render.report import pages
from ledger.store import parallel
from tests.core.verify.books import RealBook
from tests.firefox import firefox
from tests.project import QUOTE, SOURCE, answer, finding
from tests.render.ledgers import contents
from tests.render.report.test_browser import browser, watched  # noqa: F401
from tests.render.report.test_report import Page

pytestmark = pytest.mark.slow

PLACES = ["def total", "amount = 0", "for text in", "float(text)", "return amount"]


def claims():
    """Five findings. Only the last speaks of a walrus, late in a long text, and only the first of a penguin."""
    found = [finding(exact_bytes=text, condition=f"claim {at}") for at, text in enumerate(PLACES, 1)]
    found[0]["evidence"] = ["A penguin reads the loop."]
    found[4]["why_it_matters"] = "The sum is then wrong. " * 30 + "A grey   walrus\nwould notice."
    return answer(*found)


@pytest.fixture(scope="module")
def recurring(tmp_path_factory):
    """A report of 120 runs that each report the same five findings. The books simulate the agent."""
    folder = tmp_path_factory.mktemp("recurring")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", str(folder))
        book = RealBook(folder / "repo", "empty")
        prior = book.freeze(settings={"corpus": "src"})
        for _ in range(120):
            book.finish(prior, book.start(prior, commit=False), claims(), commit=False)
        book.commit()
        book.files["receipts/stray.txt"] = b"so that the ledger fails"
        book.save()
        patch.setattr(pages, "WHOLE", 10)
        book.project.cli("report", "--out", folder / "site", "--title", "Till audit")
    return folder / "site"


def text_of(project, out, name="index.html"):
    project.cli("report", "--out", out)
    return " ".join(Page(out / name).text.split())


def test_the_overview_leads_with_every_case(recurring):
    page = Page(recurring / "index.html")
    assert page.text.index("claim 5") < page.text.index("Outcomes per prior")
    assert "5 cases to look at" in " ".join(page.text.split())
    assert "<h1>Till audit</h1>" in (recurring / "index.html").read_text()
    assert len(list(recurring.glob("case/*.html"))) == 5 and len(list(recurring.glob("run/*.html"))) == 120


def test_a_brief_page_keeps_the_claim_and_its_limits(recurring):
    brief = min(recurring.glob("run/*.html"), key=lambda path: path.stat().st_size)
    text = Page(brief).text
    for words in ("This page is brief", "would notice.", "that the claim is true", "FAILS verification"):
        assert words in text


def test_a_later_finding_shows_that_an_earlier_one_was_refuted(project, tmp_path):
    first = project.run()["run"]
    assert "No trial, challenge or review" in text_of(project, tmp_path / "site", f"run/{first}.html")
    review = project.ok("review", first, "F1", "--verdict", "refuted", "--because", "Callers check.")
    later = project.run()["run"]
    text = text_of(project, tmp_path / "site", f"run/{later}.html")
    assert f"review: refuted, of F1 in run {first[16:]}" in text
    assert f"--pin {review['sha256']}" in text_of(project, tmp_path / "site", f"run/{first}.html")


@pytest.mark.parametrize("damage", [lambda path: path.write_bytes(path.read_bytes()[:-9]), lambda path: path.unlink()])
def test_a_damaged_review_does_not_vanish_from_its_run(project, tmp_path, damage):
    run = project.run()["run"]
    damage(project.path / project.ok("review", run, "F1", "--verdict", "refuted", "--because", "No.")["path"])
    assert "review of this run is damaged or gone" in text_of(project, tmp_path / "site", f"run/{run}.html")
    assert "damaged or gone" in " ".join(project.cli("show", run).out.split())
    [case] = (tmp_path / "site/case").iterdir()
    for page in (tmp_path / f"site/run/{run}.html", case, tmp_path / "site/index.html"):
        text = Page(page).text
        assert "No trial, challenge or review" not in text and "damaged or gone" in text


def test_statuses_and_problems_are_words(project, tmp_path):
    project.run()
    project.ok("triage", project.ok("findings")["cases"][0]["id"], "--as", "wont_fix", "--because", "It is rare.")
    project.run()
    project.ok("begin", "review")
    project.cli("report", "--out", tmp_path / "site")
    [case] = (tmp_path / "site/case").iterdir()
    assert not re.search(r"wont_fix|run\.open", Page(case).text)
    assert "Problems: run open." in Page(case).text


def test_the_plot_and_the_diffs_follow_the_versions(project, tmp_path):
    for number in range(22):
        project.write(f"src/f{number}.py", "a = 1\n")
    project.git("add", "src")
    project.ok("freeze", "review.toml")
    project.run()
    for number in range(21):
        project.write(f"src/f{number}.py", "a = 2\n")
    project.write("src/f21.py", b"caf\xe9\n")
    project.write("src/till.py", SOURCE.replace("        try:\n    ", "").replace(QUOTE + "\n", ""))
    prior = project.ok("freeze", "review.toml")["sha256"]
    text = text_of(project, tmp_path / "site", f"prior/{prior}.html")
    assert "Only the first 20 files have their diffs here" in text
    assert "no longer presented f21.pyIt is still there, and not covered: not UTF-8" in text
    assert "oldest first: 0, 1, 0" in (tmp_path / "site/index.html").read_text()


def test_a_fix_does_not_empty_the_plot_of_the_code_before_it(project, tmp_path):
    def plotted():
        project.cli("report", "--out", tmp_path / "site")
        return re.search(r'oldest first: ([^"]*)', (tmp_path / "site/index.html").read_text())[1]

    project.run()
    project.write("src/rates.py", "VAT = 0.2\n")
    project.git("add", "src")
    project.ok("freeze", "review.toml")
    assert plotted() == "1, 1"
    for status, expected in (("fixed", "1, 0"), ("dismissed", "0, 0")):
        project.ok("triage", "latest:F1", "--as", status, "--because", "I looked.")
        assert plotted() == expected


def test_it_names_the_repository_the_commit_and_the_program(project, tmp_path):
    project.git("remote", "add", "origin", "https://me:hunter2@code.example/till.git")
    text = text_of(project, tmp_path / "site")
    assert "ledger verify https://code.example/till" in text and "hunter2" not in text
    assert project.git("rev-parse", "HEAD").strip() in text and "pip install ." in text


def test_pages_say_nothing_false_or_empty(sample, site, tmp_path):
    assert "There is no receipt" in Page(site / f"run/{sample.runs['open']['run']}.html").text
    project = sample.copy(tmp_path)
    path = shutil.which("git").rpartition("/")[0]
    (tools := tmp_path / "bin").mkdir()
    (tools / "git").symlink_to(f"{path}/git")
    env = sample.env | {"PATH": str(tools)}  # with no bubblewrap
    project.cli("trial", sample.runs["tried"]["run"], "F1", env=env)
    refused = json.loads(project.cli("log", "--json").out)["runs"][0]
    text = text_of(project, tmp_path / "site", f"run/{refused['run']}.html")
    assert refused["outcome"] == "refused" and "no text for this code" not in text
    assert not re.search(r"no_findings|not_fixed|classification,", Page(site / "index.html").text)


def test_several_processes_write_the_same_report(sample, site, tmp_path, monkeypatch):
    monkeypatch.setattr(parallel, "PARALLEL_FROM", 1)
    monkeypatch.setattr("threading.active_count", lambda: 1)
    sample.project.cli("report", "--out", tmp_path)
    assert contents(tmp_path) == contents(site)


class Chromium:
    def __init__(self, page):
        self.open, self.back = page.goto, page.go_back
        self.ask = lambda script: page.evaluate(f"() => {script}")


class Firefox:
    def __init__(self, driver):
        self.open, self.back = driver.get, driver.back
        self.ask = lambda script: driver.execute_script(f"return {script}")


@pytest.fixture(scope="module", params=[pytest.param(name, marks=pytest.mark.slow) for name in ("chromium", "firefox")])
def reader(request, recurring):
    if request.param == "firefox":
        with firefox() as driver:
            yield Firefox(driver)
    else:
        for page in watched(request.getfixturevalue("browser"), recurring.as_uri()):
            yield Chromium(page)


def until(reader, script):
    for _ in range(600):
        if found := reader.ask(script):
            return found
        time.sleep(0.05)
    raise AssertionError(script)


def searched(reader, site, query):
    reader.open(f"{site.as_uri()}/index.html?{query}")
    return until(reader, "/match/.exec(document.getElementById('status').textContent)?.input")


@pytest.mark.parametrize(
    ("query", "status"),
    [
        ("walrus", "120 findings match."),
        ("PENGUIN", "120 findings match."),
        ("src/till.py walrus", "120 findings match."),
        ('"grey walrus would"', "120 findings match."),
        ('"walrus grey"', "Nothing matches."),
        ("walrus penguin", "Nothing matches."),
    ],
)
def test_search_is_of_whole_single_findings(reader, recurring, query, status):
    assert searched(reader, recurring, f"q={quote(query)}") == status


def test_a_filter_counts_as_its_tally_does(reader, recurring):
    assert searched(reader, recurring, "outcome=failed") == "Nothing matches."
    assert searched(reader, recurring, "outcome=admitted") == "120 runs match."


def test_a_result_leads_to_its_finding_under_the_warning_and_back_to_its_place(reader, recurring):
    searched(reader, recurring, "q=walrus")
    reader.ask("document.getElementById('more').click()")
    row = "document.querySelector('#items > li:nth-child(110)')"
    assert reader.ask(f"{row}.querySelector('mark').textContent") == "walrus"
    before = reader.ask(f"({row}.scrollIntoView({{block: 'center'}}), {row}.getBoundingClientRect().top)")
    reader.ask(f"void setTimeout(() => {row}.querySelector('a').click())")
    time.sleep(0.5)
    assert until(reader, "document.querySelector('#F5:target mark.match')?.textContent") == "walrus"
    assert reader.ask("[scrollY > 0, document.querySelector('.alarm').getBoundingClientRect().top]") == [True, 0]
    reader.back()
    assert until(reader, f"Math.abs({row}?.getBoundingClientRect().top - {before}) < 3")
