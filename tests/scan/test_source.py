"""A prior says which code it is, stays small, and can present a change alone."""

import json
import shutil
import subprocess
from unittest import mock

import pytest

from ledger.core.format import corpus, layout
from ledger.core.format.prior import Source
from ledger.store.checkout import Checkout, public_url
from tests.project import DRAFT, SOURCE, Project, answer

pytestmark = pytest.mark.slow


def record(project, frozen):
    return json.loads((project.path / frozen["path"]).read_bytes())


def freeze(project, *flags):
    return project.ok("freeze", "review.toml", *flags)


@pytest.mark.parametrize(
    ("url", "public"),
    [
        ("https://me:p@ss@example.org/a/b.git?token=1#x", "https://example.org/a/b.git"),
        ("https://token@example.org:8443/a", "https://example.org:8443/a"),
        ("ssh://git@example.org:22/a/b", "ssh://example.org:22/a/b"),
        ("git@example.org:a/b.git", "ssh://example.org/a/b.git"),
        ("https://me:pass/word@example.org/a", None),
        *((local, None) for local in ("/srv/a.git", "../a", "file:///srv/a", "C:/code/a", "ext::sh -c x", "./a:b", "")),
    ],
)
def test_an_origin_has_no_credentials_and_no_local_path(url, public):
    assert public_url(url) == public


@pytest.mark.parametrize("change", [None, "edited", "new", "deleted"])
def test_a_prior_names_its_commit_and_says_if_it_differs(repo, change):
    repo.write("src/other.py", "x = 1\n")
    repo.write(".gitattributes", "*.bat text eol=crlf\n")
    repo.write("src/make.bat", "echo one\r\necho two\r\n")
    repo.commit()
    repo.git("remote", "add", "origin", "https://me:hunter2@example.org/shop.git")
    repo.ok("init", "--here")
    if change == "deleted":
        (repo.path / "src/other.py").unlink()
    elif change:
        repo.write("src/other.py" if change == "edited" else "src/new.py", "x = 2\n")
        repo.git("add", "src")
    head, frozen = repo.git("rev-parse", "HEAD"), freeze(repo)
    expected = {"origin": "https://example.org/shop.git", "commit": head, "folder": "src", "differs": bool(change)}
    assert record(repo, frozen)["source"].items() >= expected.items()
    assert repo.verify()["compared"]["commit"] == ([] if change else [frozen["sha256"]])
    assert not freeze(repo)["created"], "HEAD has moved, and the code has not"
    assert "source" not in record(repo, freeze(repo, "--sealed"))


@pytest.mark.parametrize("how", ["edited", "left out"])
def test_a_prior_that_lies_about_its_commit_fails(project, how):
    project.write("src/other.py", "x = 1\n")
    project.commit()
    project.write("src/other.py", "x = 2\n") if how == "edited" else (project.path / "src/other.py").unlink()
    project.write("review.toml", f"# again\n{DRAFT}")
    lie = Source(origin=None, commit=project.git("rev-parse", "HEAD"), folder="src", differs=False)
    with mock.patch.object(Checkout, "source", return_value=lie):
        freeze(project)
    project.run()
    assert project.codes() == {"source.mismatch"}


@pytest.mark.parametrize(("edit", "kind", "code"), [("# 2", "problems", "mismatch"), ("", "notices", "left_out")])
def test_patterns_that_cannot_be_read_hide_nothing(project, edit, kind, code):
    project.write("src/till.py", SOURCE + edit)
    project.write("review.toml", f'exclude = ["!"]\n{DRAFT}')
    lie = Source(origin=None, commit=project.git("rev-parse", "HEAD"), folder="src", differs=False)
    with (
        mock.patch.object(Checkout, "source", return_value=lie),
        mock.patch("ledger.store.corpus.select", lambda paths, _: paths),
        mock.patch("ledger.store.support.select", lambda paths, _: paths),
    ):
        prior = freeze(project)
    found = project.verify()
    assert f"source.{code}" in [it["code"] for it in found[kind]]
    assert prior["sha256"] not in found["compared"]["commit"]


def test_a_checkout_is_compared_with_the_frozen_code(project, tmp_path):
    project.run()
    first, clone = freeze(project), project.clone()
    shutil.copytree(clone.path / "src", tmp_path / "bare")
    for folder in (clone.path, tmp_path / "bare"):
        found = project.verify("--against", folder)
        assert (found["result"], found["compared"]["checkout"]) == ("verified", [first["sha256"]])
    clone.write("src/till.py", SOURCE + "# more\n")
    reply = project.cli("verify", "--against", clone.path)
    assert reply.status == 1 and "source.differs" in reply.out and "changed: till.py" in reply.out
    project.write("src/till.py", SOURCE + "# doctored\n")
    freeze(project)
    project.run()
    (notice,) = project.verify("--against", tmp_path / "bare")["notices"]
    assert notice["code"] == "source.other_version" and "1 of 2" in notice["message"]
    freeze(project, "--sealed")
    assert "source.not_compared" in project.codes("--against", clone.path)
    assert project.json("verify", "--against", "nowhere")["error"]["code"] == "folder.missing"


def grown(project, files, presentation):
    for number in range(files):
        project.write(f"src/package{number % 50}/module_{number}.py", f"x = {number}\n")
    project.git("add", "src")
    project.write("review.toml", f'presentation = "{presentation}"\n{DRAFT}')
    return freeze(project)


@pytest.mark.parametrize("presentation", ["workspace", "inline"])
@pytest.mark.parametrize("files", [300, 5000])
def test_a_freeze_that_changes_one_file_adds_little(project, files, presentation):
    def size():
        return sum(
            it.stat().st_size for top in layout.FOLDERS for it in (project.path / top).rglob("*") if it.is_file()
        )

    grown(project, files, presentation)
    for name in ("package0/module_0.py", "a_new_one.py"):
        before = size()
        project.write(f"src/{name}", "x = -1\n")
        project.git("add", "src")
        freeze(project)
        assert size() - before < 30_000
    assert project.run()["outcome"] == "admitted" and project.codes() == set()


def test_every_part_is_small_and_an_insertion_moves_no_distant_cut():
    lines = [b'    {"path": "%d.py", "sha256": "%064d"},\n' % (number, number) for number in range(3000)]
    before = corpus.split_manifest(b"".join(lines))
    after = corpus.split_manifest(b"".join([lines[0], b'    {"path": "new", "sha256": ""},\n', *lines[1:]]))
    assert b"".join(before) == b"".join(lines) and max(map(len, before)) <= corpus.PART_BYTES
    assert 1 <= len(set(after) - set(before)) <= 3


@pytest.mark.parametrize("which", ["part", "file"])
def test_a_file_that_a_successor_shares_is_its_problem_too(project, which):
    first = record(project, grown(project, 150, "inline"))
    project.write("src/till.py", SOURCE + "# more\n")
    second = record(project, freeze(project))
    project.run()
    shared = set(first["corpus_files"]) - set(second["corpus_files"])
    parts = set(second["manifest_parts"])
    path = layout.corpus_path(min(shared & parts if which == "part" else shared - set(first["manifest_parts"])))
    (project.path / path).unlink()
    assert "evidence.missing" in project.codes()
    assert project.ok("log")["runs"][0]["outcome"] == "invalid"
    project.ok("recover")
    assert project.codes() == set()
    project.ok("withdraw", path, "--because", "It was not ours to publish.")
    assert project.codes() == {"evidence.withdrawn"}


@pytest.mark.parametrize("lie", ["stores nothing", "parts out of order"])
def test_a_prior_must_bring_its_manifest_whole(project, lie):
    from ledger.store import writer

    make = writer.make

    def forged(*args, **fields):
        changed = {"corpus": {}} if lie == "stores nothing" else {"manifest_parts": fields["manifest_parts"][::-1]}
        return make(*args, **fields | changed)

    project.run()
    with mock.patch.object(writer, "make", forged):
        grown(project, 150, "workspace")
    assert project.codes() == {"evidence.missing" if lie == "stores nothing" else "record.malformed"}


def test_a_sealed_prior_in_parts_is_revealed_whole(project):
    grown(project, 150, "workspace")
    project.write("src/more.py", "y = 1\n")
    project.git("add", "src")
    assert "manifest_parts" not in record(project, freeze(project, "--sealed"))
    project.run()
    project.ok("reveal", "review")
    assert project.codes() == set()


@pytest.mark.parametrize(("size", "presentation"), [(10, "inline"), (9_000_000, "workspace")])
@pytest.mark.parametrize("folder", [".", "docs/audit"])
def test_the_first_draft_works_as_it_is(repo, size, presentation, folder):
    repo.write("lib/large.txt", "x" * size)
    repo.write("logo.png", b"\x89PNG\0")
    repo.commit()
    repo.ok("init", folder)
    inner = Project(repo.path / folder)
    frozen = inner.ok("freeze", "priors/example.toml")
    assert (frozen["files"], record(inner, frozen)["settings"]["presentation"]) == (3, presentation)
    for _ in range(2):
        assert inner.ok("run", "example", "--", *repo.says(answer()))["outcome"] == "no_findings"
    assert not inner.ok("freeze", "priors/example.toml")["created"]


@pytest.fixture
def branched(repo):
    for name in ("same", "gone", "moved"):
        repo.write(f"src/{name}.py", "".join(f"{name}_{number} = 1\n" for number in range(20)))
    repo.write("src/.env", "OLD=very-old-value\n")
    repo.commit()
    repo.ok("init", "--here")
    freeze(repo)
    repo.git("switch", "-qc", "one")
    return repo


def test_a_change_is_presented_with_its_files(branched):
    base = branched.git("rev-parse", "main")
    branched.git("rm", "-q", "src/gone.py", "src/.env")
    branched.git("mv", "src/moved.py", "src/möved here.py")
    branched.commit()
    branched.git("switch", "-q", "main")
    branched.write("src/same.py", "main went on\n")
    branched.commit()
    branched.git("switch", "-q", "one")
    branched.write("src/till.py", SOURCE + "tip = 1")
    branched.write("src/staged.py", "new = 1\n")
    branched.git("add", "src/staged.py")
    branched.write("src/untracked.py", "loose = 1\n")
    frozen = freeze(branched, "--base", "main")
    manifest = json.loads((branched.path / frozen["path"]).with_name("manifest.json").read_bytes())
    assert [file["path"] for file in manifest["files"]] == ["möved here.py", "staged.py", "till.py"]
    assert (record(branched, frozen)["base"], frozen["predecessors"]) == (base, [])
    prompt = branched.ok("prompt", frozen["sha256"])["prompt"]
    assert all(text in prompt for text in ("+tip = 1", "-gone_3 = 1", "rename from moved.py", "+new = 1"))
    assert "very-old-value" not in prompt and "same_1" not in prompt and "loose = 1" not in prompt
    old = branched.clone("old", "--branch", "main")
    old.git("switch", "-q", "--detach", base)
    subprocess.run(["git", "apply", "--directory=src"], cwd=old.path, input=manifest["diff"].encode(), check=True)
    assert (old.path / "src/till.py").read_text() == SOURCE + "tip = 1"
    assert not freeze(branched, "--base", "main")["created"]
    assert branched.run(prior=frozen["sha256"])["outcome"] == "admitted" and branched.codes() == set()


def test_parallel_pull_requests_leave_the_name_unambiguous(branched):
    main = freeze(branched)["sha256"]
    for name in ("one", "two"):
        branched.git("switch", "-qC", name, "main")
        branched.write(f"src/{name}.py", "x = 1\n")
        branched.commit()
        freeze(branched, "--base", "main")
    branched.git("merge", "--no-edit", "one")
    assert branched.run()["receipt"]["prior_sha256"] == main
    assert freeze(branched)["predecessors"] == [main]
    assert branched.codes() == set()


def test_a_base_that_gives_nothing_is_explained(branched):
    branched.write("README", "outside the corpus\n")
    (branched.path / "src/till.py").touch()
    branched.git("branch", "alone", branched.git("commit-tree", "-m", "Alone", "HEAD^{tree}"))
    codes = [branched.json("freeze", "review.toml", "--base", it)["error"]["code"] for it in ("main", "nil", "alone")]
    assert codes == ["corpus.unchanged", "git.unknown_ref", "git.no_merge_base"]
