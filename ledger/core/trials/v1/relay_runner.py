"""The program that the relay uploads. It is text, because `verify` checks its hash and no formatter may touch it."""

from typing import Final

RUNNER: Final = b'''\
"""Run each task of tasks.json on a fresh copy of files.json, and print one line of JSON. Python 3.8 or later."""
import base64, hashlib, json, os, signal, subprocess, tempfile, time

KEPT, ENDLESS = 8 * 1024, 64 * 1024 * 1024


def digest(data):
    return hashlib.sha256(data).hexdigest()


def attempt(task, copy, log):
    env = {"PATH": os.environ.get("PATH", os.defpath), "HOME": os.path.dirname(copy), "LANG": "C.UTF-8"}
    try:
        child = subprocess.Popen(
            task["argv"], cwd=copy, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
        )
    except OSError as error:
        log.write(("%s: %s\\n" % (task["argv"][0], error.strerror)).encode())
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


def run(task, files):
    with tempfile.TemporaryDirectory() as top, tempfile.TemporaryFile(buffering=0) as log:
        copy = os.path.join(top, "corpus")
        os.mkdir(copy)
        for path, (data, executable) in {**files, **task["overlay"]}.items():
            target = os.path.join(copy, path)
            os.makedirs(os.path.dirname(target), exist_ok=True)
            with open(target, "xb") as stream:
                stream.write(base64.b64decode(data))
            os.chmod(target, 0o755 if executable else 0o644)
        ended, code = attempt(task, copy, log)
        log.seek(0)
        output = log.read(KEPT + 1)
    text = output[:KEPT].decode("utf-8", "replace")
    return {"name": task["name"], "ended": ended, "code": code, "output": text, "cut": len(output) > KEPT}


uploads = {}
for name in ("runner.py", "files.json", "tasks.json"):
    with open(name, "rb") as stream:
        uploads[name] = stream.read()
files, plan = json.loads(uploads["files.json"]), json.loads(uploads["tasks.json"])
if {path: [digest(base64.b64decode(data)), mode] for path, (data, mode) in files.items()} != plan["files"]:
    raise SystemExit("files.json does not hold the files that tasks.json lists")
exits = [run(task, files) for task in plan["tasks"]]
print(json.dumps({"sha256": {name: digest(data) for name, data in uploads.items()}, "exits": exits}))
'''
