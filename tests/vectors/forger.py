"""A bundle in the hands of its sender, who holds the key and signs whatever it likes."""

import json
import re
from contextlib import suppress

from ledger.core.format import layout, records, strictjson
from ledger.core.format.base import sha256
from ledger.core.verify.audit import Policy
from ledger.core.verify.bundles import archive, checks, readme, subject
from ledger.core.verify.bundles.archive import FOLDER, INDEX
from ledger.store.writer import make


class Forger:
    """`receipt`, `start`, `prior`, `genesis`, `trial`, `trial_start`, `challenge` and `challenge_start` name records.

    Any other name ends a path.
    """

    def __init__(self, members, signer):
        self.members, self.signer = dict(members), signer

    def path(self, name):
        if name in self.members:
            return name
        listed = json.loads(self.members[INDEX])
        if name in ("receipt", "trial"):
            return next(path for path, data in self.members.items() if sha256(data) == listed[name])
        if name in ("start", "trial_start"):
            return self.path("receipt" if name == "start" else "trial").rsplit("/", 2)[0] + "/start.json"
        if name.startswith("challenge"):
            run = next(path for path in self.members if path.endswith("/claim.json")).removesuffix("claim.json")
            end = "/start.json" if name == "challenge_start" else "/receipt.json"
            return next(path for path in self.members if path.startswith(run) and path.endswith(end))
        if name == "cited":
            return next(path for path, data in self.members.items() if data.startswith(b"def total"))
        return next(path for path in self.members if path.endswith((f"/{name}.json", f"/{name}")))

    def fields(self, name):
        return json.loads(self.members[self.path(name)])

    def id(self, name):
        return sha256(self.members[self.path(name)])

    def remove(self, *names):
        for path in [self.path(name) for name in names]:
            del self.members[path]

    def remove_record(self, name):
        folder = layout.beside(self.path(name), "")
        self.remove(*(path for path in self.members if layout.beside(path, "") == folder))

    def put(self, name, data):
        self.members[name] = data

    def replace(self, name, old, new):
        path = self.path(name)
        assert old in self.members[path]
        self.members[path] = self.members[path].replace(old, new, 1)

    def signature(self, name, change):
        path = self.path(name)
        self.members[path + ".sig"] = change(self.members[path + ".sig"], self.members[path])

    def listed(self, **changes):
        fields = self.fields(INDEX)
        fields["attempts"] |= {name: changes.pop(name) for name in list(changes) if name in fields["attempts"]}
        self.members[INDEX] = strictjson.dumps(fields | changes)

    def edit_index(self, **changes):
        fields = self.fields(INDEX)
        self.members[INDEX] = strictjson.dumps(fields | {name: fields[name] | it for name, it in changes.items()})

    def edit(self, name, changes, by=None):
        """Sign the record again with values at dotted paths changed, and all that follows it to match."""
        fields = self.fields(name) | ({"signer": by.public_key} if by else {})
        for dotted, value in changes.items():
            *above, last = (int(key) if re.fullmatch(r"-?\d+", key) else key for key in dotted.split("."))
            holder = fields
            for key in above:
                holder = holder[key]
            holder[last] = value(holder[last]) if callable(value) else value
        self.sign(name, strictjson.dumps(fields), by)

    def respell(self, name, old, new):
        data = self.members[self.path(name)]
        assert old in data
        self.sign(name, data.replace(old, new, 1))

    def evidence(self, name, file, data, **changes):
        """Change a record's evidence, and the record to match."""
        self.members[layout.beside(self.path(name), file)] = data
        item = {"name": file, "sha256": sha256(data), "size": len(data)}
        self.edit(name, {"evidence": lambda listed: [*(it for it in listed if it["name"] != file), item], **changes})

    def sign(self, name, data, by=None):
        path = self.path(name)
        old, new = sha256(self.members[path]), sha256(data)
        self.members |= {path: data, path + ".sig": (by or self.signer).sign(data)}
        self.members = {it.replace(f"/{old[:12]}/", f"/{new[:12]}/"): data for it, data in self.members.items()}
        self.members[INDEX] = self.members[INDEX].replace(old.encode(), new.encode())
        while later := [it for it in self.members if it + ".sig" in self.members and old.encode() in self.members[it]]:
            self.sign(later[0], self.members[later[0]].replace(old.encode(), new.encode()))

    def add(self, model, by=None, **fields):
        fields = {"ledger": self.id("genesis"), "parents": [self.id("receipt")]} | fields
        new = make(by or self.signer, model, **fields)
        self.members |= {FOLDER + path: data for path, data in new.files.items()}
        self.refresh()
        return new

    def review(self, by, **changes):
        fields = {"subject": self.id("receipt"), "run": self.fields("receipt")["run"], "finding": "F1", "parents": []}
        fields |= {"verdict": "refuted", "because": "I ran it.", "reclassified_as": None}
        return self.add(records.Review, by, **fields | changes)

    def change_keys(self, by=None, **changes):
        fields = {"previous": [self.id("genesis")], "root_keys": [self.signer.public_key], "run_keys": []}
        return self.add(records.KeyChange, by, **fields | {"removed": []} | changes)

    def refresh(self):
        """Write the README again if the records give one, so that it is no second fault."""
        with suppress(ValueError):
            audit = checks.examine_records(self.members, Policy())
            self.members |= readme.summary(subject.open_subject(audit, archive.parse_index(self.members[INDEX])))
