"""A bundle's archive. `zipfile` is the second opinion: what the reader takes, it must read the same."""

import io
import zipfile

from ledger.core.bundles import archive
from tests.fuzz.catalogue import Target
from tests.vectors import archives


def check(_, data):
    try:
        members = archive.read(data)
    except archive.Refused as error:
        return error.code
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as other:
            theirs = [other.read(info) for info in other.infolist() if not info.filename.endswith("/")]
    except (zipfile.BadZipFile, NotImplementedError):  # it refuses some versions and extra fields that mean nothing
        return "read"
    assert list(members.values()) == theirs
    return "read"


def seeds():
    members = {"README.md": b"text\n" * 9, "evidence-ledger/bundle.json": b"{}"}
    return [(0, archive.write(members)), *((0, data) for _, _, data in archives.vectors(members))]


REACHES = {"read", "bundle.malformed", "bundle.unsafe", "bundle.too_large"}
TARGETS = {"archives": Target(check, seeds, [None], REACHES, ["core/bundles/archive.py"], "bytes")}
