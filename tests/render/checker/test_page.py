"""The page that `ledger checker` writes, opened from a file in real Chromium and real Firefox."""

import hashlib
import shutil

import pytest

import ledger
from tests.firefox import firefox
from tests.project import Project, answer, finding
from tests.render.checker.vectors import bundles, encoded, page_agrees, unpack, with_a_changed_byte

# Drops each group of files as a reader would, and reads what the page then shows.
DROP = """async (groups) => {
  const shown = [];
  for (const group of groups) {
    const dataTransfer = new DataTransfer();
    for (const [name, data] of Object.entries(group)) {
      dataTransfer.items.add(new File([Uint8Array.from(atob(data), (byte) => byte.charCodeAt(0))], name));
    }
    const verdict = document.getElementById("verdict");
    const isDone = () => verdict.dataset.result && (!group.own || document.querySelector("#comparison .banner"));
    await new Promise((resolve) => {
      const observer = new MutationObserver(() => isDone() && resolve(observer.disconnect()));
      observer.observe(document.body, { childList: true, subtree: true });
      document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
    });
    shown.push({
      result: verdict.dataset.result,
      verdict: verdict.textContent,
      details: document.getElementById("details").textContent,
      tags: [...new Set([...document.querySelectorAll("#verdict *, #details *")].map((one) => one.localName))],
    });
  }
  return shown;
}"""
OWN_TAGS = "section h2 p span div code pre strong ul li dl dt dd details summary label input table tbody tr th td"
MARKUP = '<img src="missing.png" onerror="document.title=1"></pre><script>document.title=1</script> \u202egnp.exe'


class Page:
    def __init__(self, load, evaluate, choose):
        self.load, self.evaluate, self.choose = load, evaluate, choose

    def drop(self, *groups):
        return self.evaluate(DROP, [{name: encoded(data) for name, data in group.items()} for group in groups])

    def check(self, archives):
        return self.drop(*({"finding.zip": archive} for archive in archives))


def in_chromium(url):
    from tests.render.report.test_browser import FLAGS, api

    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs chromium")
    with api.sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=FLAGS)
        tab, seen = browser.new_page(viewport={"width": 360, "height": 740}), []
        tab.on("pageerror", seen.append)
        tab.on("request", lambda request: request.url == url or seen.append(request.url))
        yield Page(lambda: tab.goto(url), tab.evaluate, tab.set_input_files)
        browser.close()
    assert seen == []


def in_firefox(url):
    with firefox() as browser:
        browser.set_script_timeout(240)
        yield Page(
            lambda: browser.get(url),
            lambda function, given=None: browser.execute_script(f"return ({function})(arguments[0])", given),
            lambda selector, path: browser.find_element("css selector", selector).send_keys(str(path)),
        )


@pytest.fixture(scope="module", params=[pytest.param(one, marks=pytest.mark.slow) for one in (in_chromium, in_firefox)])
def browser(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("page") / "checker.html"
    ledger.write_checker(path)
    yield from request.param(path.as_uri())


@pytest.fixture
def page(browser):
    browser.load()
    return browser


def test_the_command_needs_no_ledger_and_always_writes_the_same_page(tmp_path):
    folder = Project(tmp_path)
    written = folder.ok("checker", "--out", "new/page.html")
    assert "proves nothing" in folder.cli("checker").out
    data = (tmp_path / "checker.html").read_bytes()
    assert data == (tmp_path / "new/page.html").read_bytes()
    assert (written["sha256"], written["size"]) == (hashlib.sha256(data).hexdigest(), len(data))
    assert (data.count(b"</script"), data.count(b"<!--")) == (1, 0)


def test_the_command_does_not_write_into_a_ledger(project):
    assert project.json("checker", "--out", "receipts/checker.html")["error"]["code"] == "export.inside_ledger"


def test_every_bundle_vector_gives_its_result(page):
    vectors = bundles().values()
    for vector, shown in zip(vectors, page.check(vector["archive"] for vector in vectors), strict=True):
        assert page_agrees(vector, shown["result"], shown["verdict"]), (vector["name"], shown["verdict"])
        assert set(shown["tags"]) <= set(OWN_TAGS.split())
        assert shown["result"] != "failed" or "is not shown" in shown["details"]


def test_a_changed_byte_in_any_member_fails(page):
    changed = dict(with_a_changed_byte(bundles()["tried"]["archive"]))
    assert len(changed) > 20
    for member, shown in zip(changed, page.check(changed.values()), strict=True):
        assert shown["result"] == "failed", member


def test_an_agents_text_stays_text(page, project, tmp_path):
    texts = {"condition": MARKUP, "why_it_matters": "x" * 110_000, "evidence": [MARKUP], "not_established": [MARKUP]}
    run = project.run(answer(finding(**texts)))
    project.ok("bundle", run["run"], "--out", tmp_path / "made.zip")
    [shown] = page.drop({"<b>finding.zip": (tmp_path / "made.zip").read_bytes()})
    assert shown["result"] == "verified"
    assert (shown["verdict"] + shown["details"]).count(MARKUP.replace("\u202e", "\\u{202e}")) == 3
    assert "[cut short here]" in shown["details"]
    assert set(shown["tags"]) <= set(OWN_TAGS.split())
    assert page.evaluate("() => [document.title, document.documentElement.scrollWidth <= innerWidth]") == [
        "Check a reported finding",
        True,
    ]


def test_the_readers_file_is_compared(page, tmp_path):
    archive = bundles()["plain"]["archive"]
    [examined] = [data for name, data in unpack(archive).items() if "/corpus/" in name]
    files = {"Same file.": examined, "has the quote at line 7": b"\n" + examined, "The quote is not there.": b"pass\n"}
    for words, data in files.items():
        assert words in page.drop({"finding.zip": archive, "own": data})[0]["details"]
    assert "but for line ends" in page.drop({"own": examined.replace(b"\n", b"\r\n"), "a.zip": archive})[0]["details"]
    assert "you have not given a file" in page.check([archive])[0]["details"]


def test_a_file_can_be_chosen(page, tmp_path):
    (tmp_path / "finding.zip").write_bytes(bundles()["tried"]["archive"])
    page.choose("#bundle", tmp_path / "finding.zip")
    wait = """async () => {
      const verdict = document.getElementById("verdict");
      while (!verdict.dataset.result) await new Promise((resolve) => setTimeout(resolve, 20));
      return verdict.dataset.result;
    }"""
    assert page.evaluate(wait) == "verified"


def test_a_browser_without_the_signature_algorithm_checks_nothing(page):
    """The stand-in for an old browser is a function that refuses as theirs does."""
    page.evaluate("() => { crypto.subtle.importKey = async () => { throw new DOMException('', 'NotSupportedError') } }")
    [shown] = page.check([bundles()["plain"]["archive"]])
    assert (shown["result"], "cannot check a signature" in shown["verdict"]) == ("incomplete", True)


def test_the_policy_allows_no_request(page):
    """A data address, which any page without the policy may fetch, and which reaches nothing."""
    assert page.evaluate("() => fetch('data:,x').then(() => 'fetched', () => 'refused')") == "refused"
