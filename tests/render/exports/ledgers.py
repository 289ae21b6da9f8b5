"""One ledger with every kind of run, made once with the real commands. Tests copy it before they change it."""

import functools
import json
import shutil
from types import SimpleNamespace

from tests.project import BAD, DRAFT, QUOTE, SOURCE, Project, answer, finding
from tests.scan import gate

HOSTILE = (
    "=cmd()|' /C calc'!A0 <script>alert(1)</script> [click](https://evil.invalid) ![i](https://evil.invalid/i.png) "
    "**bold** `tick` ```\n::error::forged\n  ::stop-commands::x\n##[error]forged @octocat #12 {0} \\[x](1) "
    "[red]rich[/] \x1b[31m\x9b\u202eevil\u2066\U000e0041\r# heading\n```\nx;=1+1 | é"
)
SECRET = "zebra-crossing"
ODD_PATH = "odd dir/é #1.py"
ODD_QUOTE = "😀 = 2\r\n::error::in_code ##[error]x ```"
ODD_SOURCE = f"\ufeffé = 1; {ODD_QUOTE}\r\nend\r\n"
REPAIRED = "        except ValueError:\n            raise"


def repair(after, before=QUOTE):
    return {"before_exact": before, "after_exact": after}


def hostile():
    texts = dict.fromkeys(("condition", "why_it_matters", "confidence_basis"), HOSTILE)
    lists = {"evidence": [HOSTILE], "not_established": [HOSTILE]}
    return answer(
        finding(**texts, **lists, repair=repair(HOSTILE), novelty="NEW", known_condition_id=None),
        finding(path=ODD_PATH, exact_bytes=ODD_QUOTE, repair=repair("fixed", ODD_QUOTE)),
        finding(path=HOSTILE, exact_bytes=HOSTILE, known_condition_id=HOSTILE),
        {"@context": "https://evil.invalid/", "@id": "urn:evil:1", "@type": "el:Review", "n": 10**400},
        [{"@id": "urn:evil:2"}],
    )


@functools.cache
def build(base):
    """The ledger lies in `audit/`, below the top of its repository, and the corpus beside it."""
    top = Project.create(base / "exports" / "repo")
    top.write(f"src/{ODD_PATH}", ODD_SOURCE)
    top.write("audit/review.toml", DRAFT.replace('"src"', '"../src"'))
    top.write("audit/gate.toml", gate.draft())
    for name, data in gate.FILES.items():
        top.write(f"audit/app/{name}", data)
    top.commit()
    project = Project(top.path / "audit")
    key, outsider = (str(base / "exports" / name) for name in ("key", "outsider"))
    for path in (key, outsider):
        project.ok("key", "show", "--create", "--key", path)
    signed = ("--key", key)
    project.ok("init", "--here", *signed)
    priors = {name: project.ok("freeze", f"{name}.toml", *signed)["sha256"] for name in ("review", "gate")}
    runs = {
        "admitted": project.run(answer(finding(repair=repair(REPAIRED))), *signed),
        "hostile": project.run(hostile(), *signed, "--session", "=session ##[error]"),
        "no_findings": project.run(answer(), *signed),
        "rejected": project.run(BAD, *signed),
        "tried": gate.run(project, flags=signed),
    }
    begun = project.ok("begin", "review", *signed)["run"]
    runs["failed"] = project.ok("finish", begun, "--failed", HOSTILE, *signed)
    tried = runs["tried"]["run"]
    trial = gate.tried(project, tried, *signed)[1]
    project.ok("approve", trial["run"], *signed)
    project.ok("review", tried, "F1", "--verdict", "refuted", "--because", HOSTILE, "--key", outsider)
    ids = {name: run["run"] for name, run in runs.items()}
    return SimpleNamespace(project=project, key=key, outsider=outsider, priors=priors, runs=runs, ids=ids, trial=trial)


def troubled(made, folder):
    """A copy with an open run and a sealed one, on the machine that holds the sealed material."""
    project = copy(made, folder)
    signed = ("--key", made.key)
    (folder / "private").mkdir()
    (folder / "private" / f"{SECRET}.py").write_text(SOURCE.replace("pass", f"pass  # {SECRET}"))
    draft = folder / "quiet.toml"
    draft.write_text(DRAFT.replace("swallowed error", SECRET))
    project.ok("freeze", draft, "--corpus", folder / "private", "--sealed", *signed)
    claim = finding(path=f"{SECRET}.py", condition=SECRET, exact_bytes=SECRET, repair=repair(SECRET * 2, SECRET))
    sealed = project.run(answer(claim), *signed, prior="quiet")
    assert sealed["outcome"] == "admitted"
    return project, sealed["run"], project.ok("begin", "review", *signed)["run"]


def copy(made, folder):
    shutil.copytree(made.project.path.parent, folder / "copy")
    return Project(folder / "copy" / "audit")


def export(project, format, *args, status=0):
    reply = project.cli("export", "--format", format, *args)
    assert reply.status == status, reply.err
    return reply.out


def lines(text):
    return [json.loads(line) for line in text.splitlines()]
