"""Choosing and fitting out a sandbox, for trials, probes and replays alike."""

import os
import re
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from ledger.core.errors import UsageError
from ledger.core.format.prior import Settings
from ledger.core.format.runtime import AgentSpec
from ledger.core.format.trial import MEMORY_MIB
from ledger.options import Setup
from ledger.sandboxes import base, toolchains
from ledger.store.keys import signing_key
from ledger.store.vault import Vault

_KERNEL = ("/proc", "/sys", "/dev", "/run")
_NEVER = ("/etc", "/tmp", "/var", "/home", "/corpus")
_SHARED = ("~/.local", "~/.cargo", "~/.m2", "~/.docker")
_CREDENTIALS = (".ssh", ".gnupg", ".aws", ".config")


def settings_for(
    setup: Setup,
    root: Path,
    settings: Settings,
    *,
    own: bool,
    key: Path | None = None,
    agent: AgentSpec | None = None,
    checkout: Path | None = None,
    files: Collection[str] = (),
) -> base.SandboxSettings:
    """Only an operator's `own` prior may name folders of this machine, or raise the memory limit.

    The tools that the `files` of a copy need are found, and come after those that were named.
    """
    verification, agent = settings.verification, agent or settings.agent
    private, folders = _private(root, key), list(setup.toolchain)
    if setup.sandbox not in ("bubblewrap", "none"):
        if folders:
            raise UsageError("usage", f"--toolchain names folders of this machine, which {setup.sandbox} cannot see.")
    elif own and verification and not folders:
        folders = declared(verification.toolchain, root)
    found = toolchains.find(files if setup.sandbox in ("bubblewrap", "none") else (), checkout)
    admitted, homes = admit(folders, private), [_real(Path(it).expanduser()) for it in _SHARED]
    for folder in found.folders:
        with suppress(UsageError):  # what was only found is left out if it would show too much
            admitted += [it for it in admit([folder], [*private, *homes]) if it not in admitted]
    memory = verification.memory_mib if verification else MEMORY_MIB
    return base.SandboxSettings(
        memory_mib=memory if own else min(memory, MEMORY_MIB),
        toolchain=admitted,
        private=private,
        image=setup.image or (verification.image if verification else None),
        base_url=setup.base_url,
        model=setup.model or (agent.model if agent and agent.kind == "trueforge" else None),
        checkout=checkout,
        lent=found.lent,
        env=found.env,
        cache=base.BuildCache(found.warm) if found.warm else None,
    )


def _private(root: Path, key: Path | None) -> list[Path]:
    repositories = [folder / ".git" for folder in (root, *root.parents) if os.path.lexists(folder / ".git")]
    return private(root, Vault("").folder, *repositories, signing_key.default_path(), *signing_key.ways_to_sign(key))


def private(*more: Path) -> list[Path]:
    """Return what no toolchain may contain: the home folder, its usual credentials, and `more`."""
    home = Path(os.path.expanduser("~"))
    return [_real(path) for path in (home, *(home / name for name in _CREDENTIALS), *more)]


def declared(entries: Iterable[str], ledger: Path) -> list[Path]:
    """Find a prior's `toolchain` on this machine. Only for the prior's own operator, never for a reader."""
    folders = []
    for entry in entries:
        if not entry.startswith("$"):
            folders.append(ledger / entry)
        elif value := os.environ.get(entry[1:]):
            folders.append(Path(value))
        else:
            message = f"The prior's toolchain names {entry}, which is not set. Set it, or give --toolchain instead."
            raise UsageError("toolchain.missing", message)
    return folders


def admit(folders: Iterable[Path], hidden: Sequence[Path]) -> list[Path]:
    """Resolve the folders, add the Python behind each virtual environment, and refuse any that shows too much."""
    admitted: list[Path] = []
    for given in folders:
        if not os.path.isdir(given):
            raise UsageError("toolchain.missing", f"The toolchain folder {given} does not exist.")
        for folder in (_real(given), *_interpreters(given)):
            _refuse_if_revealing(folder, hidden)
            if folder not in admitted:
                admitted.append(folder)
    return admitted


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def _interpreters(folder: Path) -> list[Path]:
    if not os.path.isfile(folder / "pyvenv.cfg") or not os.path.islink(folder / "bin/python"):
        return []
    python = _real(folder / "bin/python")
    prefix = python.parent.parent
    # The link is the folder's own claim, so it counts only if it leads to a Python installation.
    installed = re.match("python|pypy", python.name) and any(prefix.glob("lib*/*/os.py"))
    return [prefix] if installed and prefix != Path("/") and not prefix.is_relative_to("/usr") else []


def _refuse_if_revealing(folder: Path, hidden: Sequence[Path]) -> None:
    if top := next((top for top in _KERNEL if folder.is_relative_to(top)), None):
        message = f"The toolchain folder {folder} lies in {top}, which a sandbox never shows. Move the tools elsewhere."
        raise UsageError("toolchain.too_wide", message)
    if shown := [path for path in (*hidden, *map(Path, _NEVER)) if path.is_relative_to(folder)]:
        message = (
            f"The toolchain folder {folder} would show {shown[0]} to the agent's code. "
            "Name the narrowest folder that holds the tools."
        )
        raise UsageError("toolchain.too_wide", message)
