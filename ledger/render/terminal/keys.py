"""Public keys in the forms that other tools read."""

from ledger.core.format.keyfiles import as_pem
from ledger.core.format.sshsig import NAMESPACE


def pem(key: str) -> list[str]:
    return as_pem(key).splitlines()


def allowed_signer(role: str | None, key: str) -> str:
    return f'{role} namespaces="{NAMESPACE}" {key}'
