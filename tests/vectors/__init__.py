"""Reading the conformance vectors in `docs/spec/vectors/`. `generate` writes the newest."""

import base64
import gzip
import json

from ledger.core.verify.bundles import archive
from tests.project import ROOT

FOLDER = ROOT / "docs" / "spec" / "vectors"


def read_bundles(data=None, name="bundles", only=None):
    """Return each vector with its ZIP file's bytes under `zip`, or `only` one that has no base."""
    lines = gzip.decompress(data or (FOLDER / f"{name}.jsonl.gz").read_bytes()).splitlines()
    vectors, members = [it for it in map(json.loads, lines) if only in (None, it["name"])], {None: {}}
    for vector in vectors:
        if "archive" in vector:
            vector["zip"] = base64.b64decode(vector["archive"])
        else:
            given = members[vector["base"]] | vector["members"]
            members[vector["name"]] = {name: text for name, text in given.items() if text is not None}
            vector["zip"] = archive.write({name: text.encode() for name, text in members[vector["name"]].items()})
    return vectors


def read_answers(data=None):
    """Return the prior that all share, and each vector with its raw answer's bytes under `raw`."""
    prior, *vectors = map(json.loads, (data or (FOLDER / "answers.jsonl").read_bytes()).splitlines())
    for vector in vectors:
        vector["raw"] = base64.b64decode(vector["base64"]) if "base64" in vector else vector["answer"].encode()
    return prior, vectors
