"""The program that the relay uploads. It is text, because `verify` checks its hash and no formatter may touch it."""

from typing import Final

RUNNER: Final = b'''\
"""Run each task of tasks.json on a fresh copy of files.json, and print one line of JSON. Python 3.8 or later."""
import base64, hashlib, json, os, re, signal, subprocess, tempfile, time
from xml.etree import ElementTree

KEPT, REPORT, ENDLESS = 8 * 1024, 32 * 1024 * 1024, 64 * 1024 * 1024
UNCOLLECTED = ("collection failure", "unittest.loader._FailedTest")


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


def listing(path):
    try:
        if os.path.realpath(path) != path or not os.path.isfile(path) or os.path.getsize(path) > REPORT:
            return None
        root = ElementTree.parse(path).getroot()
    except (OSError, ElementTree.ParseError, ValueError, LookupError):
        return None
    if root.tag not in ("testsuites", "testsuite"):
        return None
    tests = []
    for case in root.iter("testcase"):
        marks = {child.tag: child.get("message") for child in case}
        status = next((it for it in ("failure", "error", "skipped") if it in marks), None)
        if status is None:
            status = "passed" if case.get("status") not in ("notrun", "disabled", "skipped") else "skipped"
        elif marks[status] in UNCOLLECTED or case.get("classname") in UNCOLLECTED:
            status = "uncollected"
        name = "::".join(filter(None, (case.get("classname"), case.get("name"))))
        tests.append((re.sub(r"[\\x00-\\x1f\\x7f]", " ", name)[:500], "failed" if status == "failure" else status))
    return "".join("%s %s\\n" % (status, name) for name, status in sorted(tests, key=lambda test: test[0]))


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
        report = task["report"] and os.path.join(cwd, task["report"])
        ended, code = attempt(task["setup"], task, top, cwd, log) if task["setup"] else ("exit", 0)
        in_setup, tests = (ended, code) != ("exit", 0), None
        if not in_setup:
            log.seek(0)
            log.truncate()
            if report and os.path.realpath(report) == report and os.path.isfile(report):
                os.remove(report)
            ended, code = attempt(task["argv"], task, top, cwd, log)
            tests = report and listing(report)
        size = os.fstat(log.fileno()).st_size
        log.seek(max(size - KEPT, 0))
        output = log.read(KEPT)
    # A cut may fall inside a secret, which could then not be masked, so the line that it falls in goes too.
    text = (output.partition(b"\\n")[2] if size > KEPT else output).decode("utf-8", "replace")
    ending = {"ended": ended, "code": code, "in_setup": in_setup}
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
