"""A bundle's archive. `zipfile` is the second opinion: what the reader takes, it must read the same."""

import io
import json
import posixpath
import struct
import zipfile
import zlib

from ledger.core.verify.bundles import archive
from tests.fuzz.catalogue import Target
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


REACHES = {"read", "bundle.malformed", "bundle.unsafe", "bundle.too_large"}
SOURCES = ["core/verify/bundles/archive.py"]
TARGETS = {
    "archives": Target(check, seeds, [None], REACHES, SOURCES, "bytes"),
    "archive_fields": Target(check_fields, field_seeds, [None], REACHES, SOURCES, "closed json"),
}
