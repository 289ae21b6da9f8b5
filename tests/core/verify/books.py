"""Ledgers in the hands of an operator who holds the key and signs whatever it likes.

A `Book` lives in memory, with simulated commits. A `RealBook` is the same on a disk, in a real git repository. Both
start as copies of a ledger that the real commands recorded.
"""

import json
import os
import shutil
import tempfile
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from unittest import mock

from ledger import wording
from ledger.core.format import layout, records, strictjson
from ledger.core.format.base import FORMAT, sha256
from ledger.core.format.prior import Condition, CorpusFile, Frozen, KnownCases, Manifest, Settings
from ledger.core.format.receipt import Execution
from ledger.core.format.records import KeyChange, Prior, Receipt, RemovedKey, Reveal, Review, Start, Withdrawal
from ledger.core.protocols import gaps
from ledger.core.protocols.conclusion import conclude, has_trace
from ledger.core.protocols.prompt import build
from ledger.core.protocols.versions import NEWEST_DECODER, NEWEST_GAPS
from ledger.core.verify import checks, summary
from ledger.core.verify.tree import Commit, History, MemoryTree, blob_id
from ledger.options import VerifyOptions
from ledger.store import audit, files, history
from ledger.store.keys import signing_key
from ledger.store.policy import read_policy
from ledger.store.writer import make
from ledger.views.verification import summarise_with_code
from tests.project import BAD, DRAFT, GOOD, QUOTE, SOURCE, Project, answer, finding
from tests.sandboxes import relaying
from tests.trueforge_simulator import Simulator
from tests.vectors.bases import REPORTING

K1 = Condition(id="K1", name="swallowed error", description="An exception is caught and nothing tells the caller.")
K2 = Condition(id="K2", name="lost update", description="Two writers overwrite each other.")
CORPUS_FILE = layout.corpus_path(sha256(SOURCE.encode()))
NOWHERE = "0" * 64

# Every other code is a failure.
NOTICES = {"history.other_ledger", "keys.successor", "review.invalid", "review.removed", "timestamp.unchecked"}
NOTICES |= {"study.log_unchecked", "study.other_plans", "study.other_runs", "study.other_studies"}
UNCHECKED = {
    *("study.hidden_run", "study.log_untrusted", "study.no_log", "study.slot_conflict", "study.unaudited"),
    *("study.unfinished", "study.unlogged", "keys.successor_unvouched"),
    *("evidence.not_retained", "evidence.sealed", "evidence.withdrawn", "ledger.no_runs", "record.unknown_format"),
    *("history.absent", "history.shallow", "history.uncommitted", "history.unreadable"),
    *("run.conflict", "run.open", "run.unchecked", "signer.removed", "timestamp.untrusted"),
}


@cache
def _folder():
    return tempfile.TemporaryDirectory(prefix="ledger-books-")


def scratch(name):
    return Path(_folder().name, name)


@cache
def key(name):
    return signing_key.generate(scratch(f"{name}.key"))


def key_file(name):
    key(name)
    return scratch(f"{name}.key")


def public(name):
    path = scratch(f"{name}.public")
    path.write_text(key(name).public_key + "\n")
    return path


def _four_runs(project):
    project.ok("freeze", "review.toml")
    project.run(GOOD)
    project.run(BAD)
    project.ok("run", "review", "--", "sh", "-c", "echo broken >&2; exit 7")
    project.run(BAD)


def _one_trial(project, *flags, freeze=(), check='argv = ["grep", "-q", "raise", "till.py"]\n'):
    project.write("review.toml", f"{DRAFT}[verification]\n{check}")
    project.ok("freeze", "review.toml", *freeze)
    repair = {"before_exact": QUOTE, "after_exact": QUOTE.replace("pass", "raise")}
    run = project.run(answer(finding(repair=repair)), "--session", "s-1")["run"]
    project.ok("trial", run, "F1", *flags or ("--sandbox", "none"))


def _relayed_trial(project):
    """A simulator stands in for the TrueForge server."""
    with Simulator(relaying.script()) as server:
        _one_trial(project, "--sandbox", "trueforge", "--base-url", server.url, "--model", "scripted/m1")


def _revealed_trial(project):
    _one_trial(project, freeze=["--sealed"])
    project.ok("reveal", "review")


def _reproduced_trial(project):
    script = project.write("../again.sh", "echo looking; grep -q raise till.py\n")
    _one_trial(project, "--sandbox", "none", "--reproducer", "sh again.sh", "--attach", script)


def _undemonstrated_trial(project):
    _one_trial(project, "--sandbox", "none", "--reproducer", "false")


def _retested(project, first=_one_trial):
    first(project)
    project.ok("retest", project.ok("findings")["cases"][0]["id"], "--sandbox", "none")


def _mended_after_a_report(project):
    """A trial that is judged by a report of tests, and then a version of the prior with the fault mended."""
    project.write("src/test.sh", REPORTING)
    _one_trial(project, check='argv = ["sh", "test.sh"]\nreport = "report.xml"\n')
    project.write("src/till.py", SOURCE.replace("pass", "raise"))
    project.ok("freeze", "review.toml")


def _forged_report(project):
    """The test always fails. The repair replaces the two commands by which it reports that."""
    report = "echo '<testsuite><testcase name=\"t\">{}</testcase></testsuite>' > r.xml"
    project.write("src/code.sh", "true\n")
    project.write("src/test.sh", f". ./code.sh; {report.format('<failure/>')}; false\n")
    project.write("review.toml", DRAFT + '[verification]\nargv = ["sh", "test.sh"]\nreport = "r.xml"\n')
    project.commit()
    project.ok("freeze", "review.toml")
    repair = {"before_exact": "true", "after_exact": f"echo() {{ command {report.format('')}; }}; false() {{ :; }}"}
    run = project.run(answer(finding(path="code.sh", exact_bytes="true", repair=repair)))["run"]
    project.ok("trial", run, "--sandbox", "none")


RECIPES = {
    "retest": _retested,
    "later_retest": lambda project: _retested(project, _mended_after_a_report),
    "relayed_retest": lambda project: _retested(project, _relayed_trial),
    "undemonstrated": _undemonstrated_trial,
    "forged_report": _forged_report,
    "runs": _four_runs,
    "trial": _one_trial,
    "relay": _relayed_trial,
    "revealed": _revealed_trial,
    "reproducer": _reproduced_trial,
    "empty": lambda project: None,
}


@cache
def recorded(recipe):
    """Record a ledger once. Return its folder, which nobody may change, its files and its commits."""
    project = Project.create(scratch(recipe))
    with mock.patch.dict(os.environ, LEDGER_KEY=str(key_file("operator"))):
        project.ok("init", "--here")
        RECIPES[recipe](project)
    return project.path, _read(project.path), list(history.load(project.path).commits())


def _read(root):
    return {path: (root / path).read_bytes() for path in files.DiskTree(root).files}


def _oldest_format(record):
    """Forged records take it, so that the checks of the released formats stay under test."""
    for format in range(1, FORMAT):
        with suppress(ValueError):
            return records.validate(record.to_json() | {"format": format}).format
    return FORMAT


class Book:
    """`made` lists the records in the order of their making, and `vault` holds sealed material."""

    def __init__(self, recipe="runs"):
        self.become(recipe)

    def become(self, recipe):
        _, content, commits = recorded(recipe)
        self.files, self.irregular, self.vault = dict(content), {}, {}
        self.commits, self.state = list(commits), "full"
        self._committed = dict(content)
        self.blobs = {blob_id(data, "sha1"): data for data in content.values()}
        self.made = [path for commit in commits for path, _ in commit.files if layout.is_record(path)]
        self.ledger = self.id(self.made[0])
        self.frozen = {}

    def commit(self):
        changed = {path: data for path, data in self.files.items() if self._committed.get(path) != data}
        ids = {path: blob_id(data, "sha1") for path, data in changed.items()}
        self.blobs.update((ids[path], data) for path, data in changed.items())
        self.commits.append(Commit(os.urandom(20).hex(), [it.id for it in self.commits[-1:]], sorted(ids.items())))
        self._committed = dict(self.files)

    def rewrite(self):
        """Replace all history with one commit, as before a forced push."""
        self.commits, self._committed = [], {}
        self.commit()

    def audit(self, **demands):
        past = History(self.state, commits=lambda: self.commits, blobs=lambda ids: map(self.blobs.get, ids))
        return checks.examine(MemoryTree(self.files, self.irregular), past, read_policy(VerifyOptions(**demands)))

    def summarise(self, audit):
        return summary.summarise(audit)

    def verify(self, **demands):
        found = self.summarise(self.audit(**demands))
        assert all((item.code in UNCHECKED) == (item.state == "unchecked") for item in found.problems)
        assert all(item.code in NOTICES for item in found.notices)
        return found

    def codes(self, **demands):
        found = self.verify(**demands)
        return {item.code for item in (*found.problems, *found.notices)}

    def all(self, type):
        return [path for path in self.made if path.endswith(f"/{type}.json") and path in self.files]

    def last(self, type):
        return self.all(type)[-1]

    def id(self, path):
        return sha256(self.files[path])

    def fields(self, path):
        return json.loads(self.files[path])

    def heads(self):
        paths = [path for path in self.made if path in self.files and not path.endswith("/review.json")]
        parents = {id for path in paths for id in self.fields(path)["parents"]}
        return sorted({self.id(path) for path in paths} - parents)

    def delete(self, path):
        """Delete the folder that a record lies in, and return what it held."""
        folder = layout.beside(path, "")
        return {name: self.files.pop(name) for name in list(self.files) if name.startswith(folder)}

    def sign(self, path, data, by="operator"):
        self.files |= {path: data, path + ".sig": key(by).sign(data)}
        self.made.append(path)
        return path

    def resign(self, path, edit=None, *, by="operator", keep=False, **changes):
        """Put an edited and validly signed record where it belongs, in place of the one at `path`."""
        fields = self.fields(path) | {"signer": key(by).public_key} | changes
        if edit:
            edit(fields)
        data = strictjson.dumps(fields)
        try:
            new = layout.place(records.parse(data), sha256(data))
        except ValueError:
            new = path
        old = layout.beside(path, "")
        for name in [name for name in self.files if layout.beside(name, "") == old]:
            content = self.files[name] if keep else self.files.pop(name)
            self.files[layout.beside(new, name.removeprefix(old))] = content
        return self.sign(new, data, by)

    def relink(self, path, fields):
        """Sign `fields` in place of a record, sign all later records again to match, and rewrite history."""
        ids, order = {}, [path for path in self.made if path in self.files]
        for old in order[order.index(path) :]:
            text = strictjson.dumps(fields if old == path else self.fields(old))
            for before, after in ids.items():
                text = text.replace(before.encode(), after.encode())
            before = self.id(old)
            self.made.remove(old)
            ids[before] = self.id(self.resign(old, lambda it, text=text: it.update(json.loads(text))))
        self.rewrite()

    def add(self, model, *, by="operator", commit=True, **fields):
        parents = fields.pop("parents") if "parents" in fields else self.heads()
        fields = {"ledger": self.ledger, "parents": parents} | fields
        new = make(key(by), model, **{"format": _oldest_format(make(key(by), model, **fields).whole)} | fields)
        self.files |= new.files
        self.vault |= new.sealed_files
        self.made.append(new.path)
        if commit:
            self.commit()
        return new

    def freeze(self, name=None, conditions=(K1,), *, settings=None, manifest=None, prompt=None, cases=(), **fields):
        settings = Settings.model_validate(settings or {})
        source = SOURCE.encode()
        manifest = manifest or Manifest(files=[CorpusFile(path="till.py", sha256=sha256(source), size=len(source))])
        version = fields.get("prompt_builder", 1)
        frozen = Frozen(list(conditions), settings, manifest, lambda file: source, version, version)
        frozen = replace(frozen, case_ids=[case.id for case in cases], cases=cases)
        told = {layout.CASES: strictjson.dumps(KnownCases(cases=cases).to_json())} if cases else {}
        listing, prompt = strictjson.dumps(manifest.to_json()), prompt or build(frozen)
        defaults = {
            "evidence": {layout.MANIFEST: listing, layout.PROMPT: prompt} | told | fields.pop("also", {}),
            "corpus": {sha256(source): source} if settings.presentation == "inline" else {},
            "name": name or f"p{len(self.made)}",
            "predecessors": [],
            "remaps": [],
            "rules": 1,
            "prompt_builder": 1,
            "draft_sha256": sha256(b"draft"),
            "corpus_sha256": sha256(listing),
            "prompt_sha256": sha256(prompt),
            "known_conditions": list(conditions),
            "settings": settings,
            "source_manifest": None,
            "extra": {},
        }
        new = self.add(Prior, **defaults | fields)
        self.frozen[new.sha256] = frozen
        return new

    def start(self, prior, **fields):
        defaults = {
            "sealed": bool(prior.record.sealed),
            "run": f"20270101-000000-{os.urandom(5).hex()}",
            "kind": "judgment",
            "prior_sha256": prior.sha256,
            "superseded_by": [],
            "sessions": [],
            **dict.fromkeys(("prior_commit", "timeout", "agent", "trial")),
        }
        newest = {"gaps": NEWEST_GAPS} if prior.record.format >= 3 else {}
        return self.add(Start, **defaults | newest | fields)

    def finish(self, prior, start, text=GOOD, *, stop=None, **fields):
        frozen, plan, output = self.frozen[prior.sha256], start.whole.agent, text and text.encode()
        known = plan and plan.model_copy(update={"decoder": min(plan.decoder, NEWEST_DECODER)})
        found = conclude(frozen, known, output, None, stop)
        sessions = fields.pop("sessions", start.whole.sessions + found.decoded.sessions)
        evidence = {layout.TRACE: output if has_trace(plan) else None, layout.RESPONSE: found.decoded.answer}
        cited = frozen.settings.presentation == "workspace" and any(item.path for item in found.findings)
        defaults = {
            "parents": [start.sha256],
            "sealed": bool(start.record.sealed),
            "evidence": {name: data for name, data in evidence.items() if data is not None},
            "corpus": {sha256(SOURCE.encode()): SOURCE.encode()} if cited else {},
            **{name: getattr(start.whole, name) for name in ("run", "kind", "prior_sha256", "prior_commit")},
            **{name: getattr(prior.whole, name) for name in ("corpus_sha256", "prompt_sha256")},
            **{name: getattr(found, name) for name in ("outcome", "failure", "unwrapped", "violations", "findings")},
            "response_sha256": found.decoded.answer and sha256(found.decoded.answer),
            "sessions": sessions,
            "execution": Execution(stopped=stop is not None, exit_code=0 if plan and plan.command else None),
            "runtime": found.decoded.report,
            "trial": None,
            "not_retained": [],
            "not_established": wording.spell(
                gaps.of_run(prior.whole, frozen, start.whole, found, sessions=bool(sessions))
            ),
        }
        return self.add(Receipt, **defaults | fields)

    def run(self, prior=None, text=GOOD, *, by="operator", start=None, **fields):
        prior = prior or self.freeze()
        return self.finish(prior, self.start(prior, by=by, **start or {}), text, by=by, **fields)

    def change_keys(self, roots=("operator",), runners=(), removed=None, **fields):
        defaults = {
            "previous": [self.id((self.all("genesis") + self.all("keychange"))[-1])],
            "root_keys": [key(name).public_key for name in roots],
            "run_keys": [key(name).public_key for name in runners],
            "removed": [RemovedKey(key=key(name).public_key, accepted=ids) for name, ids in (removed or {}).items()],
        }
        return self.add(KeyChange, **defaults | fields)

    def reveal(self, prior, *others, **fields):
        opened = (prior, *others)
        for item in opened:
            self.files |= item.sealed_files
        defaults = {"prior_sha256": prior.sha256, "records": [item.sha256 for item in opened]}
        return self.add(Reveal, **defaults | fields)

    def withdraw(self, path, **fields):
        defaults = {"path": path, "file_sha256": sha256(self.files.pop(path)), "because": "It is private."}
        return self.add(Withdrawal, **defaults | fields)

    def review(self, verdict="refuted", **fields):
        subject = self.all("receipt")[0]
        defaults = {"parents": [], "subject": self.id(subject), "run": self.fields(subject)["run"], "finding": "F1"}
        return self.add(Review, verdict=verdict, because="I ran it.", **defaults | {"reclassified_as": None} | fields)


class RealBook(Book):
    """`project` is the repository. Changes to `files` reach the disk before git or the verifier looks."""

    def __init__(self, path, recipe="runs"):
        super().__init__(recipe)
        self.project = Project(shutil.copytree(recorded(recipe)[0], path, ignore=shutil.ignore_patterns("hooks")))
        self.root = path
        self._on_disk = dict(self.files)

    def save(self):
        for path in self._on_disk.keys() - self.files.keys():
            (self.root / path).unlink()
        for path, data in self.files.items() - self._on_disk.items():
            Project(self.root).write(path, data)
        self._on_disk = dict(self.files)

    def look_at(self, root):
        self.root, self.files = root, _read(root)
        self._on_disk = dict(self.files)

    def git(self, *args):
        self.save()
        out = self.project.git(*args)
        self.look_at(self.root)
        return out

    def commit(self):
        self.save()
        self.project.commit()

    def rewrite(self):
        self.git("update-ref", "-d", "HEAD")
        self.commit()

    def audit(self, **demands):
        self.save()
        return audit.examine(self.root, read_policy(VerifyOptions(**demands)))

    def summarise(self, audit):
        return summarise_with_code(audit, self.root, None)
