"""The unsigned files that a new ledger starts with."""

from ledger.core.format import layout

ATTRIBUTES = b"""\
# Records and evidence are bound by hash, so git must never convert them.
* -text -filter -ident -working-tree-encoding -export-subst -export-ignore
"""

_PRIORS = b"""\
# Priors

A prior is what was already known before an agent was run: the known conditions, the hashes of the code that it was
shown, its prompt and its limits.

- Files directly in this folder are drafts, which anyone may edit. `ledger freeze DRAFT` signs one.
- `NAME/YYYY-MM/HASH/prior.json` is a frozen version, with its signature and evidence beside it. Never edit these.
"""

_RECEIPTS = b"""\
# Receipts

Every run of an agent, failed ones too, has a signed start and a signed receipt here. To check them, install
evidence-ledger and run `ledger verify` in a full clone. `ledger log` lists the runs.

- `YYYY-MM/DD/HHMM/RUN/` holds a run: `start.json`, and `HASH/receipt.json` beside the agent's raw answer.
- `keys/` says who may sign, and `corpus/` holds the frozen code, named by hash.

"Admitted" means that a finding is well-formed and quotes real bytes. It does not mean that the finding is true: read
each receipt's `not_established`. Never edit or add files here.
"""

FILES = {
    f"{layout.PRIORS}/.gitattributes": ATTRIBUTES,
    f"{layout.PRIORS}/README.md": _PRIORS,
    f"{layout.RECEIPTS}/.gitattributes": ATTRIBUTES,
    f"{layout.RECEIPTS}/README.md": _RECEIPTS,
}

DRAFT_PATH = f"{layout.PRIORS}/example.toml"
_DRAFT = b"""\
# A draft prior. It works as it is, and its file's name becomes the prior's: ledger freeze priors/example.toml

# The folder of code to show the agent, relative to the ledger's folder. Files that git ignores are left out.
corpus = "%s"

# "inline" puts the files into the prompt. "workspace" lists them, for an agent that reads them itself.
presentation = "auto"           # inline up to 256 KiB

# include = ["*.py"]            # patterns as in .gitignore
# exclude = ["vendor/"]
# instructions = "Look at how errors are handled."

# What you already know. A finding must say whether it is one of these, or new.
# Once frozen, a condition can be superseded, but never reworded or dropped.
# [[known_conditions]]
# id = "K1"
# name = "unchecked result"
# description = "A call reports failure through its result, and the caller does not look at it."

# [limits]
# timeout = 600                 # seconds

# A command that `ledger trial` runs in a sandbox, with and without a finding's repair.
# [verification]
# argv = ["python3", "-m", "unittest"]
"""


def draft(prefix: str) -> bytes:
    """Return the first draft of a ledger that lies at `prefix`. Its corpus is the whole repository."""
    return _DRAFT % ("/".join([".."] * prefix.count("/")) or ".").encode()
