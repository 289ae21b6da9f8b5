"""ZIP files with one fault each, made by `zipfile` and by changing its bytes."""

import io
import struct
import warnings
import zipfile
import zlib

MALFORMED, UNSAFE, TOO_LARGE = "bundle.malformed", "bundle.unsafe", "bundle.too_large"


class _Pipe(io.BytesIO):
    """It cannot seek, so sizes are written after the data."""

    def seek(self, *_):
        raise OSError


def zipped(members, *more, method=zipfile.ZIP_DEFLATED, buffer=io.BytesIO, comment=b""):
    stream = buffer()
    with warnings.catch_warnings(action="ignore"), zipfile.ZipFile(stream, "w") as archive:
        archive.comment = comment
        for name, data in (*members.items(), *more):
            archive.writestr(zipfile.ZipInfo(name) if isinstance(name, str) else name, data, method)
    return stream.getvalue()


def info(name, mode=0, extra=b""):
    made = zipfile.ZipInfo(name)
    made.external_attr, made.extra = mode << 16, extra
    return made


def patched(data, local, central, form, value):
    """Change a field of the last member, at these offsets in its two headers."""
    changed = bytearray(data)
    for mark, offset in ((b"PK\3\4", local), (b"PK\1\2", central)):
        if offset is not None:
            struct.pack_into(form, changed, data.rindex(mark) + offset, value)
    return bytes(changed)


def _hidden(data):
    """Take the last member out of the directory, and leave it in the file."""
    last, end = data.rindex(b"PK\1\2"), len(data) - 22
    count, _, size, start = struct.unpack_from("<HHII", data, end + 8)
    return data[:last] + struct.pack("<4sHHHHIIH", b"PK\5\6", 0, 0, count - 1, count - 1, size - (end - last), start, 0)


def vectors(members):
    """Yield a name, a code or None, and the bytes. `members` are those of an honest bundle."""
    few = {"README.md": b"text\n"}
    one, zeros = zipped(few), zipped({"zeros": bytes(1 << 20)})
    yield "stored members", None, zipped(members, method=zipfile.ZIP_STORED)
    yield "sizes after the data, and a folder", None, zipped(members, ("evidence-ledger/", b""), buffer=_Pipe)
    yield "an empty file", MALFORMED, b""
    yield "no ZIP file", MALFORMED, b"<html>Sign in to download this file.</html>"
    yield "a cut file", MALFORMED, one[:-1]
    yield "data before", MALFORMED, b"#!/bin/sh\n" + one
    yield "a comment", MALFORMED, zipped(members, comment=b"hello")
    yield "a member outside the directory", MALFORMED, _hidden(zipped(members, ("README.md", b"other")))
    yield "another method", MALFORMED, zipped(few, method=zipfile.ZIP_BZIP2)
    whole = zipped(members)
    yield "encryption", MALFORMED, patched(whole, 6, 8, "<H", 1)
    yield "a wrong checksum", MALFORMED, patched(whole, 14, 16, "<I", 1)
    yield "two names in two headers", MALFORMED, patched(whole, 30, None, "<B", ord("x"))
    yield "members that overlap", MALFORMED, patched(whole, None, 42, "<I", 0)
    longer = zipped(few, *list(members.items())[1:], ("more", bytes(1 << 20)))
    lying = patched(patched(longer, 22, 24, "<I", 1), 14, 16, "<I", zlib.crc32(b"\0"))
    yield "a stream past its stated size", MALFORMED, lying
    yield "a name that is not UTF-8", MALFORMED, patched(whole, 30, 46, "<B", 0xFF)
    yield "a bomb", TOO_LARGE, patched(zeros, 22, 24, "<I", (64 << 20) + 1)
    yield "too much JSON", TOO_LARGE, zipped({"a.json": bytes((8 << 20) + 1)})
    names = {"a path upward": "a/../../x", "an absolute path": "/x", "a backslash": "..\\x", "a drive": "C:x"}
    names |= {"git's folder": ".GIT/config", "a line break": "a\nb", "a long name": "n" * 1025}
    for what, name in (names | {"a name twice": "README.md", "a name twice but for case": "readme.md"}).items():
        yield what, UNSAFE, zipped(few, (name, b"x"))
    yield "a folder with content", UNSAFE, patched(zipped(few, ("ab", b"x")), 31, 47, "<B", ord("/"))
    yield "a link", UNSAFE, zipped(few, (info("x", 0o120777), b"../y"))
    other = struct.pack("<HHBI", 0x7075, 14, 1, zlib.crc32(b"x")) + b"README.md"
    yield "a second name", UNSAFE, zipped(few, (info("x", extra=other), b"other"))
