"""The program that the relay uploads. It is text, because `verify` checks its hash and no formatter may touch it."""

from typing import Final

RUNNER: Final = b'''\
"""Run each task of tasks.json on a fresh copy of files.json, and print one line of JSON. Python 3.8 or later."""
import base64, glob, hashlib, json, os, re, signal, subprocess, tempfile, time
from xml.parsers import expat

KEPT, REPORT, ENDLESS = 8 * 1024, 32 * 1024 * 1024, 64 * 1024 * 1024
UNCOLLECTED = ("collection failure", "unittest.loader._FailedTest")
PASSED = ("", "run", "completed", "pass", "passed", "ok", "success")
WORST = ("uncollected", "error", "failed", "flaky", "skipped", "passed")
ANONYMOUS = ("", "pytest", "Mocha Tests", "jest tests", "vitest tests")
CONTROLS = rb"[\\x00-\\x08\\x0b\\x0c\\x0e-\\x1f]|&#(?:x0*(?:1?[0-9a-fA-F])|0*(?:[12]?[0-9]|3[01]));"


def digest(data):
    return hashlib.sha256(data).hexdigest()


def attempt(argv, task, home, cwd, log):
    env = {"PATH": os.environ.get("PATH", os.defpath), "HOME": home, "LANG": "C.UTF-8", **task["env"]}
    try:
        child = subprocess.Popen(
            argv, cwd=cwd, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
        )
    except OSError as error:
        log.write(("%s: %s\\n" % (argv[0], error.strerror)).encode())
        return "not_started", None
    deadline = time.monotonic() + task["timeout"]
    try:
        while child.poll() is None:
            if os.fstat(log.fileno()).st_size > ENDLESS:
                return "output_limit", None
            if time.monotonic() > deadline:
                return "timeout", None
            time.sleep(0.005)
        return "exit", child.returncode
    finally:
        try:
            os.killpg(child.pid, signal.SIGKILL)
        except OSError:
            pass
        child.wait()


def read_report(report):
    cases, inside = [], []

    def opens(tag, attributes):
        tag = tag.rpartition(":")[2]
        if (not inside and tag not in ("testsuites", "testsuite")) or len(inside) > 100:
            raise ValueError
        if inside and isinstance(inside[-1], tuple):
            inside[-1][1][tag] = attributes.get("message")
        if tag == "testcase":
            cases.append(([it for it in inside if isinstance(it, str)], (attributes, {})))
        inside.append(cases[-1][1] if tag == "testcase" else attributes.get("name", "") if tag == "testsuite" else None)

    def declares(name, system, public, definitions):
        if definitions:
            raise ValueError

    parser = expat.ParserCreate()
    parser.StartElementHandler, parser.EndElementHandler = opens, lambda _: inside.pop()
    parser.StartDoctypeDeclHandler = declares
    parser.Parse(report if report[:2] in (b"\\xff\\xfe", b"\\xfe\\xff") else re.sub(CONTROLS, b" ", report), True)
    tests = {}
    for number, (suites, (attributes, marks)) in enumerate(cases):
        group, status = attributes.get("classname", ""), status_of(attributes, marks)
        named = (re.sub(r"-[0-9]{14}$", "", suite)[:200] for suite in suites)
        above = (suite for suite in named if suite not in ANONYMOUS and not group.startswith(suite))
        name = "::".join(filter(None, (*above, group, attributes.get("name"))))
        key = name if suites == ["pytest"] else number
        tests[key] = name, "flaky" if key in tests and status == "passed" else status
    return tests.values()


def status_of(attributes, marks):
    words = [attributes.get(key, "").lower() for key in ("status", "result")]
    mark = next((it for it in ("failure", "error", "skipped") if it in marks), None)
    if mark:
        uncollected = marks[mark] in UNCOLLECTED or attributes.get("classname") in UNCOLLECTED
        return "uncollected" if uncollected else "failed" if mark == "failure" else mark
    if any(word.startswith(("fail", "error")) for word in words):
        return "failed"
    if any(mark.startswith(("flaky", "rerun")) for mark in marks):
        return "flaky"
    return "passed" if all(word in PASSED for word in words) else "skipped"


def listing(reports, noted=()):
    try:
        tests = [test for report in reports for test in read_report(report)] if reports else noted
    except (expat.ExpatError, ValueError, LookupError):
        return None
    plain = sorted((re.sub(r"[\\x00-\\x1f\\x7f]", " ", name)[:500], WORST.index(status)) for name, status in tests)
    return "".join("%s %s\\n" % (WORST[status], name) for name, status in plain) if reports or noted else None


def take(folder, pattern):
    found, path = [], os.path.join(glob.escape(folder), pattern)
    for name in sorted(glob.glob(path + "/*.xml", recursive=True) or glob.glob(path, recursive=True)):
        if os.path.realpath(name) == name and os.path.isfile(name) and os.path.getsize(name) <= REPORT:
            with open(name, "rb") as stream:
                found.append(stream.read(REPORT))
            os.remove(name)
    return found


def state(copy, files):
    found = {path: os.path.lexists(copy + "/" + path) and os.lstat(copy + "/" + path) for path in files}
    return {path: it and (it.st_ino, it.st_ctime_ns, it.st_size) for path, it in found.items()}


def write(copy, cwd, files):
    for folder in [cwd, *(os.path.dirname(os.path.join(copy, path)) for path in files)]:
        os.makedirs(folder, exist_ok=True)
    for path, (data, executable, link) in files.items():
        target = os.path.join(copy, path)
        if link:
            os.symlink(base64.b64decode(data), target)
            continue
        with open(target, "xb") as stream:
            stream.write(base64.b64decode(data))
        os.chmod(target, 0o755 if executable else 0o644)


def run(task, files):
    with tempfile.TemporaryDirectory() as top, tempfile.TemporaryFile(buffering=0) as log:
        copy = os.path.join(os.path.realpath(top), "corpus")
        cwd = os.path.normpath(os.path.join(copy, task["cwd"]))
        write(copy, cwd, {**files, **task["overlay"]})
        if task["observed"]:
            task["env"] = {name: value.replace("{copy}", copy) for name, value in task["env"].items()}
        ended, code = attempt(task["setup"], task, top, cwd, log) if task["setup"] else ("exit", 0)
        in_setup, tests, notes = (ended, code) != ("exit", 0), None, []
        if not in_setup:
            log.seek(0)
            log.truncate()
            report = (cwd, task["report"]) if task["report"] else (copy, ".ledger-trial/report.xml")
            take(*report), take(copy, ".ledger-trial/notes")
            before = state(copy, files)
            time.sleep(0.011 * task["observed"])
            ended, code = attempt(task["argv"], task, top, cwd, log)
            lines = b"".join(take(copy, ".ledger-trial/notes")).decode("utf-8", "replace").split("\\n")
            words = [line.split(" ", 2) for line in lines if line.startswith("test ") and not task["report"]]
            tests = listing(take(*report), [(it[2], it[1]) for it in words if len(it) == 3 and it[1] in WORST])
            notes = ["changed " + path for path, it in state(copy, files).items() if it != before[path]]
            notes = sorted({*notes, *(it for it in lines if it and not it.startswith("test "))}) * task["observed"]
        size = os.fstat(log.fileno()).st_size
        log.seek(max(size - KEPT, 0))
        output = log.read(KEPT)
    # A cut may fall inside a secret, which could then not be masked, so the line that it falls in goes too.
    text = (output.partition(b"\\n")[2] if size > KEPT else output).decode("utf-8", "replace")
    ending = {"ended": ended, "code": code, "in_setup": in_setup, "notes": notes[:1000]}
    return {"name": task["name"], "output": text, "cut": size > KEPT, "tests": tests, **ending}


uploads = {}
for name in ("runner.py", "files.json", "tasks.json"):
    with open(name, "rb") as stream:
        uploads[name] = stream.read()
files, plan = json.loads(uploads["files.json"]), json.loads(uploads["tasks.json"])
if {path: [digest(base64.b64decode(data)), mode] for path, (data, mode, _) in files.items()} != plan["files"]:
    raise SystemExit("files.json does not hold the files that tasks.json lists")
exits = [run(task, files) for task in plan["tasks"]]
seen = {}
for number, end in enumerate(exits):
    if end["tests"] and seen.setdefault(end["tests"], number) != number:
        end["tests"] = seen[end["tests"]]
print(json.dumps({"sha256": {name: digest(data) for name, data in uploads.items()}, "exits": exits}))
'''
