"""Where each record and file lies, relative to the ledger's folder.

    priors/NAME/YYYY-MM/HASH/prior.json
    receipts/keys/HASH/genesis.json, keychange.json
    receipts/YYYY-MM/DD/HHMM/RUN/start.json
    receipts/YYYY-MM/DD/HHMM/RUN/HASH/receipt.json
    receipts/YYYY-MM/DD/HHMM/HASH/TYPE.json, for every other type
    receipts/corpus/XX/SHA256

HASH is the first 12 digits of the record's own hash, so writers never collide. A record's signature and evidence
lie beside it. Dates only keep folders small and browsable; they are never evidence of order.
"""

import re
from typing import Final, cast

from ledger.core.format.base import Record
from ledger.core.format.records import TABLE, TYPES, Prior, Receipt, Start

PRIORS = "priors"
RECEIPTS = "receipts"
FOLDERS = (PRIORS, RECEIPTS)

RUN_ID: Final = re.compile(r"[0-9]{8}-[0-9]{6}-[0-9a-f]{10}")
KEYS = "receipts/keys"
CORPUS = "receipts/corpus"
SIGNATURE = ".sig"
# How the names of the files end that the verifier looks for in history.
HISTORIC = (".json", ".json.sig")

# Evidence, by name.
DRAFT = "draft.txt"
MANIFEST = "manifest.json"
SOURCE_MANIFEST = "source-manifest.json"
PROMPT = "prompt.txt"
CASES = "cases.json"
RESPONSE = "response.txt"
STDERR = "stderr.txt"
TRACE = "trace.txt"
TOKEN = "token.tsr"
OPENING = "sealed.json"

RECORD_NAMES = frozenset(f"{name.lower()}.json" for name in TYPES)


def lineage_folder(name: str) -> str:
    # ASCII and lower case, so that no file system normalises or folds it into something else.
    return f"{PRIORS}/{re.sub(r'[^A-Za-z0-9_-]', '_', name)[:64].lower()}"


def run_folder(run: str) -> str:
    return f"{RECEIPTS}/{run[:4]}-{run[4:6]}/{run[6:8]}/{run[9:13]}/{run}"


def start_path(run: str) -> str:
    return f"{run_folder(run)}/start.json"


def corpus_path(sha256: str) -> str:
    return f"{CORPUS}/{sha256[:2]}/{sha256}"


def place(record: Record, sha256: str) -> str:
    """Return the one path at which this record may lie."""
    own, at = f"{sha256[:12]}/{record.type.lower()}.json", record.created
    match TABLE[record.type].filed:
        case "keys":
            return f"{KEYS}/{own}"
        case "lineage":
            return f"{lineage_folder(cast(Prior, record).name)}/{at[:7]}/{own}"
        case "run":
            return start_path(cast(Start, record).run)
        case "below_run":
            return f"{run_folder(cast(Receipt, record).run)}/{own}"
        case "date":
            return f"{RECEIPTS}/{at[:7]}/{at[8:10]}/{at[11:13]}{at[14:16]}/{own}"


def beside(path: str, name: str) -> str:
    """Return the path of the file `name` in the same folder as `path`."""
    return f"{path.rpartition('/')[0]}/{name}"


def is_own_folder(folder: str) -> bool:
    """Tell whether a folder lies where those of the keys, of one prior, of one run or of one other record do."""
    return folder == KEYS or folder.count("/") == (4 if folder.startswith(RECEIPTS) else 3)


def own_folder(path: str) -> str:
    """Return the own folder that holds a file, or "" if there is none."""
    parts = path.split("/")
    return next(filter(is_own_folder, ("/".join(parts[:depth]) for depth in range(1, min(len(parts), 6)))), "")


def bound_files(record: Record, path: str) -> dict[str, str]:
    """Map the path of each file that the record at `path` binds to its SHA-256."""
    files = {beside(path, item.name): item.sha256 for item in record.evidence}
    files.update((corpus_path(sha256), sha256) for sha256 in record.corpus_files)
    return files


def is_record(path: str) -> bool:
    """Tell whether a path is named like a record of a known type. Drafts, directly in `priors/`, are not."""
    return path.rpartition("/")[2] in RECORD_NAMES and not is_draft(path)


def is_draft(path: str) -> bool:
    """Tell whether a path is the user's own: anything in `priors/` but outside the folder of a frozen prior."""
    return path.startswith(f"{PRIORS}/") and path.count("/") < 4 and path not in STARTER_FILES


STARTER_FILES = frozenset(f"{folder}/{name}" for folder in FOLDERS for name in (".gitattributes", "README.md"))


def is_editor_lock(path: str) -> bool:
    """Tell whether this is named like the link that Emacs keeps beside a draft with unsaved changes."""
    return is_draft(path) and path.rpartition("/")[2].startswith(".#")


def is_litter(path: str) -> bool:
    """Tell whether a desktop left this file behind."""
    name = path.rpartition("/")[2]
    return name in (".DS_Store", "Thumbs.db", "desktop.ini", ".directory") or name.startswith("._")
