"""Which variables, flags and files look as if they hold a secret."""

import os
import re
from collections.abc import Iterator, Mapping
from itertools import pairwise
from urllib.parse import unquote

MIN_LENGTH = 6

_ENDINGS = ("TOKEN", "SECRET", "PASSWORD", "PASSWD", "PASSPHRASE", "APIKEY", "ACCESSKEY", "SECRETKEY", "PRIVATEKEY")
_WORDS = frozenset({"SECRETS", "CREDENTIAL", "CREDENTIALS", "CREDS", "AUTHORIZATION", "BEARER", "SSHPASS", "WEBHOOK"})
# These also have innocent uses (AUTH_MODE, PASS_THROUGH, GIT_CONFIG_KEY_0), so they count only as the last word.
_LAST_WORDS = frozenset({"KEY", "KEYS", "PASS", "PWD", "PW", "PAT", "AUTH", "JWT", "COOKIE", "DSN"})
_QUALIFIERS = frozenset(
    {"B64", "BASE64", "HEX", "JSON", "PEM", "PROD", "DEV", "TEST", "STAGING", "OLD", "NEW", "VALUE"}
)
_HARMLESS_KEYS = frozenset({"PUBLIC", "PUB", "CACHE", "SORT", "PRIMARY", "PARTITION", "CONFIG", "PROJECT", "LEDGER"})
# A last word that says the value is about a secret, and is not one.
_ABOUT = frozenset(
    "BACKEND BUDGET CMD COMMAND COUNT DIR ENABLED ENDPOINT ENV EXPIRATION EXPIRY FILE HELPER HOST ID "  # noqa: SIM905
    "LENGTH LIMIT METHOD MODE NAME PATH PROVIDER REGION SOCK SOURCE STDIN STORE TIMEOUT TTL TYPE URI URL USER "
    "USERNAME VAR VERSION".split()
)
# What people set where a program insists on a value. They are ordinary words, and an answer may well use them.
_PLACEHOLDERS = frozenset(
    "<secret> anything api_key api-key apikey bearer changeme default disabled enabled example include "  # noqa: SIM905
    "lm-studio no-key not-needed ollama optional passphrase password placeholder postgres redacted required "
    "secret testing undefined unused x-oauth-basic".split()
)

URL_CREDENTIALS = r"://([^\s/?#\"'<>]{1,2048})@"
URL_PARAMETER = r"[?&;]([A-Za-z_-]{1,40})=([^\s&;#\"'<>\\]++)"


def is_secret_name(name: str) -> bool:
    """Tell whether a variable, flag or header of this name is likely to hold a secret."""
    words = re.findall(r"[A-Z0-9]+", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).upper())
    while len(words) > 1 and (words[-1].isdigit() or words[-1] in _QUALIFIERS):
        words.pop()
    if not words or words == ["PWD"]:
        return False
    if words[-1] in _ABOUT:
        return words[-2:] in (["WEBHOOK", "URL"], ["SECRET", "ID"])  # each is a credential by itself
    if any(word in _WORDS or word.rstrip("0123456789").endswith(_ENDINGS) for word in words):
        return True
    if any(pair in (("API", "KEY"), ("ACCESS", "KEY"), ("PRIVATE", "KEY")) for pair in pairwise(words)):
        return True
    return words[-1] in _LAST_WORDS and not (words[-1].startswith("KEY") and _HARMLESS_KEYS.intersection(words))


def is_secret_parameter(name: str) -> bool:
    return is_secret_name(name) or name.lower().endswith(("signature", "sig"))


def secret_values(env: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """Yield each secret in an environment, and each part that is a secret by itself, with its variable's name."""
    for name, value in env.items():
        if len(value) >= MIN_LENGTH:
            for part in _parts(name, value.strip()):
                trivial = part.lower() in _PLACEHOLDERS or (len(part) < 8 and part.replace(".", "").isdigit())
                if len(part) >= MIN_LENGTH and not trivial:
                    yield name, part


def _parts(name: str, value: str) -> Iterator[str]:
    if "://" in value:
        for credentials in re.findall(URL_CREDENTIALS, value):
            user, _, password = credentials.partition(":")
            # A long user name is a token, as in https://TOKEN@host.
            for part in (password, user) if len(user) >= 20 else (password,):
                yield from (part, unquote(part))
    if "=" in value:  # a URL's query, or a connection string
        for key, part in re.findall(URL_PARAMETER, value):
            if is_secret_parameter(key) and not _is_path(part):
                yield from (part, unquote(part))
    if "PRIVATE KEY-----" in value or (is_secret_name(name) and not _is_path(value)):
        yield value
        yield value.strip("\"'")
        if re.search(r"[\s,]", value):  # "Bearer X", a list of keys, the lines of a key file
            pieces = re.split(r"[\s,\"']+|\\n", value)
            yield from (piece for piece in pieces if re.fullmatch(r"(?=.*[0-9])[\w+/=.~-]{16,}", piece))


def _is_path(value: str) -> bool:
    # A random key may begin with a slash too, so a path must exist or have a file name's suffix.
    if not value.startswith(("/", "~/", "./", "../")) or "\0" in value:
        return False
    return os.path.exists(os.path.expanduser(value)) or bool(re.search(r"/[\w.-]*\.[a-z0-9]{2,5}$", value))


_FILES = frozenset(
    ".env .envrc .git-credentials .htpasswd .my.cnf .netrc .pgpass .pypirc .s3cfg .vault-token _netrc "  # noqa: SIM905
    "id_dsa id_ecdsa id_ecdsa_sk id_ed25519 id_ed25519_sk id_rsa master.key .credentials.json".split()
)
_SUFFIXES = (".env", ".jks", ".kdbx", ".keystore", ".p12", ".pfx", ".ppk", ".tfstate", ".tfstate.backup")
_IN_FOLDERS = (
    "/.aws/credentials",
    "/.cargo/credentials.toml",
    "/.codex/auth.json",
    "/.docker/config.json",
    "/.gem/credentials",
    "/.kube/config",
    "/.streamlit/secrets.toml",
)
_TEMPLATES = frozenset({"example", "examples", "sample", "template", "tmpl", "tpl", "dist", "defaults", "schema"})
# The armour and the start of a body: code that only mentions the armour is no key.
_KEY_BLOCK = (
    rb"PRIVATE KEY(?: BLOCK)?-----(?:[\s\"'+,]|\\[rn]){1,80}+(?:[A-Za-z0-9+/]{40}|Proc-Type:|Version:|Comment:)"
)


def is_secret_file(path: str, head: bytes) -> bool:
    """Tell whether a file should stay out of a corpus, from its slash-separated path and its first bytes."""
    name = path.rpartition("/")[2].lower()
    if name in _FILES:
        return True
    if name.startswith((".env.", ".env-", ".env_")) or name.endswith(_SUFFIXES):
        if _TEMPLATES.isdisjoint(re.split(r"[._-]", name)):
            return True
    elif name in (".npmrc", ".yarnrc.yml"):
        if re.search(rb"(?i)(?:_auth|authtoken|_password)\s*[=:]\s*+[\"']?+[^$\s]", head):
            return True
    elif f"/{path}".endswith(_IN_FOLDERS):
        return True
    return b"PRIVATE KEY" in head and re.search(_KEY_BLOCK, head) is not None
