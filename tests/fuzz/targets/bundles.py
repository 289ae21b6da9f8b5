"""A bundle's archive, index and unpacked folder. `zipfile` is the second opinion on what the reader takes."""

import io
import json
import posixpath
import struct
import tempfile
import zipfile
import zlib
from contextlib import suppress
from functools import cache
from pathlib import Path

from ledger.bundles import checking
from ledger.core.errors import UsageError
from ledger.core.format import strictjson
from ledger.core.verify.audit import Policy
from ledger.core.verify.bundles import archive, checks
from tests import vectors
from tests.fuzz.catalogue import Target
from tests.fuzz.oracles import refusal
from tests.vectors import archives


def check(_, data):
    try:
        members = archive.read(data)
    except archive.BadArchive as error:
        return error.code
    for name in members:
        assert posixpath.normpath(f"/top/{name}") == f"/top/{name}" and "/.git/" not in f"/{name}/".lower(), name
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as other:
            theirs = [(_name(info), other.read(info)) for info in other.infolist() if not info.filename.endswith("/")]
    except (zipfile.BadZipFile, NotImplementedError):  # it refuses some versions and extra fields that mean nothing
        return "read"
    assert list(members.items()) == theirs
    return "read"


def _name(info):
    """A bundle's names are UTF-8, whether or not a flag says so."""
    return info.filename if info.flag_bits & 0x800 else info.filename.encode("cp437").decode()


def check_fields(_, data):
    """Changed bytes seldom keep offsets and checksums right, so this builds the archive from JSON."""
    try:
        built = _build(json.loads(data))
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError, struct.error):
        return "passed over"
    return check(None, built)


def _build(members):
    body = directory = b""
    for given in members:
        data = given["data"].encode()
        stream = (zlib.compress(data, wbits=-15) if given["method"] else data) + given["after"].encode()
        central = {"crc": zlib.crc32(data), "packed": len(stream), "size": len(data), "offset": len(body)} | given
        header, name = _header(central)
        directory += b"PK\1\2\x14\3" + header + struct.pack("<6xII", given["mode"] << 16, central["offset"]) + name
        local = central | given["local"]
        body += b"PK\3\4" + b"".join(_header(local)) + stream
        if local["flags"] & 8:
            body += given["mark"].encode() + struct.pack("<III", central["crc"], central["packed"], central["size"])
    sizes = len(members), len(members), len(directory), len(body)
    return body + directory + struct.pack("<4s4xHHII2x", b"PK\5\6", *sizes)


def _header(fields):
    name = fields["name"].encode()
    extra = b"".join(struct.pack("<HH", kind, len(text.encode())) + text.encode() for kind, text in fields["extra"])
    numbers = (fields[key] for key in ("flags", "method", "crc", "packed", "size"))
    return struct.pack("<HHH4xIIIHH", 20, *numbers, len(name), len(extra)), name + extra


def field_seeds():
    plain = {"name": "a/b", "data": "text", "method": 8, "flags": 0x800, "mode": 0o100644}
    plain |= {"extra": [], "local": {}, "after": "", "mark": "PK\7\x08"}
    for changes in (
        {"name": "a/", "data": "", "method": 0, "mode": 0o40755},
        {"name": "\xe9", "flags": 8, "local": {"crc": 0, "size": 0, "packed": 0}},
        {"name": "c", "method": 0, "extra": [[0x7075, "\1....c"], [1, "12345678"]], "local": {"extra": [[0x5455, ""]]}},
        {"name": "c", "flags": 8, "method": 0, "mark": "", "size": 4},
        {"name": "../A/B", "mode": 0o120777},
        {"name": "c", "offset": 0, "local": {"name": "d", "flags": 0x20, "method": 0}},
        {"name": "c.json", "size": 2**31},
    ):
        yield 0, json.dumps([plain, plain | changes])


def seeds():
    members = {"README.md": b"text\n" * 9, "evidence-ledger/bundle.json": b"{}"}
    return [(0, archive.write(members)), *((0, data) for _, _, data in archives.vectors(members))]


@cache
def honest(name):
    return archive.read(next(it["zip"] for it in vectors.read_bundles(name="bundles-2", only=name)))


def verified(opened):
    return checks.summarise(opened).result == "verified"


def check_index(name, data):
    """Nobody signs the index, so no other one may pass beside the same README."""
    with suppress(ValueError):
        data = strictjson.dumps(strictjson.loads(data))  # or nearly all would fail for their spelling
    members = honest(name)
    passes = verified(checks.examine_members(members | {archive.INDEX: data}, Policy()))
    assert passes == (data == members[archive.INDEX])
    return "verified" if passes else "refused"


def check_folder(top, data):
    """The payload maps names to texts, or to null for a file that is removed. A folder is judged as its archive is."""
    with tempfile.TemporaryDirectory() as folder:
        try:
            changes = {name: text if text is None else text.encode() for name, text in json.loads(data).items()}
            members = {name: it for name, it in (honest("claimed") | changes).items() if it is not None}
            packed = archive.write(members := {top + name: it for name, it in members.items()})  # no name leads out
            for name, content in archive.read(packed).items():
                Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
                Path(folder, name).write_bytes(content)
        except (ValueError, AttributeError, RecursionError, OSError):
            return "passed over"
        try:
            passes = verified(checking.load(folder, Policy()))
        except UsageError as error:
            return refusal(error, "bundle")
    assert passes == verified(checks.examine(packed, Policy()))
    assert not passes or archive.as_written(archive.read(packed)) == honest("claimed")
    return "verified" if passes else "refused"


def folder_seeds():
    litter = {".DS_Store": "", "evidence-ledger/._bundle.json": "x"}
    for changes in (litter, {"README.md": "edited"}, {"repair.patch": None}, {"evidence-ledger/links/a.json": "{}"}):
        yield from ((mode, json.dumps(changes)) for mode in (0, 1))


BASES = ["claimed", "disputed", "scanner"]
REACHES = {"read", "bundle.malformed", "bundle.unsafe", "bundle.too_large"}
SOURCES = ["core/verify/bundles/archive.py"]
TARGETS = {
    "archives": Target(check, seeds, [None], REACHES, SOURCES, "bytes"),
    "archive_fields": Target(check_fields, field_seeds, [None], REACHES, SOURCES, "closed json"),
    "indexes": Target(
        check_index,
        lambda: [(0, "{}"), *((at, honest(name)[archive.INDEX]) for at, name in enumerate(BASES))],
        BASES,
        {"verified", "refused"},
        SOURCES,
    ),
    "folders": Target(
        check_folder, folder_seeds, ["", "finding/"], {"verified", "refused"}, [*SOURCES, "core/format/layout.py"]
    ),
}
