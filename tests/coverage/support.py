"""A small project in four parts, and what the tests of coverage share."""

from tests.agents.streams import EMPTY
from tests.project import Project
from tests.store.support import Agent

FOLDERS = "abcd"
FILES = [f"src/{folder}/{name}.py" for folder in FOLDERS for name in ("one", "two")]
WORKSPACE = 'presentation = "workspace"\n'


def text(name, lines=20):
    return "".join(f"# {name} {number:03}\n" for number in range(1, lines + 1))


def make(path, head="", *init):
    """Each folder fills one part."""
    path.mkdir()
    project = Project(path)
    project.git("init", "-q")
    for name in FILES:
        project.write(name, text(name))
    project.write("review.toml", f'corpus = "src"\npart_bytes = 1024\n{head}')
    project.commit()
    project.ok("init", *init)
    return project


def quiet(project):
    return Agent(project, EMPTY)


def scan(project, *args):
    return project.cli("scan", "review.toml", "--json", *args)


def parts(project, *args):
    """Return the exit status, the counts of planned, done, failed and left parts, and how many were run."""
    reply = scan(project, "--parts", *args)
    assert "parts" in reply.json, reply
    found = reply.json["parts"]
    return reply.status, tuple(found[it] for it in ("planned", "done", "failed", "left")), len(found["runs"])


def states(project, *args):
    """Leave out what is `unexamined`, and what lies outside the corpus."""
    files = project.ok("coverage", *args)["files"]
    return {it["path"]: it["state"] for it in files if it["state"] != "unexamined" and it["path"].startswith("src/")}


def each(state, files=FILES):
    return dict.fromkeys(files, state)
