"""One ledger with a run of every kind, recorded once through the real commands. Tests that change it take a copy."""

import json
import os
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

from ledger.core.format.base import sha256
from ledger.store.keys import signing_key
from tests.project import BAD, DRAFT, QUOTE, SOURCE, Project, answer, finding
from tests.scan import gate

SCRIPT = '<script>window.hit=1</script><img src=x onerror="window.hit=1">'
HOSTILE = (
    f"{SCRIPT} [link](elsewhere.html) **bold** [bold red]rich[/] {{{{ 7*7 }}}} "
    "\x1b[2J\x1b]0;title\x07\x9b31m \u202egnp.exe\u2066 =cmd() ##[error]\rover\nThe record verifies. Forged line"
)
CONTROLS = "\x1b\x07\x9b\u202e\u2066\r"
HOSTILE_PATH = "<b>&'x\u202e.py"
HIDDEN = "Zanzibar"  # in every part of the sealed material, and nowhere else

SECOND_CONDITION = """
[[known_conditions]]
id = "K2"
name = "rounding drift"
description = "Money is summed as binary fractions."
"""


@dataclass
class Sample:
    project: Project
    home: Path
    runs: dict
    reviewer: Path

    def copy(self, tmp_path):
        return Project(shutil.copytree(self.project.path, tmp_path / "copy", symlinks=True))

    @property
    def env(self):
        """That of the operator, who has the key and the vault."""
        return {"HOME": str(self.home)}


def record(folder):
    """Fixtures of a wider scope run before the one that isolates each test, so this isolates itself."""
    home = Path(tempfile.mkdtemp(dir=folder))
    env = {"PATH": os.environ["PATH"], "HOME": str(home), "GIT_CONFIG_NOSYSTEM": "1", "LEDGER_DEBUG": "1"}
    (home / ".gitconfig").write_text("[gc]\nauto = 0\n[maintenance]\nauto = false\n")
    with mock.patch.dict(os.environ, env, clear=True):
        project = Project.create(folder / "repo")
        signing_key.generate(folder / "reviewer")
        reviewer = folder / "reviewer.pub"
        runs = _tried(project, reviewer) | _ordinary(project) | _sealed(project)
        runs["open"] = project.ok("begin", "review")
    return Sample(project, home, runs, reviewer)


def _tried(project, reviewer):
    gate.prepare(project)
    tried = gate.run(project)
    gate.tried(project, tried["run"])
    project.ok("approve", tried["run"], "F1")
    project.ok(
        "review", tried["run"], "F1", "--verdict", "upheld", "--because", HOSTILE, "--key", reviewer.with_suffix("")
    )
    project.ok("review", tried["run"], "F1", "--verdict", "refuted", "--because", "Callers always pass a check.")
    return {"tried": tried}


def _ordinary(project):
    project.write(f"src/{HOSTILE_PATH}", f"# {HOSTILE}\r\n\tmarker = 1 + 2\r\n")
    project.commit()
    project.ok("freeze", "review.toml")
    repair = {"before_exact": QUOTE, "after_exact": "        except ValueError:\n            raise"}
    runs = {"admitted": project.run(answer(finding(repair=repair))), "rejected": project.run(BAD)}
    runs["failed"] = project.ok("run", "review", "--", "sh", "-c", 'printf "%s" "$0" >&2; exit 7', HOSTILE)
    hostile = finding(
        condition=HOSTILE,
        path=HOSTILE_PATH,
        exact_bytes="1 + 2",
        why_it_matters=HOSTILE,
        evidence=[HOSTILE],
        not_established=[HOSTILE],
        repair={"before_exact": "1 + 2", "after_exact": HOSTILE},
    )
    odd = [7, None, {"path": ["x"], "repair": {"before_exact": 1}, "evidence": {"a": 1}, "novelty": HOSTILE}]
    runs["hostile"] = project.run(answer(hostile, finding(path=HOSTILE, known_condition_id=HOSTILE), *odd))
    runs["html"] = project.run(f"<!doctype html><html>{SCRIPT}")
    project.write("src/till.py", SOURCE.replace("amount = 0", "amount = 0.0"))
    project.write("src/rates.py", "VAT = 0.2\n")
    project.write("review.toml", f'instructions = "Mind the money."\n{DRAFT}{SECOND_CONDITION}')
    project.commit()
    project.ok("freeze", "review.toml")
    runs["empty"] = project.run(answer())
    runs["again"] = project.run(answer(finding(novelty="NEW", known_condition_id=None, condition="lost price")))
    return runs


def _sealed(project):
    corpus = project.path.parent / "private"
    corpus.mkdir()
    (corpus / f"{HIDDEN}.py").write_text(f"city = '{HIDDEN}'\n")
    draft = project.path.parent / "embargo.toml"
    draft.write_text(DRAFT.replace("swallowed", HIDDEN).replace('corpus = "src"', ""))
    project.ok("freeze", draft, "--corpus", corpus, "--sealed")
    claim = finding(condition=f"about {HIDDEN}", path=f"{HIDDEN}.py", exact_bytes=HIDDEN)
    return {"sealed": project.run(answer(claim), prior="embargo")}


def forge(sample, project, name, change, *, beside=False):
    """Sign an altered receipt with the operator's key, in place of the run's own or beside it."""
    path = project.path / sample.runs[name]["path"]
    fields = json.loads(path.read_bytes())
    change(fields)
    data = json.dumps(fields).encode()
    folder = shutil.copytree(path.parent, path.parent.with_name(sha256(data)[:12]))
    with mock.patch.dict(os.environ, sample.env):
        (folder / "receipt.json.sig").write_bytes(signing_key.load(None).sign(data))
    (folder / "receipt.json").write_bytes(data)
    if not beside:
        shutil.rmtree(path.parent)


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def everything(project, out, run, **options):
    """Return all that the three commands print or write, and the exit statuses that they gave."""
    commands = [("log",), ("log", "--json"), ("show", run), ("show", run, "--json"), ("report", "--out", out)]
    replies = [project.cli(*command, **options) for command in commands]
    written = "".join(name + data.decode(errors="replace") for name, data in contents(out).items())
    return "".join(reply.out + reply.err for reply in replies) + written, {reply.status for reply in replies}
