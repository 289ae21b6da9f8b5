"""The report in real Chromium, from a folder and from a server on the loopback interface."""

import json
import shutil

import pytest

from ledger.render.report import pages, timeline
from tests.loopback import serving
from tests.render.ledgers import SCRIPT

api = pytest.importorskip("playwright.sync_api", reason="needs playwright")
expect = api.expect
pytestmark = pytest.mark.slow

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
CONTRAST = """() => {
  const light = (colour) => colour.match(/[\\d.]+/g).slice(0, 3)
    .map((v) => (v /= 255) <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4)
    .reduce((sum, v, i) => sum + v * [0.2126, 0.7152, 0.0722][i], 0.05);
  const ground = (at) => {
    const colour = getComputedStyle(at).backgroundColor;
    return colour === "rgba(0, 0, 0, 0)" ? ground(at.parentElement) : colour;
  };
  const texts = [...document.querySelectorAll("body *")].filter((at) => at.firstChild?.nodeType === Node.TEXT_NODE);
  const ratios = texts.map((at) => light(getComputedStyle(at).color) / light(ground(at)));
  return Math.min(...ratios.map((ratio) => Math.max(ratio, 1 / ratio)));
}"""


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs chromium")
    with api.sync_playwright() as playwright:
        started = playwright.chromium.launch(executable_path=program, args=FLAGS)
        yield started
        started.close()


def watched(browser, base, **options):
    """Yield a page. It must log no error, which a breach of its policy would be, and ask for nothing outside."""
    context = browser.new_context(**options)
    page, seen = context.new_page(), []
    page.on("console", lambda message: message.type == "error" and seen.append(message.text))
    page.on("pageerror", seen.append)
    page.on("request", lambda request: request.url.startswith(base) or seen.append(request.url))
    page.goto(f"{base}/index.html")
    yield page
    context.close()
    assert seen == []


@pytest.fixture
def page(browser, site):
    yield from watched(browser, site.as_uri())


@pytest.fixture
def served(browser, site):
    """Below a path, as GitHub Pages serves a project. The server is a stand-in that also types files by name."""
    with serving(site.parent) as url:
        yield from watched(browser, f"{url}/{site.name}")


def listed(page):
    return page.locator("#items > li")


def test_open_filter_and_follow_a_link(page, sample):
    expect(listed(page)).to_have_count(15)
    page.locator("select[name=outcome]").select_option("rejected")
    expect(listed(page)).to_have_count(3)
    page.locator("input[name=q]").fill("QUOTE.absent till")
    expect(page.locator("#status")).to_have_text("1 finding matches.")
    listed(page).get_by_role("link").click()
    expect(page.locator("h1")).to_contain_text(sample.runs["rejected"]["run"])
    page.get_by_role("link", name="Raw receipt").click()
    expect(page.locator("body")).to_contain_text('"outcome": "rejected"')
    page.go_back()
    page.go_back()
    expect(listed(page)).to_have_count(1)
    page.locator("input[name=q]").fill("")
    page.locator("select[name=outcome]").select_option("")
    expect(listed(page)).to_have_count(15)


def test_search_draws_what_the_page_draws(page):
    shown = "items => items.map(item => item.outerHTML.replace(/>\\s+</g, '><'))"
    static = listed(page).evaluate_all(shown)
    page.locator("input[name=q]").fill('""')
    expect(page.locator("#status")).to_have_text("10 runs, 1 trial, and 4 priors match.")
    assert listed(page).evaluate_all(shown) == static


def test_by_keyboard_alone_on_a_server(served, sample):
    served.keyboard.press("Tab")
    expect(served.get_by_role("link", name="Skip to the content")).to_be_focused()
    for _ in range(60):
        served.keyboard.press("Tab")
        if served.evaluate("document.activeElement.name") == "q":
            break
    served.keyboard.type("lost price\n")
    expect(listed(served)).to_have_count(1)
    for key in ("Tab", "Tab", "Tab", "Enter"):
        served.keyboard.press(key)
    expect(served.locator("h1")).to_contain_text(sample.runs["again"]["run"])
    served.locator(".facts").get_by_role("link", name="review").click()
    served.get_by_role("link", name="List these runs").click()
    expect(listed(served)).to_have_count(3)


def test_agent_text_is_text_even_without_the_policy(browser, site, sample):
    for page in watched(browser, site.as_uri(), bypass_csp=True):
        page.locator("input[name=q]").fill("onerror")
        expect(page.locator("#status")).to_contain_text("match")
        expect(page.locator("#items")).to_contain_text(SCRIPT)
        assert page.evaluate("window.hit") is None
        page.goto(f"{site.as_uri()}/run/{sample.runs['hostile']['run']}.html")
        expect(page.locator("#F1 .said").first).to_contain_text(r"\u202egnp.exe")
        assert page.evaluate("window.hit") is None
        page.goto(f"{site.as_uri()}/run/{sample.runs['html']['run']}.html")
        page.get_by_role("link", name="response.txt").click()
        expect(page.locator("body")).to_contain_text(SCRIPT)
        assert page.evaluate("[window.hit, document.contentType]") == [None, "text/plain"]


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_a_phone_needs_no_sideways_scrolling_and_text_has_contrast(browser, site, sample, scheme):
    names = [f"run/{sample.runs[name]['run']}.html" for name in ("hostile", "tried")]
    names += [f"prior/{sample.runs['empty']['receipt']['prior_sha256']}.html", "index.html"]
    for page in watched(browser, site.as_uri(), viewport={"width": 340, "height": 700}, color_scheme=scheme):
        for name in names:
            page.goto(f"{site.as_uri()}/{name}")
            assert page.evaluate("document.documentElement.scrollWidth") == 340, name
            assert page.evaluate(CONTRAST) >= 4.5, name
        red = int(page.evaluate("getComputedStyle(document.body).backgroundColor")[4:].split(",")[0])
        assert (red < 128) == (scheme == "dark")


def test_a_long_timeline_pages_without_javascript_and_is_searched_whole(browser, sample, tmp_path, monkeypatch):
    monkeypatch.setattr(pages, "PAGE", 4)
    monkeypatch.setattr(pages, "_SHARD", 8)
    monkeypatch.setattr(timeline, "COLUMNS", 4)
    sample.project.ok("report", "--out", tmp_path)
    for page in watched(browser, tmp_path.as_uri(), java_script_enabled=False):
        expect(page.locator("input[name=q]")).to_be_hidden()
        seen = page.locator("#items a").all_inner_texts()
        for number in (2, 3, 4):
            page.get_by_role("link", name="Older").click()
            expect(page.locator("#pager")).to_contain_text(f"Page {number} of 4")
            seen += page.locator("#items a").all_inner_texts()
        assert len(seen) == len(set(seen)) == 15
        page.get_by_role("link", name=sample.runs["tried"]["run"][16:]).click()
        expect(page.locator("mark")).to_contain_text("esac")
    for page in watched(browser, tmp_path.as_uri()):
        page.locator("input[name=q]").fill("refuted callers")
        expect(page.locator("#status")).to_have_text("1 finding matches.")


def test_missing_search_data_does_not_read_as_no_match(browser, site, tmp_path):
    copy = shutil.copytree(site, tmp_path / "site", ignore=shutil.ignore_patterns("search", "raw"))
    page = browser.new_page()
    page.goto(f"{copy.as_uri()}/index.html?q=failed")
    expect(page.locator("#status")).to_contain_text("nothing was searched")
    page.close()


def test_the_table_offers_a_command_only_for_what_it_shows(browser, project, tmp_path):
    def result(rule, line):
        place = {"physicalLocation": {"artifactLocation": {"uri": "till.py"}, "region": {"startLine": line}}}
        return {"ruleId": rule, "message": {"text": f"Look at line {line}."}, "locations": [place]}

    results = [result("A1", 2), result("A1", 3), result("B2", 8)]
    log = {"version": "2.1.0", "runs": [{"tool": {"driver": {"name": "lint"}}, "results": results}]}
    project.run(json.dumps(log), "--agent", "sarif")
    project.ok("report", "--out", tmp_path / "site")
    for page in watched(browser, (tmp_path / "site").as_uri()):
        command = page.locator("#case-command")
        expect(page.locator("#case-status")).to_have_text("3 cases of 3.")
        page.locator("#case-table tr", has_text="B2").get_by_role("checkbox").check()
        expect(command).to_contain_text("ledger triage C-")
        page.select_option("select[name=rule]", "A1")
        expect(command).to_contain_text("ledger triage --rule A1 ")
        page.fill("input[name=find]", "till.py:2")
        expect(command).to_be_hidden()
        page.reload()
        expect(page.locator("#case-status")).to_have_text("1 case of 3.")
