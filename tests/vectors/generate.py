"""Write the vectors of the newest versions again: `python -m tests.vectors.generate [protocols] [bundles]`.

Those of released versions are never written again. Every key is made here, and thrown away.
"""

import base64
import gzip
import hashlib
import json
import os
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

from ledger.core.format import sshkeys, sshsig
from ledger.core.format.sshkeys import string
from ledger.store.keys import signing_key
from tests.core.protocols.vectors import NEWEST
from tests.vectors import FOLDER, archives, bases, faults, protocols, texts
from tests.vectors.forger import Forger

UNCHECKED = {
    *("bundle.unchecked", "evidence.not_retained", "evidence.sealed", "evidence.withdrawn"),
    *("record.unknown_format", "run.conflict", "run.open", "signer.removed"),
}
PARTS = ("readme", "patch", "reproducer", "prompt", "decoder", "trial", "challenge")
KINDS = {"other": ["ed25519"], "rsa": ["rsa", "-b", "2048"]} | {
    f"ecdsa {bits}": ["ecdsa", "-b", bits] for bits in ("256", "384", "521")
}


def _hardware(soft):
    """A key in software that signs as a hardware key does."""
    (kind,), rest = sshkeys.strings(sshsig.key_blob(soft.public_key), 1)
    kind, application, flags = b"sk-%s@openssh.com" % kind, b"ssh:", b"\1\0\0\0\7"
    public = f"{kind.decode()} {sshkeys.encode(string(kind) + rest + string(application)).decode()}"

    def wire(data):
        signed = hashlib.sha256(application).digest() + flags + hashlib.sha256(data).digest()
        return string(kind) + sshkeys.strings(sshkeys.to_wire(soft.public_key, soft.sign_raw(signed)), 1)[1] + flags

    return SimpleNamespace(public_key=public, sign=lambda message: sshsig.sign_with(message, public, wire))


def _line(name, code, **content):
    result = "verified" if code is None else "incomplete" if code in UNCHECKED else "failed"
    part = name.partition(":")[0]
    return {"name": name, "result": result, "code": code, "part": part if part in PARTS else None, **content}


def _difference(base, members):
    changed = {name: data.decode() for name, data in members.items() if base.get(name) != data}
    return dict.fromkeys(sorted(base.keys() - members.keys())) | changed


def bundles(folder):
    others = {name: signing_key.load(bases.make_key(folder / name, *how)) for name, how in KINDS.items()}
    others |= {"sk ed25519": _hardware(others["other"]), "sk ecdsa": _hardware(others["ecdsa 256"])}
    planned, lines = list(faults.every(others)), []
    for recipe in bases.RECIPES:
        base, (members, key) = recipe.__name__, bases.record(recipe, folder)
        code = "evidence.withdrawn" if recipe is bases.withdrawn else None
        lines.append(
            _line(base, code, evidence=bases.EVIDENCE.get(recipe), base=None, members=_difference({}, members))
        )
        for name, _, code, change in (row for row in planned if row[1] == base):
            change(forger := Forger(members, signing_key.load(key)))
            lines.append(_line(name, code, base=base, members=_difference(members, forger.members)))
        for name, code, data in archives.vectors(members) if recipe is bases.plain else ():
            lines.append(_line(f"archive: {name}", code, archive=base64.b64encode(data).decode()))
    lines += [_line(name, None, base=None, members=_difference({}, it)) for name, it in bases.released(folder)]
    return gzip.compress("".join(json.dumps(line) + "\n" for line in lines).encode(), mtime=0)


def main(wanted):
    if not wanted <= {"protocols", "bundles"}:
        return __doc__
    if "protocols" in wanted:
        (FOLDER / "texts.json").write_text(json.dumps(texts.collect(), indent=1) + "\n")
        if wrong := [it for path in sorted(NEWEST.glob("*.json")) for it in protocols.rewrite(path)]:
            return "\n".join(["These cases do not give what they expect:", *wrong])
    if "bundles" in wanted:
        with tempfile.TemporaryDirectory() as scratch:
            os.environ.update(HOME=scratch, XDG_CONFIG_HOME=scratch, XDG_DATA_HOME=scratch, XDG_CACHE_HOME=scratch)
            (FOLDER / "bundles-2.jsonl.gz").write_bytes(bundles(Path(scratch)))
    return 0


if __name__ == "__main__":
    sys.exit(main(set(sys.argv[1:] or ["protocols", "bundles"])))
