"""A whole ledger as one JSON document, so that a mutated record can be signed again, with all that follows it.

A story is {"files": [text], "records": [{"fields", "seal", "published"}]}. In any string, `$k0;` stands for a key,
`$f0;` for the hash of a file, `$r0;` for that of a record and `$p0;` for its folder. `seal` is null, "sealed" or
"revealed", and `published` overwrites fields of a record after it was sealed.
"""

import contextlib
import json
import re
from functools import lru_cache

from ledger.core.format import layout, records, sealing
from ledger.core.format.base import sha256
from ledger.core.verify.tree import Commit, History, blob_id
from tests.core.verify.books import key

KEYS = ("operator", "second", "outsider")
_NAME = re.compile(r"\$[kfrp][0-9]+;")


def tell(book):
    """Turn a `Book` into a story."""
    everything = book.files | book.vault
    names = {key(name).public_key: f"$k{at};" for at, name in enumerate(KEYS)}
    told = []
    # A file may name only those before it, and a manifest names corpus files.
    files = {sha256(data): data.decode() for path, data in everything.items() if path.startswith(layout.CORPUS)}
    for at, path in enumerate(book.made):
        record, seal = records.parse(book.files[path]), None
        if record.sealed:
            opening = layout.beside(path, layout.OPENING)
            record, seal = (
                sealing.unseal(record, everything[opening]),
                "revealed" if opening in book.files else "sealed",
            )
        bound = layout.bound_files(record, path).items()
        files |= {id: everything[name].decode() for name, id in bound if name in everything}
        names |= {book.id(path): f"$r{at};", layout.beside(path, ""): f"$p{at};"}
        told.append({"fields": record.to_json(), "seal": seal, "published": {}})
    names |= {id: f"$f{at};" for at, id in enumerate(files)}
    text = json.dumps({"files": list(files.values()), "records": told})
    longest_first = sorted(names, key=len, reverse=True)
    return re.sub("|".join(map(re.escape, longest_first)), lambda found: names[found[0]], text)


@lru_cache(maxsize=1024)
def _signed(data, signer):
    return next((key(name) for name in KEYS if key(name).public_key == signer), key(KEYS[0])).sign(data)


class Staged:
    """The tree and the history of a story, with a commit for each record. Raises `ValueError` if it is no story."""

    def __init__(self, data):
        self.files, self.irregular = {}, {}
        self._names = {f"$k{at};": key(name).public_key for at, name in enumerate(KEYS)}
        self._contents, self._blobs, self._commits = {}, {}, []
        try:
            story = json.loads(data)
            for at, text in enumerate(story["files"]):
                content = self._filled(text).encode("utf-8", "surrogatepass")
                self._contents[sha256(content)], self._names[f"$f{at};"] = content, sha256(content)
            for at, told in enumerate(story["records"]):
                self._add(at, told)
        except (LookupError, TypeError, AttributeError, RecursionError) as error:
            raise ValueError("not a story") from error
        self.history = History("full", commits=lambda: self._commits, blobs=lambda ids: map(self._blobs.get, ids))

    def _filled(self, text):
        return _NAME.sub(lambda found: self._names.get(found[0], "0" * 64), text)

    def _add(self, at, told):
        fields, changes = json.loads(self._filled(json.dumps([told["fields"], told["published"]])))
        for item in fields["evidence"]:
            if item["sha256"] in self._contents and item["size"]:  # so that a changed file is still bound
                item["size"] = len(self._contents[item["sha256"]])
        whole = opening = None
        with contextlib.suppress(ValueError):
            whole = records.validate(fields)
            if told["seal"]:
                public, opening = sealing.seal(whole, "5a" * 32)
                fields = public.to_json()
        data = json.dumps(fields | changes).encode()
        try:
            path = layout.place(records.parse(data), sha256(data))
        except ValueError:
            path = f"receipts/2027-01/01/0000/{at}/receipt.json"
        new = {path: data, path + layout.SIGNATURE: _signed(data, str((fields | changes).get("signer")))}
        if whole and told["seal"] != "sealed":
            bound = layout.bound_files(whole, path).items()
            new |= {name: self._contents[id] for name, id in bound if id in self._contents}
            new |= {layout.beside(path, layout.OPENING): opening} if opening else {}
        self._commit(new)
        self._names |= {f"$r{at};": sha256(data), f"$p{at};": layout.beside(path, "")}

    def _commit(self, new):
        self.files |= new
        ids = {path: blob_id(data, "sha1") for path, data in new.items()}
        self._blobs |= {ids[path]: data for path, data in new.items()}
        parents = [commit.id for commit in self._commits[-1:]]
        self._commits.append(Commit(f"{len(self._commits):040x}", parents, sorted(ids.items())))
