"""The conformance vectors, read as their README says, and the checker's core in Node."""

import base64
import gzip
import io
import json
import shutil
import subprocess
import zipfile
from functools import cache
from pathlib import Path

import pytest

FOLDER = Path(__file__).parents[3] / "docs/spec/vectors"
# What needs the version of a protocol or of the format.
RECOMPUTED = {
    *("challenge.mismatch", "disclosure.mismatch", "prior.mismatch", "prompt.mismatch", "prompt.withheld_word"),
    *("receipt.mismatch", "receipt.not_established", "record.malformed", "record.unknown_format"),
    *("reveal.mismatch", "run.mismatch", "trial.mismatch"),
}


def encoded(data):
    return base64.b64encode(data).decode()


def pack(members, method=zipfile.ZIP_DEFLATED, level=None):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", method, compresslevel=level) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return packed.getvalue()


def unpack(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


@cache
def bundles():
    """Each vector by name, with its `archive` as bytes and what the checker must say of it."""
    vectors = {}
    lines = b"".join(gzip.decompress((FOLDER / f"{name}.jsonl.gz").read_bytes()) for name in ("bundles", "bundles-2"))
    for vector in map(json.loads, lines.splitlines()):
        if "archive" in vector:
            vector["archive"] = base64.b64decode(vector["archive"])
        else:
            members = (vectors[vector["base"]]["members"] if vector["base"] else {}) | vector["members"]
            vector["members"] = {name: text for name, text in members.items() if text is not None}
            vector["archive"] = pack(vector["members"])
        vectors[vector["name"]] = vector
    return vectors


def page_agrees(vector, result, codes):
    """The page may pass only what `verify` passes, or faults by recomputing. It may withhold a pass, and says why."""
    if vector["code"] in RECOMPUTED or vector["name"] in ("disclosed", "no prior"):
        return result != "verified" or vector["code"] in RECOMPUTED
    return result == vector["result"] and "checker.stopped" not in codes


def with_a_changed_byte(archive):
    """For each member that has bytes, the bundle packed again with one bit of that member changed."""
    members = unpack(archive)
    for name, data in members.items():
        if data:
            changed = bytearray(data)
            changed[len(data) // 2] ^= 1
            yield name, pack(members | {name: bytes(changed)})


def in_node(jobs):
    if not shutil.which("node"):
        pytest.skip("needs node")
    lines = "".join(json.dumps(job) + "\n" for job in jobs)
    done = subprocess.run(["node", Path(__file__).with_name("run.mjs")], input=lines.encode(), capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return [json.loads(line) for line in done.stdout.splitlines()]


def check(archives):
    return in_node({"archive": encoded(archive)} for archive in archives)
