"""The ZIP archive around a bundle, and its `bundle.json`. Nobody signs that, so anyone with a clone can make a bundle.

The reader is not `zipfile`, which takes archives that other programs read differently: members that only a streaming
reader sees, a second name in an extra field, a stream that runs on past its stated size. What is verified must be what
`unzip` gives, so this takes only archives that have one reading.
"""

import re
import struct
import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Annotated, Final, Literal, NamedTuple

from pydantic import Field

from ledger.core.format import layout, limits, strictjson
from ledger.core.format.base import FindingId, Model, Sha256, added
from ledger.core.format.receipt import Finding
from ledger.core.quoting import shown

VERSION: Final = 2

README: Final = "README.md"
PATCH: Final = "repair.patch"
# Below this lie the index, the links, and a part of the ledger in the ledger's own layout.
FOLDER: Final = "evidence-ledger/"
INDEX: Final = f"{FOLDER}bundle.json"
LINKS: Final = f"{FOLDER}links/"

_Number = Annotated[int, Field(ge=0, le=10**9)]


BYTES: Final = 64 * limits.MIB
# Parsed JSON takes up to thirty times its size.
JSON_BYTES: Final = 8 * limits.MIB
MEMBERS: Final = 20_000
NAME_BYTES: Final = 1024

_END = struct.Struct("<4sHHHHIIH")
_CENTRAL = struct.Struct("<4sHHHHHHIIIHHHHHII")
_LOCAL = struct.Struct("<4sHHHHHIIIHH")
_STORED, _DEFLATED = 0, 8
_ENCRYPTED, _DESCRIPTOR, _UTF8 = 0x41, 0x08, 0x800
_UNIX, _FIRST_DAY = 0x314, 0x21
_KIND, _FILE, _FOLDER = 0o170000, 0o100000, 0o040000
_OTHER_NAME = 0x7075


class Attempts(Model):
    """The sender's counts: runs of this prior and of the whole ledger, and trials of this finding."""

    runs: _Number
    ledger_runs: _Number
    trials: _Number
    demonstrated: _Number
    # Those that stand against the same claim in other runs' findings.
    other_disputes: _Number = added(0)


class BundleIndex(Model):
    """`receipt` is that of the run which reported `finding`, and `trial` the receipt of one trial of it.

    `result` repeats a scanner's finding, which its receipt only counts, for a reader who cannot derive it from the log.
    """

    bundle: Literal[1, 2]
    receipt: Sha256
    finding: FindingId
    trial: Sha256 | None
    attempts: Attempts
    result: Finding | None = added(None)


class LaterVersion(ValueError):
    """A later release made this bundle."""


def encode_index(index: BundleIndex) -> bytes:
    return strictjson.dumps(index.to_json())


def parse_index(data: bytes) -> BundleIndex:
    """Raises `LaterVersion`, or another `ValueError`. An index has one spelling, so no byte of it is free."""
    fields = strictjson.loads(data)
    if isinstance(fields, dict) and type(version := fields.get("bundle")) is int and version > VERSION:
        raise LaterVersion
    index = BundleIndex.model_validate(fields)
    if encode_index(index) != data:
        raise ValueError("it is not spelled as a bundle spells it")
    return index


class BadArchive(ValueError):
    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


class _Member(NamedTuple):
    name: str
    method: int
    crc: int
    packed: int
    size: int
    offset: int


def write(members: Mapping[str, bytes], executable: Collection[str] = ()) -> bytes:
    """Keep the order of `members`, and nothing of the clock or the machine. Raises `Refused` for what `read` would."""
    admit((name, len(data)) for name, data in members.items())
    body, directory = bytearray(), bytearray()
    for name, data in members.items():
        packed, raw = zlib.compress(data, 9, -zlib.MAX_WBITS), name.encode()
        mode = _FILE | (0o755 if name in executable else 0o644)
        shared = (20, _UTF8, _DEFLATED, 0, _FIRST_DAY, zlib.crc32(data), len(packed), len(data), len(raw), 0)
        directory += _CENTRAL.pack(b"PK\1\2", _UNIX, *shared, 0, 0, 0, mode << 16, len(body)) + raw
        body += _LOCAL.pack(b"PK\3\4", *shared) + raw + packed
    return bytes(
        body + directory + _END.pack(b"PK\5\6", 0, 0, len(members), len(members), len(directory), len(body), 0)
    )


def read(data: bytes) -> dict[str, bytes]:
    """Return the files by name. Every name and size is judged before anything is unpacked. Raises `Refused`."""
    if len(data) > BYTES:
        raise _too_large(f"{BYTES:,} bytes")
    try:
        members, directory = _directory(data)
        admit((member.name, member.size) for member in members)
        streams = list(_streams(data, members, directory))
        files = {member.name: _unpack(member, stream) for member, stream in streams}
    except (struct.error, zlib.error, UnicodeDecodeError):
        raise _malformed("it is cut short or damaged") from None
    return {name: content for name, content in files.items() if not name.endswith("/")}


def as_written(members: Mapping[str, bytes]) -> dict[str, bytes]:
    """Undo what unpacking a bundle and packing it again adds: a desktop's litter, and a folder around it all."""
    kept = {name: data for name, data in members.items() if not layout.is_litter(name)}
    top = min(kept, default="").partition("/")[0] + "/"
    if INDEX not in kept and all(name.startswith(top) for name in kept):
        return {name.removeprefix(top): data for name, data in kept.items()}
    return kept


def admit(listed: Iterable[tuple[str, int]]) -> None:
    """Raise `Refused` unless files of these names and sizes are within the limits, and safe to unpack anywhere."""
    seen: set[str] = set()
    total = parsed = 0
    for name, size in listed:
        total, parsed = total + size, parsed + size * name.endswith(".json")
        if len(seen) >= MEMBERS or total > BYTES or parsed > JSON_BYTES:
            raise _too_large(f"{MEMBERS:,} files, {BYTES:,} bytes unpacked, or {JSON_BYTES:,} bytes of JSON files")
        # Some file systems do not tell capitals apart.
        folded = name.encode().lower().decode()
        if (
            re.search(r"[\x00-\x1f\x7f\\:]", name)
            or len(name.encode()) > NAME_BYTES
            or not {"", ".", "..", ".git"}.isdisjoint(folded.removesuffix("/").split("/"))
            or (size and name.endswith("/"))
        ):
            raise _unsafe(name, "is not a plain path inside the bundle")
        if folded in seen:
            raise _unsafe(name, "occurs twice")
        seen.add(folded)


def _directory(data: bytes) -> tuple[list[_Member], int]:
    """Return the members that the central directory lists, and where it begins."""
    end = len(data) - _END.size
    mark, disk, first_disk, here, count, size, start, comment = _END.unpack(data[-_END.size :].ljust(_END.size))
    if (mark, disk, first_disk, here, comment, start + size) != (b"PK\5\6", 0, 0, count, 0, end):
        raise _malformed("it is no ZIP file, is cut short, or has a comment or other data around it")
    if count > MEMBERS:
        raise _too_large(f"{MEMBERS:,} files")
    members, at = [], start
    for _ in range(count):
        mark, _, _, flags, method, _, _, crc, packed, size, named, extra, note, _, _, mode, offset = (
            _CENTRAL.unpack_from(data, at)
        )
        at += _CENTRAL.size
        if mark != b"PK\1\2" or flags & _ENCRYPTED or method not in (_STORED, _DEFLATED):
            raise _malformed("a member is damaged, encrypted, or packed by a method other than Deflate")
        name = _name(data, at, named, extra)
        if (mode >> 16) & _KIND not in (0, _FOLDER if name.endswith("/") else _FILE):
            raise _unsafe(name, "is a link or a device")
        members.append(_Member(name, method, crc, packed, size, offset))
        at += named + extra + note
    if at != end:
        raise _malformed("its directory holds more than it lists")
    return members, start


def _name(data: bytes, at: int, length: int, extra: int) -> str:
    name, fields = data[at : at + length].decode(), data[at + length : at + length + extra]
    for _ in range(16):
        if len(fields) < 4:
            return name
        kind, size = struct.unpack_from("<HH", fields)
        if kind == _OTHER_NAME and fields[9 : 4 + size] != name.encode():
            raise _unsafe(name, "has a second name")
        fields = fields[4 + size :]
    raise _malformed("a member has too many extra fields")


def _streams(data: bytes, members: list[_Member], directory: int) -> Iterator[tuple[_Member, memoryview]]:
    """The members must fill all that lies before the directory, in its order, so none overlaps and none is hidden."""
    at = 0
    for member in members:
        mark, _, flags, method, _, _, crc, packed, size, named, extra = _LOCAL.unpack_from(data, at)
        name = _name(data, at + _LOCAL.size, named, extra)
        stated, begin = (crc, packed, size), at + _LOCAL.size + named + extra
        offset, at = at, begin + member.packed
        if flags & _DESCRIPTOR:
            at += 4 * data.startswith(b"PK\7\x08", at)
            stated, at = struct.unpack_from("<III", data, at), at + 12
        if mark != b"PK\3\4" or flags & _ENCRYPTED or _Member(name, method, *stated, offset) != member:
            raise _malformed(f"{shown(member.name)} is not where and what its directory says")
        yield member, memoryview(data)[begin : begin + member.packed]
    if at != directory:
        raise _malformed("it holds data that its directory does not list")


def _unpack(member: _Member, stream: memoryview) -> bytes:
    if member.method == _STORED:
        content, whole = bytes(stream), True
    else:
        inflater = zlib.decompressobj(-zlib.MAX_WBITS)
        content = inflater.decompress(stream, member.size + 1)
        whole = inflater.eof and not inflater.unused_data
    if not whole or (len(content), zlib.crc32(content)) != (member.size, member.crc):
        raise _malformed(f"{shown(member.name)} does not have its stated size and checksum")
    return content


def _malformed(why: str) -> BadArchive:
    return BadArchive("bundle.malformed", f"This archive cannot be read: {why}. Ask for the file as it was written.")


def _unsafe(name: str, why: str) -> BadArchive:
    return BadArchive("bundle.unsafe", f"The member {shown(name, 160)} {why}. Do not unpack this archive.")


def _too_large(limit: str) -> BadArchive:
    return BadArchive("bundle.too_large", f"A bundle holds at most {limit}, and this one holds more.")
