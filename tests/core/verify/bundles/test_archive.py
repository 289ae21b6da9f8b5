"""Each field of a ZIP file by itself, and each limit at its bound."""

import io
import struct
import zipfile
import zlib

import pytest

from ledger.core.verify.bundles import archive
from tests.vectors.archives import MALFORMED, TOO_LARGE, UNSAFE, info, patched, zipped

FILES = {"a": b"text"}
ONE = zipped(FILES)
END = len(ONE) - 22


def refusal(data):
    with pytest.raises(archive.BadArchive) as caught:
        archive.read(data)
    return caught.value.code


def deflated(stream):
    """Return an archive that gives this stream for the one file."""
    data = patched(zipped({"a": stream}, method=zipfile.ZIP_STORED), 8, 10, "<H", 8)
    return patched(patched(data, 22, 24, "<I", 4), 14, 16, "<I", zlib.crc32(b"text"))


@pytest.mark.parametrize("offset", [0, 4, 6, 8, 12, 20], ids=["mark", "disk", "first", "here", "size", "comment"])
def test_a_wrong_field_in_the_last_record(offset):
    data = bytearray(ONE)
    data[END + offset] ^= 1
    assert refusal(bytes(data)) == MALFORMED


@pytest.mark.parametrize(
    ("local", "central", "value"),
    [(2, None, 0), (None, 2, 0), (6, None, 1), (None, 8, 1), (8, 10, 9), (22, 24, 5)],
    ids=["local mark", "central mark", "local encryption", "central encryption", "method", "size"],
)
def test_a_wrong_field_in_a_header(local, central, value):
    assert refusal(patched(ONE, local, central, "<H", value)) == MALFORMED


def test_data_at_the_end_of_the_directory():
    data = bytearray(ONE[:END] + b"x" + ONE[END:])
    data[-10] += 1
    assert refusal(bytes(data)) == MALFORMED


def test_a_stream_ends_where_its_member_does():
    packer = zlib.compressobj(wbits=-zlib.MAX_WBITS)
    unfinished = packer.compress(b"text") + packer.flush(zlib.Z_SYNC_FLUSH)
    whole = unfinished + packer.flush()
    assert archive.read(deflated(whole)) == FILES
    assert refusal(deflated(unfinished)) == refusal(deflated(whole + b"x")) == MALFORMED


def test_extra_fields():
    def with_extra(extra):
        return zipped({}, (info("a", extra=extra), b"text"))

    idle, same = struct.pack("<HH", 0xCAFE, 0), struct.pack("<HHBI", 0x7075, 6, 1, zlib.crc32(b"a")) + b"a"
    assert archive.read(with_extra(idle * 15)) == archive.read(with_extra(same)) == FILES
    assert refusal(with_extra(idle * 16)) == MALFORMED
    assert refusal(with_extra(struct.pack("<HH", 0x7075, 0))) == UNSAFE


def test_a_folder_may_say_that_it_is_one():
    assert archive.read(zipped(FILES, (info("d/", 0o040755), b""))) == FILES


@pytest.mark.parametrize(
    ("limit", "data", "most"),
    [
        ("BYTES", ONE, len(ONE)),
        ("BYTES", zipped({"a": bytes(999)}), 999),
        ("JSON_BYTES", zipped({"a.json": b"{}"}), 2),
        ("MEMBERS", ONE, 1),
        ("NAME_BYTES", ONE, 1),
    ],
    ids=["packed", "unpacked", "JSON", "members", "name"],
)
def test_a_limit_may_be_reached_and_not_passed(monkeypatch, limit, data, most):
    monkeypatch.setattr(archive, limit, most)
    assert archive.read(data)
    monkeypatch.setattr(archive, limit, most - 1)
    assert refusal(data) == (UNSAFE if limit == "NAME_BYTES" else TOO_LARGE)


def test_too_many_members_are_refused_before_any_is_read_or_written(monkeypatch):
    monkeypatch.setattr(archive, "MEMBERS", 0)
    assert refusal(patched(ONE, None, 2, "<H", 0)) == TOO_LARGE
    with pytest.raises(archive.BadArchive, match="at most 0 files"):
        archive.write(FILES)


def test_only_the_files_named_are_executable():
    written = zipfile.ZipFile(io.BytesIO(archive.write({"a": b"", "b": b""}, executable=["b"])))
    assert [member.external_attr >> 16 for member in written.infolist()] == [0o100644, 0o100755]
