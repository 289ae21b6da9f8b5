"""The program that the relay uploads. It is text, because `verify` checks its hash and no formatter may touch it."""

from typing import Final

RUNNER: Final = b'''\
"""Run each task of tasks.json on a fresh copy of files.json, and print one line of JSON. Python 3.8 or later."""
import base64, hashlib, json, os, re, signal, subprocess, tempfile, time
from xml.parsers import expat

KEPT, REPORT, ENDLESS = 8 * 1024, 32 * 1024 * 1024, 64 * 1024 * 1024
UNCOLLECTED = ("collection failure", "unittest.loader._FailedTest")
PASSED = ("", "run", "completed", "pass", "passed", "ok", "success")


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


def listing(report):
    cases, inside = [], []

    def opens(tag, attributes):
        tag = tag.rpartition(":")[2]
        if not inside and tag not in ("testsuites", "testsuite"):
            raise ValueError
        if inside and inside[-1]:
            inside[-1][1][tag] = attributes.get("message")
        inside.append((attributes, {}) if tag == "testcase" else None)
        if inside[-1]:
            cases.append(inside[-1])

    def declares(name, system, public, definitions):
        if definitions:
            raise ValueError

    parser = expat.ParserCreate()
    parser.StartElementHandler, parser.EndElementHandler = opens, lambda _: inside.pop()
    parser.StartDoctypeDeclHandler = declares
    try:
        parser.Parse(report, True)
    except (expat.ExpatError, ValueError, LookupError):
        return None
    tests = sorted((test(*case) for case in cases), key=lambda found: found[0])
    return "".join("%s %s\\n" % (status, name) for name, status in tests)


def test(attributes, marks):
    words = [attributes.get(key, "").lower() for key in ("status", "result")]
    mark = next((it for it in ("failure", "error", "skipped") if it in marks), None)
    if mark:
        uncollected = marks[mark] in UNCOLLECTED or attributes.get("classname") in UNCOLLECTED
        status = "uncollected" if uncollected else "failed" if mark == "failure" else mark
    elif any(word.startswith(("fail", "error")) for word in words):
        status = "failed"
    else:
        status = "passed" if all(word in PASSED for word in words) else "skipped"
    name = "::".join(filter(None, (attributes.get("classname"), attributes.get("name"))))
    return re.sub(r"[\\x00-\\x1f\\x7f]", " ", name)[:500], status


def reported(path):
    try:
        if os.path.realpath(path) != path or not os.path.isfile(path) or os.path.getsize(path) > REPORT:
            return None
        with open(path, "rb") as stream:
            return listing(stream.read(REPORT))
    except OSError:
        return None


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
            tests = report and reported(report)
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
