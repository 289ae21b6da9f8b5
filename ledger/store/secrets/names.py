"""What looks like a secret: the names of variables, flags and files, and the shapes of credentials."""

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
KEY_BLOCK = rb"PRIVATE KEY(?: BLOCK)?-----(?:[\s\"'+,]|\\[rn]){1,80}+(?:[A-Za-z0-9+/]{40}|Proc-Type:|Version:|Comment:)"


MASK = "<secret>"
_MASK = MASK.encode()

# What may stand right before a word although it ends in a letter or digit: an escape, or a colour code.
AFTER_ESCAPE = rb"(?<=\\[nrt])|(?<=[0-9\[]m)|(?<=%[0-9A-F]{2})"
# Each token begins with one of these. Looking for them is many times quicker than trying the whole pattern everywhere.
TOKEN_STARTS = (
    rb"sk[-_]|rk_|gh[pousr]_|github_pat_|gl[prdc][a-z]{1,2}-|xox|xapp-|xai-|AKIA|ASIA|AIza|ya29|hf_|npm_|gsk_|dtn_|r8_"
    rb"|pplx-|pypi-Ag|dckr_|do[por]_v1|tskey-|AGE-SE|eyJ|b3BlbnNz"
)
TOKENS = (
    rb"(?=[Aabdeghnprstxy])(?:(?<![A-Za-z0-9])|" + AFTER_ESCAPE + rb")(?:"
    rb"sk-(?:ant|proj|or|svcacct|admin)-[\w-]{16,}+|sk-(?=[a-z_-]{0,40}+[A-Z0-9])[\w-]{20,}+"
    rb"|[sr]k_(?:live|test)_\w{16,}+|gh[pousr]_\w{20,}+|github_pat_\w{20,}+|gl(?:pat|rt|dt|cbt|ptt)-[\w.-]{20,}+"
    rb"|xox[abeoprs]-[\w-]{10,}+|xapp-[0-9][\w-]{10,}+|A[KS]IA[A-Z0-9]{16}\b|AIza[\w-]{30,}+|ya29\.[\w.-]{20,}+"
    rb"|(?:hf|npm|gsk|dtn|r8)_[A-Za-z0-9]{30,}+|(?:xai|pplx)-[A-Za-z0-9]{30,}+|pypi-AgE[\w-]{30,}+"
    rb"|dckr_pat_[\w-]{20,}+|do[por]_v1_[0-9a-f]{40,}+|tskey-[\w-]{20,}+|AGE-SECRET-KEY-1[0-9A-Z]{40,}+"
    rb"|eyJ[\w-]{8,400}+\.eyJ[\w-]{8,}+(?:\.[\w-]*+)?|b3BlbnNzaC1rZXktdjE[\w+/=]*+)"
)
_WHOLE_KEY_BLOCK = rb"(?s)-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----.*?(?:-----END [A-Z0-9 ]{1,50}-----|\Z)"
_HEADER = (
    rb"(?i)((?:authorization|api-key|auth-token|private-token|security-token|cookie)\\{0,3}[\"']?"
    rb"[ \t]{0,8}:[ \t]{0,8}\\{0,3}[\"']?)[^\s\"'\\][^\r\n\"'\\]*+"
)
_BEARER = rb"(Bearer )(?=[A-Za-z._~+/-]{0,64}+[0-9])[\w.~+/=-]{16,}+"
_ASSIGNMENT = (
    rb"(?<![\w-])(--[A-Za-z][\w-]{0,60}+[= ]|[A-Z][A-Z0-9_]{0,80}+=)"
    rb"(\"[^\"\n]{1,4096}+\"|'[^'\n]{1,4096}+'|(?!-)[^\s\"'\\]{1,4096}+)"
)
_SEGMENT = rb"[^\x00-\x20/\\\"'`<>|:;,()\[\]{}*?=]++"
_PATH = (
    rb"(<[a-z_-]{1,20}>(?:/" + _SEGMENT + rb")++)|(?=/)"
    rb"(?:(?<![\w.~/*)}\]\x80-\xff-])|(?<=file://)|(?<=\s-[A-Za-z])|(?<=^-[A-Za-z])|" + AFTER_ESCAPE + rb")"
    rb"(?:/" + _SEGMENT + rb"){2,}+"
)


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
    # Other files that hold a key are presented, with the key masked.
    is_key = re.match(rb"\s*(?:-----BEGIN |Bag Attributes)", head)
    return bool(is_key and re.search(KEY_BLOCK, head))


def mask_credentials(data: bytes) -> bytes:
    if b"PRIVATE KEY" in data:
        data = re.sub(_WHOLE_KEY_BLOCK, _MASK, data)
    if len(data) >= 15:
        data = re.sub(TOKENS, _MASK, data)
    if b"://" in data:
        data = re.sub(URL_CREDENTIALS.encode(), b"://" + _MASK + b"@", data)
    if b":" in data:
        data = re.sub(_HEADER, rb"\1" + _MASK, data)
    if b"Bearer " in data:
        data = re.sub(_BEARER, rb"\1" + _MASK, data)
    if b"=" in data:
        data = re.sub(URL_PARAMETER.encode(), _mask_parameter, data)
    if b"=" in data or b"--" in data:
        data = re.sub(_ASSIGNMENT, _mask_assignment, data)
    return data


def _mask_parameter(found: re.Match[bytes]) -> bytes:
    return found[0][: -len(found[2])] + _MASK if is_secret_parameter(found[1].decode()) else found[0]


def _mask_assignment(found: re.Match[bytes]) -> bytes:
    return found[1] + _MASK if is_secret_name(found[1].decode()) else found[0]


def mask_paths(data: bytes) -> bytes:
    return re.sub(_PATH, _shorten, data) if b"/" in data else data


def _shorten(found: re.Match[bytes]) -> bytes:
    if found[1] or found[0] in (b"/dev/null", b"/dev/stdin", b"/dev/stdout", b"/dev/stderr"):
        return found[0]
    return b"<path>/" + found[0].rpartition(b"/")[2]
