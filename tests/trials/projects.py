"""Small projects with no draft of their own, tried as a new user would: with no flag."""

import shutil
from pathlib import Path

import pytest

from tests.project import Project, answer, finding


def needs(*programs):
    missing = [it for it in programs if not shutil.which(it)]
    return pytest.mark.skipif(bool(missing), reason=f"needs {' and '.join(missing)}")


def create(folder, files, draft='corpus = "."\n'):
    folder.mkdir()
    project = Project(folder)
    project.git("init", "-q")
    for name, data in {".gitignore": ".venv\nnode_modules\n", **files, "priors/own.toml": draft}.items():
        project.write(name, data)
    project.commit()
    project.ok("init", "--here")
    project.ok("freeze", "priors/own.toml")
    return project


def bare_environment(project, python):
    """A `.venv` with no package in it, so that the suite is run by unittest."""
    python = Path(python).resolve()
    project.write(".venv/pyvenv.cfg", f"home = {python.parent}\ninclude-system-site-packages = false\n")
    (project.path / ".venv/bin").mkdir()
    for name in ("python", "python3"):
        (project.path / ".venv/bin" / name).symlink_to(python)


def claim(path, quote, after, command=None, files=None, related=()):
    """`related` holds the path, the quote and the replacement of each further edit."""
    given = [{"path": name, "text": text} for name, text in (files or {}).items()]
    return finding(
        path=path,
        exact_bytes=quote,
        novelty="NEW",
        known_condition_id=None,
        repair={"before_exact": quote, "after_exact": after},
        related=[dict(zip(("path", "exact_bytes", "after_exact"), it, strict=True)) for it in related],
        reproducer=command and {"command": command, "files": given},
    )


def documents(project, *claims, flags=()):
    run = project.run(answer(*claims), prior="own")
    assert run["outcome"] == "admitted", [it["violations"] for it in run["receipt"]["findings"]]
    return project.ok("trial", run["run"], *flags)["trials"]


def reports(project, *claims, flags=()):
    return [it["receipt"]["trial"] for it in documents(project, *claims, flags=flags)]


def verdict(report):
    return report["reason"] or report["result"]


def verdicts(project, claims):
    """Try the values of `claims` in one series, and return how each ended, under its key."""
    return dict(zip(claims, map(verdict, reports(project, *claims.values())), strict=True))


def retested(project, changes):
    for path, text in changes.items():
        project.write(path, text)
    project.commit()
    project.ok("freeze", "priors/own.toml")
    (case,) = (it for it in project.ok("findings", "--all")["cases"] if it["evidence"] == "reproduced")
    return verdict(project.ok("retest", case["id"])["receipt"]["trial"])
