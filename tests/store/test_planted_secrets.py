"""Wherever a secret is planted, nothing that the ledger writes repeats it. Scripts stand in for agents and scanners."""

import base64
import os
import random
import re
import string
import subprocess
import zipfile

import pytest

from tests.project import answer, finding
from tests.scan.scanners import Scanner, cases, failing, standing, start

pytestmark = pytest.mark.slow

FORMATS = ("sarif", "in-toto", "nquads", "jsonld", "markdown", "jsonl", "csv")
SECRET_SCANNER = 'run["tool"]["driver"]["name"] = "gitleaks"'
SNIPPET = 'place["region"]["snippet"] = {"text": text}'


def generated(chance, length=32):
    return "7" + "".join(chance.choices(string.ascii_letters + string.digits, k=length - 1))


def objects(project):
    """All of the ledger's branch, and every other object that is not the code's own."""

    def reached(branch):
        return set(project.git("rev-list", "--objects", "--no-object-names", branch).split())

    every = set(project.git("cat-file", "--batch-all-objects", "--batch-check=%(objectname)").split())
    ids = "\n".join(every - reached("main") | reached("ledger")).encode()
    done = subprocess.run(["git", "cat-file", "--batch"], cwd=project.path, input=ids, capture_output=True, check=True)
    assert b'"Receipt"' in done.stdout
    return {"git objects": done.stdout}


def views(project):
    """What the report, every export, every case's bundle and the terminal hold, by name."""
    (out := project.path.parent / f"views-{os.urandom(4).hex()}").mkdir()
    project.ok("report", "--out", out / "report")
    for name in FORMATS:
        project.ok("export", "--format", name, "--out", out / name)
    commands = [("findings", "--all"), ("log",), ("show", "latest")]
    for case in cases(project):
        commands.append(("show", case["id"]))
        if "error" not in project.json("bundle", case["id"], "--out", bundle := out / f"{case['id']}.zip"):
            with zipfile.ZipFile(bundle) as archive:
                archive.extractall(out / case["id"])
    found = {path.relative_to(out).as_posix(): path.read_bytes() for path in out.rglob("*") if path.is_file()}
    found["statements"] = b"".join(map(base64.b64decode, re.findall(rb'"payload": ?"([^"]+)', found["in-toto"])))
    for command in commands:
        found[" ".join(command)] = "".join(project.cli(*command, *it).out for it in ([], ["--json"])).encode()
    return found


def leaks(secrets, written):
    """Half of a secret counts too."""
    halves = ((name, half) for name, it in secrets.items() for half in (it[-16:], it[-32:-16]))
    return sorted({(name, where) for name, half in halves for where, data in written.items() if half.encode() in data})


@pytest.mark.parametrize("seed", range(int(os.environ.get("LEDGER_TEST_EXAMPLES", "3"))))
def test_no_planted_secret_is_written(repo, isolated, seed):
    chance = random.Random(seed)
    kinds = ("assigned", "login", "reported", "ignored", "untracked", "environment")
    secrets = {kind: generated(chance) for kind in kinds} | {"key": generated(chance, 64)}
    secrets |= {kind: "ghp" + f"_{generated(chance, 36)}" for kind in ("token", "noted", "logged", "answered")}
    armour = "-----{} RSA PRIVATE" + " KEY-----"
    lines = [
        f'{chance.choice(["db_password", "API_SECRET", "auth_token"])} = "{secrets["assigned"]}"',
        f'url = "postgres://shop:{secrets["login"]}@db.invalid/shop"',
        f'pem = """{armour.format("BEGIN")}\n{secrets["key"]}\n{armour.format("END")}"""',
        f'client = connect("{secrets["token"]}")',
        f'vendor = connect("zz{secrets["reported"]}")',  # which only the scanner knows for one
    ]
    files = dict.fromkeys(["app.py", "conf/settings.py"], "import os\n")
    places = []
    for number, line in enumerate(chance.sample(lines, len(lines))):
        files[path := chance.choice(sorted(files))] += f"{line}\nstep{number} = eval(text)\n"
        places += [(path, line), (path, f"step{number} = eval(text)")]
    start(repo, files | {".gitignore": ".env\n"})
    repo.write("priors/example.toml", f'corpus = "."\npresentation = "{("inline", "workspace")[seed % 2]}"\n')
    repo.write(".env", f"{chance.choice(['', 'export '])}MAIL_PASSWORD={secrets['ignored']}\n")
    repo.write("conf/local.yaml", f"password: {secrets['untracked']}\n")
    repo.write("notes.txt", f"Log in with {secrets['noted']}\n")
    secrets["signing key"] = (isolated / ".config/evidence-ledger/id_ed25519").read_text().splitlines()[4]
    env = {"DEPLOY_TOKEN": secrets["environment"]}

    def run(*command):
        assert repo.ok("scan", *command, env=env)["outcome"] in ("admitted", "rejected")

    def scanner(pattern, each, after, aside):
        """The secrets that it repeats come from a file, so that they are not in its command."""
        (said := repo.path.parent / "said").write_text(aside)
        each += f"; said = open({str(said)!r}).read(); print(said, file=sys.stderr)"
        each += '; result["message"]["text"] += " " + said'
        run("--agent", "sarif", "--", *Scanner(repo, pattern, each, after).command)

    message = 'result["message"]["text"] = f"Found {text}"'
    scanner(r"(?:zz|ghp_)\w{32,}", chance.choice([SNIPPET, message, f"{SNIPPET}; {message}"]), SECRET_SCANNER, "")
    context = 'place["contextRegion"] = {"startLine": 1, "snippet": {"text": path.read_text()}}'
    for kind in ("logged", chance.choice(sorted(secrets.keys() - {"answered"}))):
        scanner(r"eval\(", context, "", secrets[kind])
    for kind in ["", *chance.sample(sorted(secrets), 5)]:
        path, quote = chance.choice(places)
        said = f"It is {secrets.get(kind, 'bad')} here."
        field = chance.choice(["condition", "why_it_matters", "confidence_basis", "evidence", "not_established"])
        claim = finding(path=path, exact_bytes=quote, novelty="NEW", known_condition_id=None)
        run("--", *repo.says(answer(claim | {field: [said] if type(claim[field]) is list else said})))
    assert repo.codes() <= {"evidence.not_retained"}
    written = objects(repo) | views(repo)
    assert any(name.endswith("/README.md") for name in written) and b"eval(text)" in written["git objects"]
    assert leaks(secrets, written) == []


def test_a_secret_scanners_case_has_its_place_and_trips_the_gate(repo):
    secrets = {"reported": generated(random.Random(0))}
    start(repo, {"app.py": f'import shop\nshop.connect("{secrets["reported"]}")\n'})
    assert failing(Scanner(repo, r"7\w{31}", SNIPPET, SECRET_SCANNER).scan("--fail-on", "open")) == ["app.py"]
    assert [(it["line"], it["rule"]) for it in cases(repo)] == [(2, "M1")] and repo.codes() == set()
    assert leaks(secrets, objects(repo) | views(repo)) == []


def test_a_scanner_reads_a_file_that_holds_a_private_key(repo):
    secrets, kind = {"key": generated(random.Random(0), 64)}, "EC PRIVATE" + " KEY"
    pem = f"-----BEGIN {kind}-----\\n{secrets['key']}\\n-----END {kind}-----"
    start(repo, {"sign.js": f'const pem = "{pem}"\neval(x)\n'})
    Scanner(repo).scan()
    assert standing(repo) == [("sign.js", "open")] and leaks(secrets, objects(repo)) == []


@pytest.mark.parametrize("withdrawn", ["answer", "code"])
def test_no_view_repeats_what_a_withdrawn_file_held(repo, withdrawn):
    secrets = {"words": "nobody could tell that this is private"}
    line, said = (f"# {secrets['words']}", "Bad.") if withdrawn == "code" else ("# plain", secrets["words"])
    start(repo, {"app.py": f"import os\n{line}\n"})
    claim = finding(path="app.py", exact_bytes=line, why_it_matters=said, novelty="NEW", known_condition_id=None)
    repo.ok("scan", "--", *repo.says(answer(claim)))
    assert leaks(secrets, views(repo))
    files = repo.path.glob("receipts/corpus/**/*" if withdrawn == "code" else "receipts/**/response.txt")
    (path,) = (it for it in files if it.is_file() and secrets["words"] in it.read_text())
    repo.ok("withdraw", path.relative_to(repo.path), "--because", "It is private.")
    assert leaks(secrets, views(repo)) == []
