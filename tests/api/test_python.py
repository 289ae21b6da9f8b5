import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import ledger
from ledger import Ledger, Refused, UsageError
from tests.project import BAD, GOOD, LEDGER, SOURCE


@pytest.fixture
def book(project):
    return Ledger.open(project.path / "src")


def test_the_main_job_from_python(repo):
    book = Ledger.init(repo.path)
    prior = book.freeze(repo.path / "review.toml")
    with book.run("review") as run:
        assert SOURCE in run.prompt == book.prompt(prior.sha256)
        assert (run.corpus_dir / "till.py").read_text() == SOURCE
        assert book.verify().runs["open"] == 1
        run.session("chat-1")
        result = run.answer(GOOD)
    assert run.result is result
    assert (result.outcome, result.exit_code, result.receipt.sessions[0].id) == ("admitted", 0, "chat-1")
    assert book.execute("review", repo.says(BAD)).outcome == "rejected"
    assert book.finish(book.begin("review").run, GOOD.encode()).outcome == "admitted"
    assert ledger.check(BAD, "review", folder=repo.path).violations[0].code == "quote.absent"
    found = ledger.verify(repo.clone().path, pins=[result.sha256])
    assert (found.result, found.exit_code(), found.runs["admitted"]) == ("verified", 0, 2)
    assert book.verify().to_json() == repo.verify()


@pytest.mark.parametrize(
    ("error", "code"),
    [
        (ValueError("no route"), "run.exception"),
        (SystemExit(4), "run.exception"),
        (KeyboardInterrupt(), "run.interrupted"),
    ],
)
def test_an_exception_in_the_block_is_recorded_and_raised_again(book, error, code):
    with pytest.raises(type(error)) as raised, book.run("review") as run:
        raise error
    assert raised.value is error
    assert (run.result.outcome, run.result.receipt.failure.code) == ("failed", code)
    assert book.verify().result == "verified"


def test_a_block_that_gives_no_answer_fails(book):
    with book.run("review") as run, pytest.raises(TypeError):
        run.answer({"findings": []})
    assert (run.result.outcome, run.result.receipt.failure.code) == ("failed", "agent.no_answer")


def test_a_run_takes_one_answer(book):
    with book.run("review") as run:
        run.answer(BAD)
        with pytest.raises(UsageError) as raised:
            run.answer(GOOD)
    assert (raised.value.code, run.result.outcome) == ("run.closed", "rejected")


def test_a_refused_run_never_enters_the_block(book, project):
    project.write("src/till.py", "changed")
    with pytest.raises(Refused) as raised, book.run("review"):
        pytest.fail("the prompt could have been sent")
    assert (raised.value.code, raised.value.result.outcome) == ("corpus.changed", "refused")


def test_every_public_name_loads():
    assert all(getattr(ledger, name) is not None for name in ledger.__all__)


def test_version_loads_no_library():
    done = subprocess.run([sys.executable, "-X", "importtime", LEDGER, "--version"], capture_output=True, text=True)
    loaded = {line.rpartition("|")[2].strip().partition(".")[0] for line in done.stderr.splitlines()}
    assert done.stdout == f"evidence-ledger {ledger.__version__}\n"
    assert "ledger" in loaded
    assert not loaded & {"git", "pydantic", "pydantic_core", "cryptography", "nacl", "typer"}


def test_the_other_commands_as_methods(book, project, tmp_path):
    run = book.execute("review", project.says(GOOD)).run
    assert book.log(outcome=["admitted"]).to_json() == project.ok("log", "--outcome", "admitted")
    assert book.show(run).to_json() == project.ok("show", run)
    book.report(tmp_path / "site")
    book.export("csv", tmp_path / "rows.csv")
    assert run in (tmp_path / "rows.csv").read_text()
    assert (tmp_path / "site/index.html").is_file()
    (tried,) = book.trial(run, sandbox="none", reproducer="true")
    assert tried.receipt.trial.reason == "no_repair"
    assert book.review(run, "F1", "refuted", "The prices are checked before.").commit == project.git(
        "rev-parse", "HEAD"
    )
    with pytest.raises(UsageError, match="demonstrated"):
        book.approve(run)
    assert book.keys().to_json() == project.ok("key", "show")
    assert book.recover().closed == []
    assert book.verify(pins=[tried.sha256]).result == "verified"


def test_runs_in_threads(book, project):
    command = project.says(GOOD)
    with ThreadPoolExecutor(4) as pool:
        outcomes = list(pool.map(lambda _: book.execute("review", command).outcome, range(6)))
    assert outcomes == ["admitted"] * 6
    assert (book.verify().result, book.verify().runs["admitted"]) == ("verified", 6)


def test_only_a_pass_is_true(book, project):
    assert not book.verify()  # no runs, so incomplete
    assert (bool(book.check(GOOD, "review")), bool(book.check(BAD, "review"))) == (True, False)
    runs = [book.execute("review", command) for command in (project.says(GOOD), project.says(BAD), ["false"])]
    assert [bool(run) for run in runs] == [True, False, False]
    assert book.verify()
    (project.path / runs[0].path).write_text("{}")
    assert not book.verify()
