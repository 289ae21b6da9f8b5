"""Which variables, flags and files look as if they hold a secret."""

import re
from itertools import pairwise

_ENDINGS = ("TOKEN", "SECRET", "PASSWORD", "PASSWD", "PASSPHRASE", "APIKEY", "ACCESSKEY", "SECRETKEY", "PRIVATEKEY")
_WORDS = frozenset({"SECRETS", "CREDENTIAL", "CREDENTIALS", "CREDS", "AUTHORIZATION", "BEARER", "SSHPASS", "WEBHOOK"})
# These also have innocent uses (AUTH_MODE, PASS_THROUGH, GIT_CONFIG_KEY_0), so they count only as the last word.
_LAST_WORDS = frozenset({"KEY", "KEYS", "PASS", "PWD", "PW", "PAT", "AUTH", "JWT", "COOKIE", "DSN"})
_QUALIFIERS = frozenset(
    {
        "B64",
        "BASE64",
        "HEX",
        "JSON",
        "PEM",
        "PROD",
        "DEV",
        "TEST",
        "STAGING",
        "LIVE",
        "PRODUCTION",
        "OLD",
        "NEW",
        "VALUE",
    }
)
_HARMLESS_KEYS = frozenset({"PUBLIC", "PUB", "CACHE", "SORT", "PRIMARY", "PARTITION", "CONFIG", "PROJECT", "LEDGER"})
# A last word that says the value is about a secret, and is not one.
_ABOUT = frozenset(
    "BACKEND BUDGET CLASS CMD COMMAND COUNT DIR ENABLED ENDPOINT ENV EXPIRATION EXPIRY FILE HASHER HELPER HOST ID "  # noqa: SIM905
    "LENGTH LIMIT METHOD MODE NAME NAMESPACE PATH POLICY PROVIDER REGION SOCK SOURCE STDIN STORE TIMEOUT TTL TYPE "
    "TEMPLATE URI URL USER USERNAME VAR VERSION".split()
)

URL_CREDENTIALS = r"://([^\s/?#\"'<>]{1,2048})@"
URL_PARAMETER = r"[?&;]([A-Za-z_-]{1,40})=([^\s&;#\"'<>\\]++)"


def words_of(name: str) -> list[str]:
    """Split a name into words, without a number or a qualifier at its end."""
    words = re.findall(r"[A-Z0-9]+", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).upper())
    while len(words) > 1 and (words[-1].isdigit() or words[-1] in _QUALIFIERS):
        words.pop()
    return words


def is_secret_name(name: str) -> bool:
    """Tell whether a variable, flag or header of this name is likely to hold a secret."""
    words = words_of(name)
    if not words or words == ["PWD"]:
        return False
    if words[-1] in _ABOUT:
        return words[-2:] in (["WEBHOOK", "URL"], ["SECRET", "ID"])  # each is a credential by itself
    if any(map(_is_secret_word, words)):
        return True
    if any(pair in (("API", "KEY"), ("ACCESS", "KEY"), ("PRIVATE", "KEY")) for pair in pairwise(words)):
        return True
    return words[-1] in _LAST_WORDS and not (words[-1].startswith("KEY") and _HARMLESS_KEYS.intersection(words))


def only_mentions_a_secret(name: str) -> bool:
    """Tell whether the last word, which says what a value is, is some other word."""
    return not any(_is_secret_word(word) or word in _LAST_WORDS for word in words_of(name)[-1:])


def _is_secret_word(word: str) -> bool:
    return word in _WORDS or word.rstrip("0123456789").endswith(_ENDINGS)


def is_secret_parameter(name: str) -> bool:
    return is_secret_name(name) or name.lower() == "pwd" or name.lower().endswith(("signature", "sig"))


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
