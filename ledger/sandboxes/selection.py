"""Choosing and fitting out a sandbox, for trials, probes and replays alike."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ledger.core.format.errors import UsageError
from ledger.core.format.frozen import Frozen
from ledger.core.format.runtime import AgentSpec
from ledger.core.format.trial import MEMORY_MIB
from ledger.sandboxes import base, toolchain
from ledger.signing import keys
from ledger.storage.vault import Vault


@dataclass(frozen=True)
class Setup:
    """What the person at this machine chose. `toolchain` and `image` stand in place of the prior's."""

    sandbox: str = base.DEFAULT
    toolchain: Sequence[Path] = ()
    image: str | None = None
    base_url: str | None = None
    model: str | None = None

    def options(
        self,
        root: Path,
        frozen: Frozen,
        *,
        own: bool,
        key: Path | None = None,
        agent: AgentSpec | None = None,
        checkout: Path | None = None,
        rules: int = 1,
    ) -> base.Options:
        """Only an operator's `own` prior may name folders of this machine, or raise the memory limit."""
        verification, agent = frozen.settings.verification, agent or frozen.settings.agent
        private, folders = _private(root, key), list(self.toolchain)
        if base.named(self.sandbox) not in ("bubblewrap", "none"):
            if folders:
                raise UsageError(
                    "usage", f"--toolchain names folders of this machine, which {self.sandbox} cannot see."
                )
        elif own and verification and not folders:
            folders = toolchain.declared(verification.toolchain, root)
        memory = verification.memory_mib if verification else MEMORY_MIB
        return base.Options(
            memory_mib=memory if own else min(memory, MEMORY_MIB),
            toolchain=toolchain.admit(folders, private),
            private=private,
            image=self.image or (verification.image if verification else None),
            base_url=self.base_url,
            model=self.model or (agent.model if agent and agent.kind == "trueforge" else None),
            checkout=checkout if rules > 1 else None,
            rules=rules,
        )


def _private(root: Path, key: Path | None) -> list[Path]:
    repositories = [folder / ".git" for folder in (root, *root.parents) if os.path.lexists(folder / ".git")]
    return toolchain.private(root, Vault("").folder, *repositories, keys.default_path(), *keys.ways_to_sign(key))
