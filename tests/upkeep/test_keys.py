import json
import subprocess
from unittest import mock

import pytest
from cryptography.hazmat.primitives.serialization import load_pem_public_key

from ledger.store.keys import signing_key
from tests.project import DRAFT, GOOD
from tests.store.keys.ssh import Agent, keygen, needs_openssh, protect, public


@pytest.fixture
def make(tmp_path):
    """Make a key, and return its path."""

    def make(name):
        signing_key.generate(tmp_path / "keys" / name)
        return tmp_path / "keys" / name

    return make


@pytest.fixture
def ci(project, make):
    key = make("ci")
    project.ok("key", "add", f"{key}.pub")
    return key


def roles(project):
    return {item["key"]: item["role"] for item in project.ok("key", "show")["keys"]}


def refused(project, *args):
    return project.refused(*args)["code"]


def merge(project, clone):
    project.git("pull", "-q", "--no-rebase", "--no-edit", clone.path, "main")


def test_a_newcomer_makes_a_key_and_a_root_adds_it(project, tmp_path):
    theirs = {"XDG_CONFIG_HOME": str(tmp_path / "theirs")}
    assert project.ok("key", "show", env=theirs)["own"] is None
    line = project.cli("key", "show", "--create", "--public", env=theirs).out.strip()
    assert "may not sign here" in project.cli("key", "show", env=theirs).out
    assert project.json("run", "review", "--", "true", env=theirs)["error"]["code"] == "key.not_listed"
    assert project.ok("key", "add", f"{line} their comment")["keys"][0]["role"] == "run"
    assert project.run(env=theirs)["receipt"]["signer"] == line
    assert project.ok("key", "add", line)["commit"] is None
    assert project.codes() == set()


def test_show_where_there_is_no_ledger(repo):
    assert refused(repo, "key", "show") == "key.missing"
    assert refused(repo, "key", "show", "--create", "--key", "here") == "key.in_repository"
    assert refused(repo, "key", "show", "--allowed-signers") == "ledger.not_found"
    shown = repo.ok("key", "show", "--create")
    assert (shown["ledger"], shown["keys"], shown["own"]["key"]) == (None, [], public(signing_key.default_path()))
    load_pem_public_key(repo.cli("key", "show", "--pem").out.encode()).verify(
        signing_key.load(None).sign_raw(b"x"), b"x"
    )


def test_wrong_calls(project, ci, make):
    other = make("other")
    assert refused(project, "key", "add", f"{other}.pub", "--key", ci) == "key.not_root"
    assert refused(project, "key", "add", f"{other}.pub", "--key", other) == "key.not_root"
    assert refused(project, "key", "remove", f"{ci}.pub", "--key", ci) == "key.not_root"
    assert refused(project, "key", "add", other) == "key.not_public"
    assert refused(project, "key", "add", "ssh-rsa AAAAB3Nza") == "key.none_usable"
    assert refused(project, "key", "remove", f"{other}.pub") == "key.unknown"
    assert refused(project, "key", "remove", "SHA256:") == "key.unknown"
    assert refused(project, "key", "remove", f"{signing_key.default_path()}.pub") == "key.last_root"
    assert refused(project, "key", "remove", f"{ci}.pub", "--accept", "abcdef") == "record.unknown"
    assert project.ok("key", "join")["commit"] is None


def test_a_removed_key_s_late_branch_counts_only_once_it_is_accepted(project, ci):
    project.run(GOOD, "--key", ci)
    late = project.clone()
    late.run(GOOD, "--key", ci)
    (entry,) = (item for item in project.ok("key", "show")["keys"] if item["role"] == "run")
    project.ok("key", "remove", entry["fingerprint"][:20])
    assert project.codes() == set()
    assert project.ok("key", "remove", f"{ci}.pub")["commit"] is None
    assert refused(project, "freeze", "review.toml", "--key", ci) == "key.not_listed"
    merge(project, late)
    assert project.codes() == {"signer.removed"}
    assert refused(project, "key", "remove", f"{ci}.pub") == "key.accept_needed"
    pin = project.ok("key", "remove", f"{ci}.pub", "--accept", "all")["sha256"]
    result = project.verify()
    assert (result["result"], result["runs"]["admitted"], result["heads"]) == ("verified", 2, [pin])


@pytest.mark.slow
@pytest.mark.parametrize("honest", [0, 1])
def test_a_stolen_key_s_records_are_cut_off(project, ci, honest):
    first = project.run(GOOD, "--key", ci)
    project.run(GOOD, "--key", ci)
    reply = project.cli("key", "remove", f"{ci}.pub", "--accept", first["sha256"][:12] if honest else "none")
    assert f"With {4 - 2 * honest} records not accepted" in reply.err
    result = project.verify()
    assert (result["result"], result["runs"]["admitted"]) == ("incomplete", honest)
    assert "counts again" in project.cli("key", "add", f"{ci}.pub").err
    assert project.verify()["runs"]["admitted"] == 2


@pytest.mark.slow
def test_what_was_accepted_can_be_taken_back(project, ci):
    first = project.run(GOOD, "--key", ci)["sha256"]
    project.run(GOOD, "--key", ci)
    project.ok("key", "remove", f"{ci}.pub")
    assert "2 other records" in project.cli("key", "remove", f"{ci}.pub", "--accept", first).err
    for accept, counted in (("none", 0), (first, 1)):
        assert "other record" not in project.cli("key", "remove", f"{ci}.pub", "--accept", accept).err
        assert project.verify()["runs"]["admitted"] == counted


@pytest.mark.slow
def test_a_join_says_when_it_accepts_what_one_side_did_not(project, ci):
    project.run(GOOD, "--key", ci)
    clone = project.clone()
    project.ok("key", "remove", f"{ci}.pub", "--accept", "none")
    clone.ok("key", "remove", f"{ci}.pub")
    merge(project, clone)
    assert "--accept none" in project.cli("key", "join").err
    project.ok("key", "remove", f"{ci}.pub", "--accept", "none")
    assert project.verify()["runs"]["admitted"] == 0


@pytest.mark.slow
@pytest.mark.parametrize("cure", ["recover", "withdraw"])
def test_a_withdrawal_that_was_not_accepted_is_undone_or_signed_again(project, ci, cure):
    withdraw = ("withdraw", project.run()["path"].replace("receipt.json", "response.txt"), "--because", "A secret.")
    project.ok(*withdraw, "--key", ci)
    assert "`verify` fails" in project.cli("key", "remove", f"{ci}.pub", "--accept", "none").err
    assert "evidence.missing" in project.codes()
    project.ok(*(withdraw if cure == "withdraw" else ["recover"]))
    assert project.verify()["result"] == "incomplete"
    assert ("evidence.withdrawn" in project.codes()) == (cure == "withdraw")


@pytest.mark.slow
def test_a_reveal_that_was_not_accepted_is_signed_again(project, ci):
    project.write("secret.toml", DRAFT)
    project.ok("freeze", "secret.toml", "--sealed")
    project.ok("reveal", "secret", "--key", ci)
    project.run()
    project.ok("key", "remove", f"{ci}.pub", "--accept", "none")
    assert "reveal.missing" in project.codes()
    project.ok("reveal", "secret")
    assert project.codes() == {"signer.removed"}


@pytest.mark.slow
def test_a_name_passes_over_a_version_that_was_not_accepted(project, ci):
    honest = project.run()["receipt"]["prior_sha256"]
    project.write("review.toml", DRAFT + '[[known_conditions]]\nid = "K2"\nname = "planted"\ndescription = "Is fine."')
    planted = project.ok("freeze", "review.toml", "--key", ci)["sha256"]
    project.ok("key", "remove", f"{ci}.pub", "--accept", "none")
    assert "planted" not in project.cli("prompt", "review").out
    assert project.run()["receipt"]["prior_sha256"] == honest
    assert project.json("run", planted, "--", "true")["error"]["code"] == "signer.removed"
    project.write("review.toml", DRAFT)
    project.write("src/more.py", "more = 1\n")
    after = project.ok("freeze", "review.toml")["sha256"]
    assert project.run()["receipt"]["prior_sha256"] == after
    assert project.codes() == {"signer.removed"}


@pytest.mark.slow
def test_a_removal_names_the_refutations_that_stop_counting(project, ci):
    run = project.run()["run"]
    project.ok("review", run, "F1", "--verdict", "refuted", "--because", "No such price arrives.", "--key", ci)
    assert f"{run} F1" in project.cli("key", "remove", f"{ci}.pub").err
    assert [case["status"] for case in project.ok("findings")["cases"]] == ["open"]


@pytest.mark.slow
@pytest.mark.parametrize("verb", [("remove", "--accept", "all"), ("add",)])
def test_accepting_a_prior_that_was_passed_over_says_that_the_ledger_fails(project, ci, verb):
    project.write("src/more.py", "more = 1\n")
    project.ok("freeze", "review.toml", "--key", ci)
    project.run()
    project.ok("key", "remove", f"{ci}.pub", "--accept", "none")
    project.write("src/more.py", "more = 2\n")
    project.ok("freeze", "review.toml")
    assert "`verify` fails" in project.cli("key", *verb, f"{ci}.pub").err
    assert project.codes() == {"prior.lineage"}
    assert "`verify` fails" not in project.cli("key", "remove", f"{ci}.pub", "--accept", "none").err
    assert project.verify()["result"] == "incomplete"


@pytest.mark.slow
def test_a_run_whose_receipt_was_not_accepted_can_be_given_up(project, ci):
    run = project.ok("begin", "review")["run"]
    project.ok("finish", run, "--response", project.says()[1], "--key", ci)
    project.ok("key", "remove", f"{ci}.pub", "--accept", "none")
    project.ok("recover", run)
    assert (project.codes(), project.verify()["runs"]["abandoned"]) == ({"signer.removed"}, 1)


def test_a_planted_file_is_never_accepted(project, ci):
    done = project.run(GOOD, "--key", ci)
    forged = done["receipt"] | {"parents": [done["sha256"]]}
    project.write("receipts/planted/receipt.json", json.dumps(forged))
    project.commit()
    assert project.ok("key", "remove", f"{ci}.pub")["keys"][0]["accepted"] == [done["sha256"]]


def test_a_root_hands_over_and_removes_itself(project, make):
    project.run()
    old, new = signing_key.default_path(), make("new")
    project.ok("key", "add", "--root", f"{new}.pub")
    project.ok("key", "remove", f"{old}.pub")
    project.run(GOOD, "--key", new)
    assert roles(project) == {public(new): "root", public(old): "removed"}
    assert project.codes() == set()
    assert refused(project, "key", "add", f"{old}.pub") == "key.not_root"


def test_a_join_keeps_both_sides_additions_and_removals(project, ci, make):
    project.run(GOOD, "--key", ci)
    left, right, clone = make("left"), make("right"), project.clone()
    project.ok("key", "add", f"{left}.pub")
    clone.ok("key", "add", "--root", f"{right}.pub")
    clone.ok("key", "remove", f"{ci}.pub")
    merge(project, clone)
    assert project.codes() == {"keys.forked"}
    assert refused(project, "key", "remove", f"{left}.pub") == "keys.forked"
    assert refused(project, "key", "join", "--key", right) == "key.not_root"
    assert project.ok("key", "join")["forked"] is False
    assert [roles(project)[public(key)] for key in (left, right, ci)] == ["run", "root", "removed"]
    assert project.codes() == set()


def test_a_stolen_root_key_gains_nothing_from_a_join(project, make):
    project.run()
    stolen, accomplice = make("stolen"), make("accomplice")
    project.ok("key", "add", "--root", f"{stolen}.pub")
    thief = project.clone()
    project.ok("key", "remove", f"{stolen}.pub")
    thief.run(GOOD, "--key", stolen)
    thief.ok("key", "add", "--root", f"{accomplice}.pub", "--key", stolen)
    thief.ok("key", "remove", f"{stolen}.pub", "--key", accomplice)  # which accepts the thief's run on that side
    merge(project, thief)
    assert refused(project, "key", "join", "--key", accomplice) == "key.not_root"
    assert "loses the role" in project.cli("key", "join").err
    assert [roles(project)[public(key)] for key in (stolen, accomplice)] == ["removed", "removed"]
    assert (project.codes(), project.verify()["runs"]["admitted"]) == ({"signer.removed"}, 1)


def test_a_fork_with_no_common_root_is_mended_by_adding_one(project, make):
    project.run()
    old, new, clone = signing_key.default_path(), make("new"), project.clone()
    project.ok("key", "add", "--root", f"{new}.pub")
    project.ok("key", "remove", f"{old}.pub", "--key", new)
    clone.ok("key", "add", f"{make('ci')}.pub")
    merge(project, clone)
    assert refused(project, "key", "join", "--key", new) == "key.not_root"
    assert project.ok("key", "add", "--root", f"{new}.pub")["forked"] is True
    project.ok("key", "join", "--key", new)
    assert [key for key, role in roles(project).items() if role != "removed"] == [public(new)]
    assert project.codes() == set()


@needs_openssh
def test_allowed_signers_serve_ssh_keygen_and_verify(project, ci, tmp_path):
    receipt = project.path / project.run(GOOD, "--key", ci)["path"]
    listing = tmp_path / "allowed"
    listing.write_text(project.cli("key", "show", "--allowed-signers").out)
    command = [
        "ssh-keygen",
        "-Y",
        "verify",
        "-n",
        "evidence-ledger",
        "-f",
        listing,
        "-I",
        "run",
        "-s",
        f"{receipt}.sig",
    ]
    subprocess.run(command, input=receipt.read_bytes(), capture_output=True, check=True)
    assert project.codes("--signer", listing) == set()


@needs_openssh
def test_a_ledger_kept_with_ssh_agent_launches_nothing_without_it(repo, tmp_path):
    key, launched = keygen(tmp_path / "key"), tmp_path / "launched"
    with Agent() as agent:
        agent.add(key)
        protect(key, "never given")
        env = {"LEDGER_KEY": str(key), "SSH_AUTH_SOCK": agent.socket, "CI": "true"}
        repo.ok("init", "--here", env=env)
        repo.ok("freeze", "review.toml", env=env)
        assert repo.installed("run", "review", "--key", f"{key}.pub", "--", *repo.says(), env=env).status == 0
    assert repo.json("run", "review", "--", "touch", launched, env=env)["error"]["code"] == "key.locked"
    assert not launched.exists()
    assert repo.codes("--signer", f"{key}.pub") == set()


@needs_openssh
def test_an_answer_survives_ssh_agent_forgetting_the_key_mid_run(repo, tmp_path):
    key = keygen(tmp_path / "key")
    private = key.rename(tmp_path / "elsewhere")
    with Agent() as agent:
        agent.add(private)
        env = {"LEDGER_KEY": f"{key}.pub", "SSH_AUTH_SOCK": agent.socket}
        repo.ok("init", "--here", env=env)
        repo.ok("freeze", "review.toml", env=env)
        with mock.patch("ledger.agents.process.hider", lambda paths: None):  # so that the agent can empty it
            reply = repo.json("run", "review", "--", "sh", "-c", 'ssh-add -qD; "$@"', "sh", *repo.says(), env=env)
        assert reply["error"]["code"] == "key.agent_failed"
        agent.add(private)
        repo.ok("recover", env=env)
    result = repo.verify()
    assert (result["result"], result["runs"]["admitted"]) == ("verified", 1)
