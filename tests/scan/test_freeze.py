import hashlib
import json
import os

import pytest

from tests.project import DRAFT, SOURCE, Project, answer, finding

K2 = '\n[[known_conditions]]\nid = "K2"\nname = "{0}"\ndescription = "About {0}."\n'


def record(project, frozen, name="prior.json"):
    return json.loads((project.path / frozen["path"]).with_name(name).read_text())


def presented(project, draft="review.toml", *flags):
    manifest = record(project, project.ok("freeze", draft, *flags), "manifest.json")
    return [file["path"] for file in manifest["files"]], {it["path"]: it["reason"] for it in manifest["not_covered"]}


def refusal(project, *args, **options):
    return project.refused("freeze", *args, **options)


def test_a_prior_binds_the_draft_the_corpus_and_the_prompt(project):
    frozen = project.ok("freeze", "review.toml")
    prior = record(project, frozen)
    assert frozen["sha256"] == hashlib.sha256((project.path / frozen["path"]).read_bytes()).hexdigest()
    assert prior["draft_sha256"] == hashlib.sha256(DRAFT.encode()).hexdigest()
    assert prior["prompt_sha256"] == hashlib.sha256(project.cli("prompt", "review").out.encode()).hexdigest()
    assert prior["corpus_files"] == [hashlib.sha256(SOURCE.encode()).hexdigest()]


def test_freezing_again_changes_nothing(project):
    commit = project.git("rev-parse", "HEAD")
    project.run()
    head = project.git("rev-parse", "HEAD")
    again = project.ok("freeze", "review.toml")
    assert (again["created"], again["commit"], project.git("rev-parse", "HEAD")) == (False, commit, head)


@pytest.mark.parametrize("change", [("review.toml", DRAFT + K2.format("x")), ("src/new.py", "x = 1\n")])
def test_a_change_makes_a_successor_and_a_run_on_the_old_prior_says_so(project, change):
    first = project.ok("freeze", "review.toml")
    project.write(*change)
    second = project.ok("freeze", "review.toml")
    assert second["predecessors"] == [first["sha256"]]
    newest, old = project.run()["receipt"], project.run(prior=first["sha256"][:8])["receipt"]
    assert (newest["prior_sha256"], old["prior_sha256"]) == (second["sha256"], first["sha256"])
    says = ["prior_superseded" in [gap["code"] for gap in it["not_established"]] for it in (newest, old)]
    assert says == [False, True]
    assert project.codes() == set()


@pytest.mark.parametrize("draft", [DRAFT.replace("nothing tells", "nobody tells"), 'corpus = "src"\n'])
def test_a_condition_is_never_reworded_or_dropped(project, draft):
    project.write("review.toml", draft)
    error = refusal(project, "review.toml")
    assert error["code"] == "prior.condition_changed"
    assert "K1" in error["message"]


def test_a_deleted_or_altered_version_does_not_bring_back_an_older_one(project):
    project.write("review.toml", DRAFT + K2.format("x"))
    path = project.path / project.ok("freeze", "review.toml")["path"]
    project.write("review.toml", DRAFT)
    for damage in (lambda: path.write_text("{}"), path.unlink):
        damage()
        assert refusal(project, "review.toml")["code"] == "prior.damaged"
        assert project.json("run", "review", "--", "true")["error"]["code"] == "prior.damaged"


def test_two_clones_successors_are_ambiguous_until_a_freeze_joins_them(project):
    other = project.clone()
    for side, name in ((project, "ours"), (other, "theirs")):
        side.write("review.toml", DRAFT + K2.format(name))
        theirs = side.ok("freeze", "review.toml")
    project.git("pull", "-q", "--no-rebase", other.path, "main")
    assert project.json("run", "review", "--", "true")["error"]["code"] == "prior.ambiguous"
    project.write("review.toml", DRAFT + K2.format("ours") + K2.format("theirs").replace("K2", "K3"))
    assert "--remap" in refusal(project, "review.toml")["message"]
    assert refusal(project, "review.toml", "--remap", "K2=K3")["code"] == "prior.remap"
    joined = project.ok("freeze", "review.toml", "--remap", f"{theirs['sha256'][:12]}:K2=K3")
    assert len(joined["predecessors"]) == 2
    assert project.run()["receipt"]["prior_sha256"] == joined["sha256"]
    assert project.codes() == set()


def test_a_prior_is_found_by_name_hash_path_or_draft(project):
    frozen = project.ok("freeze", "review.toml")
    names = ["review", frozen["sha256"], frozen["sha256"][:7], frozen["path"], os.path.dirname(frozen["path"])]
    for folder in (project, Project(project.path / "src")):
        assert len({folder.ok("prompt", name)["prompt"] for name in [*names, "review.toml"]}) == 1
    assert 'Did you mean "review"' in project.json("prompt", "reveiw")["error"]["message"]


def test_names_in_any_script_are_lineages_of_their_own(project):
    for name in ("検査", "監査", "Review", "café au lait"):
        project.write(f"{name}.toml", DRAFT)
        frozen = project.ok("freeze", f"{name}.toml")
        assert (frozen["name"], frozen["predecessors"]) == (name, [])
        assert project.run(prior=name)["receipt"]["prior_sha256"] == frozen["sha256"]
    assert project.codes() == set()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_draft_from_a_windows_editor_freezes(project, encoding):
    project.write("windows.toml", DRAFT.replace('"src"', "'.\\src'").replace("\n", "\r\n").encode(encoding))
    project.ok("freeze", "windows.toml")
    assert project.cli("prompt", "windows").out == project.cli("prompt", "review").out


@pytest.mark.parametrize(
    ("draft", "code", "words"),
    [
        ('corpus = "srcs"', "corpus.missing", 'Did you mean "src"'),
        ('corpus = "src/till.py"', "corpus.missing", "not a folder"),
        ('instructions = "Look."', "corpus.missing", "--corpus"),
        ('corpus = "src"\ninclude = ["*.go"]', "corpus.empty", "include"),
        ('corpus = "receipts"', "corpus.in_ledger", "own folders"),
        ('corpsu = "src"', "draft.unknown_key", '"corpus"'),
        ('corpus = "src"\ninstructions = "Find BUGS."', "prompt.withheld_word", "instructions"),
        ('corpus = "src"\n[agent]\nkind = "claud"', "agent.unknown_kind", "claude"),
    ],
)
def test_a_bad_draft_is_refused_with_its_cause(project, draft, code, words):
    project.write("bad.toml", draft)
    error = refusal(project, "bad.toml")
    assert (error["code"], words in error["message"]) == (code, True)


def test_what_cannot_be_presented_is_listed(project):
    project.write(".gitignore", "*.log\n")
    for name, data in {"a.log": "x", "b.bin": b"\0", "c.txt": b"caf\xe9", ".env": "A=1", "é/ü.py": "u = 1"}.items():
        project.write(f"src/{name}", data)
    (project.path / "src/link").symlink_to("../review.toml")
    project.commit()
    project.write("src/loose.py", "x = 1")
    assert presented(project) == (
        ["till.py", "é/ü.py"],
        {"b.bin": "binary", "c.txt": "not_utf8", ".env": "secret", "link": "link", "loose.py": "untracked"},
    )
    assert "not_covered" in [gap["code"] for gap in project.run()["receipt"]["not_established"]]
    project.write("named.toml", 'corpus = "src"\ninclude = ["*.py", ".env"]\nexclude = ["./é/"]')
    assert presented(project, "named.toml")[0] == [".env", "till.py"]


def test_a_whole_repository_leaves_out_the_ledger_and_takes_in_nested_ones(project):
    Project.create(project.path / "vendor")
    project.write("all.toml", 'corpus = "."')
    project.commit()
    expected = ["all.toml", "review.toml", "src/till.py", "vendor/review.toml", "vendor/src/till.py"]
    assert presented(project, "all.toml") == (expected, {})
    for _ in range(2):
        assert project.run(answer(), prior="all")["outcome"] == "no_findings"


def test_ignore_rules_do_not_empty_an_ignored_corpus(project):
    project.write(".gitignore", "private/\n")
    project.write("private/app/a.py", "a = 1")
    assert presented(project, "review.toml", "--corpus", "private/app")[0] == ["a.py"]


@pytest.mark.parametrize(("presentation", "elsewhere"), [("inline", "admitted"), ("workspace", "refused")])
def test_a_corpus_outside_the_repository_is_used_but_its_path_is_not_recorded(
    project, tmp_path, presentation, elsewhere
):
    outside = Project(tmp_path / "hideaway")
    outside.write("till.py", SOURCE)
    outside.write("uncited.py", "x = 1")
    project.write("far.toml", f'presentation = "{presentation}"\n' + DRAFT.replace("src", str(outside.path)))
    project.ok("freeze", "far.toml")
    clone = project.clone()
    assert project.run(prior="far")["outcome"] == "admitted"
    assert clone.run(prior="far")["outcome"] == elsewhere
    assert clone.run(answer(finding()), "--corpus", outside.path, prior="far")["outcome"] == "admitted"
    assert b"hideaway" not in project.git_objects() + clone.git_objects()
    assert project.codes() == clone.codes() == set()


def test_a_secret_of_the_environment_is_not_frozen(project):
    env = {"DEPLOY_TOKEN": "correct-horse-battery"}
    project.write("src/settings.py", 'token = "correct-horse-battery"')
    project.git("add", "--intent-to-add", "src")  # which makes no object of it
    error = refusal(project, "review.toml", env=env)
    assert (error["code"], "settings.py" in error["message"]) == ("corpus.secret", True)
    project.write("told.toml", 'corpus = "src"\nexclude = ["settings.py"]\n# correct-horse-battery')
    assert refusal(project, "told.toml", env=env)["code"] == "draft.secret"
    assert b"correct-horse" not in project.git_objects()


def test_an_inline_corpus_has_a_limit_that_a_workspace_lifts(project):
    project.write("src/big.txt", "x" * (8 << 20))
    project.git("add", "src")
    error = refusal(project, "review.toml")
    assert (error["code"], "8 MiB" in error["message"]) == ("corpus.too_large", True)
    project.write("review.toml", 'presentation = "workspace"\n' + DRAFT)
    assert record(project, project.ok("freeze", "review.toml"))["corpus_files"] == []


def test_a_source_manifest_is_checked_against_the_draft_and_the_corpus(project):
    listed = {"path": "till.py", "sha256": hashlib.sha256(SOURCE.encode()).hexdigest(), "size_bytes": len(SOURCE)}
    manifest = json.dumps({"schema": "judgment_corpus/v1", "corpus_id": "till", "files": [listed]})
    given = {"corpus_manifest_sha256": hashlib.sha256(manifest.encode()).hexdigest()}
    condition = {"id": "K1", "name": "swallowed error", "description": "Lost.", "why_listed": "Seen twice."}
    draft = {"schema": "prior_knowledge/v2", "known_conditions": [condition], "what_the_agent_is_given": given}
    project.write("old.json", json.dumps(draft))
    project.write("src/unlisted.py", "x = 1")
    flags = ("old.json", "--corpus", "src", "--manifest", "manifest.json")

    project.write("manifest.json", manifest + "\n")
    assert refusal(project, *flags)["code"] == "manifest.mismatch"
    project.write("manifest.json", manifest)
    project.write("src/till.py", SOURCE + "\n")
    assert refusal(project, *flags)["code"] == "manifest.corpus_differs"
    project.write("src/till.py", SOURCE)

    def unchecked():
        return "source_manifest" in [gap["code"] for gap in project.run(prior="old")["receipt"]["not_established"]]

    assert presented(project, *flags)[0] == ["till.py"]
    assert not unchecked()
    prior = record(project, project.ok("freeze", *flags[:3]))
    assert unchecked()
    assert prior["extra"]["what_the_agent_is_given"] == given
    assert prior["known_conditions"][0]["extra"] == {"why_listed": "Seen twice."}
    assert project.codes() == set()


def test_a_source_manifest_that_holds_a_secret_is_not_published(project):
    listed = {"path": "till.py", "sha256": hashlib.sha256(SOURCE.encode()).hexdigest(), "size_bytes": len(SOURCE)}
    command = {"argv": ["./check", "correct-horse-battery"]}
    manifest = {"schema": "judgment_corpus/v1", "files": [listed], "verification": command}
    flags = ("review.toml", "--manifest", project.write("../manifest.json", json.dumps(manifest)))
    assert refusal(project, *flags, env={"DEPLOY_TOKEN": "correct-horse-battery"})["code"] == "draft.secret"
    assert b"correct-horse" not in project.git_objects()
