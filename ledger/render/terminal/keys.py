"""Public keys in the forms that other tools read."""

from ledger.core.format.sshsig import NAMESPACE
from ledger.store.keys.key_lists import as_pem


def pem(key: str) -> list[str]:
    return as_pem(key).splitlines()


def allowed_signer(role: str | None, key: str) -> str:
    return f'{role} namespaces="{NAMESPACE}" {key}'
