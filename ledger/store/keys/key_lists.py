"""Lists of public keys: `allowed_signers`, `.pub` files, and what code hosts publish as text or JSON.

A list is read whole or refused. A sound line whose restriction cannot be honoured, or whose kind of key cannot sign a
record, gives no key, so reading a file never trusts more than the file does.
"""

import re
from fnmatch import fnmatchcase
from itertools import pairwise

from ledger.core.errors import UsageError
from ledger.core.format import sshkeys, sshsig, strictjson
from ledger.documents import decode, lines

_FIELD = re.compile(r'(?:[^\s"]|"(?:\\.|[^"\\])*+"?)++')
_KEY_TYPE = re.compile(r"(?:ssh|ecdsa|sk)-[a-z0-9@.-]{1,60}")
_NAMESPACES = re.compile(r'namespaces="([^"\\]*)"', re.IGNORECASE)
# What starts a line of `authorized_keys` or `known_hosts`, and would otherwise pass for a principal.
_NOT_A_PRINCIPAL = re.compile(r"=|(?:^|,)@?(?:cert-authority|revoked|verify-required)(?:,|$)", re.IGNORECASE)


class _Unusable(ValueError):
    """Why a line gives no key."""


class _Damaged(_Unusable):
    """The line may have been meant to give one."""


def read_public_keys(data: bytes, filename: str, *, restricted: bool = False) -> list[str]:
    """Return the keys that may sign records, as records spell them. `restricted` ones count too, as for a removal."""
    text = decode(data)
    if "PRIVATE KEY-----" in text or text.startswith("PuTTY-User-Key-File"):
        raise UsageError(
            "key.not_public",
            f"{filename} is a private key. Give its public half: the .pub file, or the output of `ssh-keygen -y`.",
        )
    if "BEGIN SSH2 PUBLIC KEY" in text or "BEGIN PUBLIC KEY" in text:
        raise UsageError(
            "key.none_usable", f"{filename} is not in OpenSSH's one-line format. `ssh-keygen -i` converts it."
        )
    keys: dict[str, None] = {}
    reasons, damaged = [], []
    for number, line in enumerate(_host_listing(text) or lines(text), 1):
        if line.strip() and not line.lstrip().startswith("#"):
            try:
                keys[_key_of(line, restricted)] = None
            except _Unusable as reason:
                reasons.append(f"line {number} {reason}")
                damaged += reasons[-1:] * isinstance(reason, _Damaged)
    if keys and damaged:
        message = f"{filename}: {damaged[0]}, so none of the list was used."
        raise UsageError(
            "key.list_damaged", f"{message} Each key must be whole, on one line. Mend or remove that line."
        )
    if not keys:
        why = "; ".join(reasons[:3]) + ("; and so on" if len(reasons) > 3 else "") if reasons else "it lists no key"
        raise UsageError(
            "key.none_usable",
            f"{filename} holds no usable key: {why}. Give a .pub file, an allowed_signers file or a code host's "
            f"key list. The ledger takes {sshkeys.SUPPORTED}.",
        )
    return list(keys)


def as_pem(key: str) -> str:
    """Spell a key as a PEM SubjectPublicKeyInfo, which `ssh-keygen -e` cannot do for Ed25519."""
    if sshkeys.is_hardware(key):
        raise UsageError(
            "key.unsupported", "PEM cannot hold a hardware (sk-) key. `ledger key show --public` prints it."
        )

    from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat, load_ssh_public_key

    return load_ssh_public_key(key.encode()).public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo).decode()


def _host_listing(text: str) -> list[str]:
    """Turn a code host's JSON, `[{"key": "ssh-ed25519 …"}]`, into lines."""
    try:
        entries = strictjson.loads(text.encode()) if text.lstrip().startswith("[") else []
    except ValueError:
        return []
    return [
        f'* valid-before="" {entry["key"]}' if entry.get("expires_at") else entry["key"]
        for entry in (it if isinstance(it, dict) and isinstance(it.get("key"), str) else {"key": "?"} for it in entries)
    ]


def _key_of(line: str, restricted: bool) -> str:
    fields = _FIELD.findall(line)
    for at, kind in enumerate(fields[:-1]):
        if _KEY_TYPE.fullmatch(kind) and fields[at + 1].startswith("AAAA"):
            break
    else:
        raise _Damaged("is not an OpenSSH public key")
    if any(_KEY_TYPE.fullmatch(one) and other.startswith("AAAA") for one, other in pairwise(fields[at + 2 :])):
        raise _Damaged("holds a second key")
    options = [] if restricted else fields[:at]
    if options and not _NOT_A_PRINCIPAL.search(options[0]):
        principals = options.pop(0).strip('"').split(",")
        if all(name.startswith("!") for name in principals):
            raise _Unusable("allows no principal")
    for option in options:
        _honour(option)
    key = f"{kind} {fields[at + 1]}"
    try:
        sshkeys.parse(key)
    except sshkeys.UnsupportedKey as error:
        raise _Unusable(f"is {error.what}") from None
    except sshkeys.SignatureError:
        raise _Damaged("is damaged or cut short") from None
    return key


def _honour(option: str) -> None:
    found = _NAMESPACES.fullmatch(option)
    if not found:
        raise _Unusable("has an option other than namespaces (such as cert-authority or valid-before)")
    # As in OpenSSH: `*` and `?` are the only wildcards, and a negated match wins.
    matching = [
        pattern
        for pattern in found[1].split(",")
        if fnmatchcase(sshsig.NAMESPACE, pattern.removeprefix("!").replace("[", "[[]"))
    ]
    if not matching or any(pattern.startswith("!") for pattern in matching):
        raise _Unusable(f"does not allow the namespace {sshsig.NAMESPACE}")
