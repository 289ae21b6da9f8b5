"""Finding the secrets in an environment: by a variable's name, by their place in a value, and by how they look."""

import os
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from urllib.parse import unquote

from ledger.documents import decode, lines
from ledger.store.secrets.names import (
    URL_CREDENTIALS,
    is_secret_name,
    is_secret_parameter,
    only_mentions_a_secret,
    words_of,
)

MIN_LENGTH = 6

# What people set where a program insists on a value. They are ordinary words, and an answer may well use them.
_PLACEHOLDERS = frozenset(
    "<secret> anything api_key api-key apikey bearer changeme default development disabled enabled example "  # noqa: SIM905
    "include insecure lm-studio no-key not-needed ollama optional passphrase password placeholder postgres production "
    "redacted required secret staging testing undefined unsafe unused x-oauth-basic".split()
)
# A last word that says a hash or a UUID names something.
_IDENTIFIERS = frozenset(
    "AFTER BEFORE CHECKSUM COMMIT DIGEST GUID HASH HOSTNAME ID REF REV REVISION SHA SHA1 SHA256 "  # noqa: SIM905
    "TAG UUID VERSION".split()
)
_WORK = frozenset({"BUILD", "JOB", "PIPELINE", "REQUEST", "RUN", "TRACE"})
# A run's id, an image's digest, and an SSH public key, which a draft may well name.
_PUBLIC = r"[0-9]{8}-[0-9]{6}-[0-9a-f]{10}|sha256:[0-9a-f]{64}|\b(?:ssh|ecdsa|sk)-[\w@.-]{3,40} AAAA[\w+/=]+"
_PATH = r"(?<![^\s=,;:\"'])(?:file://)?((?:~|\.{1,2})?/(?!/)[^\s,;:\"']+)"

# `key=value`, `"key": "value"`, `Key: value` and `--key value`. A lookahead, as one value may hold the next key.
_KEY = r"(?<![\w.-])(?=(--[\w.-]{1,60}+(?= +[^\s-])|[\w.-]{1,60}+(?=[\"']? *[=:]))[\"']? *(?:=>|[=:])? *(.{1,1024}))"
_QUOTED = r"\"((?:[^\"\\]|\\.)*+)\"|'((?:[^'\\]|\\.)*+)'|\{((?:[^}]|\}\})*+)\}"
# `user:password@host`, with a scheme or without, but not `host:port/path@…` or `image:tag@sha256:…`.
_LOGIN = r"(?:[^@]{0,256}?(?:://|=))?(?!mailto:|npm:)[\w.%+-]*+:(?!//|[0-9]+/)(.+)@(?!sha256:)[\w(\[/]"
# Elsewhere, `user/password@host` is more likely `owner/repository@version`.
_ORACLE_LOGIN = r".*?jdbc:oracle:\w+:[\w$#]+/\"?(.+?)\"?@(?!.*@)"


# The letters that follow each letter in 97% of the pairs in English words and programmers' names. About half of the
# pairs in random letters are not among them. Entropy would not do: a short token has no more of it than a long word.
_FOLLOWERS = (
    "a:bcdfgiklmnprstuvwxy b:aceijloprsuy c:acdehiklmoprstuy d:abcdefilmnoprstu e:abcdefgiklmnopqrstuvwxy "
    "f:adefilorstuy g:aeghilmnorsu h:aeiortu i:abcdefglmnoprstvxz j:aeou k:aeilnsuw l:acdefilnopstuvy m:abdeilmopstu "
    "n:acdefghiklmnopstuvy o:abcdfgiklmnoprstuvw p:adefhiloprstuy q:lu r:abcdefgiklmnoprstuvwy "
    "s:acdefghiklmnoprstuwy t:abcdefhilmnoprstuwy u:abcdefgilmnoprst v:aeio w:adehinors x:aceipt y:eimnpst z:aeio"
)
_USUAL = frozenset(row[0] + letter for row in _FOLLOWERS.split() for letter in row[2:])
_SEPARATORS = frozenset("-_./:,;= ")
# From whole fields down to bare letters and digits, since any of these characters may be a token's own or end it.
_PIECES = (r"[^\s\"']", r"[^\s\"';,]", r"[\w+/.~-]", r"[\w+-]", r"[A-Za-z0-9]", r"(?<=\s-[A-Za-z])\S")
SHORTEST = 12
HEX_OR_UUID = r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}|[0-9a-f]{12,}|[0-9A-F]{12,}"


def secret_values(env: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """Yield each secret in an environment, and each part that is a secret by itself, with its variable's name."""
    for name, value in env.items():
        if len(value) >= MIN_LENGTH:
            yield from ((name, part) for part in _secrets_of(name, value.strip()))


def values_of_file(data: bytes, *, by_looks: bool) -> Iterator[tuple[str, str]]:
    """Yield the secrets in a file of settings, with their names. Only in a credential file do looks alone count."""
    for line in lines(decode(data)):
        line = line.strip().removeprefix("export ")
        pairs = [(key, part) for key, rest in re.findall(_KEY, line) for part in _values_at(rest)]
        pairs += re.findall(r"(?<!\S)(password) +([^\s=:]\S*)", line)  # as in .netrc
        found = [(key, part) for key, value in pairs if is_secret_name(key) for part in _by_name(key, value)]
        found += [("a password", part) for part in _by_place(line)]
        if by_looks and not line.startswith(("#", "-----")):
            name, value = (
                named.groups() if (named := re.fullmatch(r"([\w.-]+) *[=:] *(.+)", line)) else ("a line", line)
            )
            found += [(name, part) for part in _by_looks(name, value.strip("\"'"))]
            found += [("a password", line.rpartition(":")[2])] * (line.count(":") == 4 and " " not in line)  # .pgpass
        yield from ((name, it) for name, it in found if len(it) >= MIN_LENGTH and not is_trivial(it) and it[0] != "$")


@lru_cache(maxsize=1024)  # one run asks several times
def _secrets_of(name: str, value: str) -> tuple[str, ...]:
    parts = dict.fromkeys((*_by_name(name, value), *_by_place(value), *_by_looks(name, value)))
    return tuple(part for part in parts if len(part) >= MIN_LENGTH and not is_trivial(part))


def is_trivial(part: str) -> bool:
    return part.lower() in _PLACEHOLDERS or (len(part) < 8 and part.replace(".", "").isdigit())


def _by_name(name: str, value: str) -> Iterator[str]:
    if "PRIVATE KEY-----" in value or (is_secret_name(name) and not _is_path(value) and not _is_setting(name, value)):
        yield value
        yield value.strip("\"'")
        if re.search(r"[\s,]", value):  # "Bearer X", a list of keys, the lines of a key file
            pieces = re.split(r"[\s,\"']+|\\n", value)
            yield from (piece for piece in pieces if re.fullmatch(r"(?=.*[0-9])[\w+/=.~-]{16,}", piece))


def _is_setting(name: str, value: str) -> bool:
    """SECRET_NAMESPACE=production names a namespace, but API_KEY_OPENAI=x7Kq… is a key."""
    plain = re.fullmatch(r"(?:[A-Z]?[a-z]+|[A-Z]+)(?:[ ._/-](?:[A-Z]?[a-z]+|[A-Z]+))?", value)
    return bool(plain) and only_mentions_a_secret(name) and not looks_random(value)


def _by_place(value: str) -> Iterator[str]:
    """Find what stands where a connection string has its password, however weak that is."""
    found = []
    for credentials in re.findall(URL_CREDENTIALS, value):
        user, _, password = credentials.partition(":")
        # A long user name is a token, as in https://TOKEN@host.
        found += [password, user] if len(user) >= 20 else [password]
    for field in value.split() if "@" in value else ():
        if login := re.match(_ORACLE_LOGIN, field) or re.match(_LOGIN, field):
            found.append(login[1])
    for key, rest in re.findall(_KEY, value):
        if is_secret_parameter(key) and not rest.startswith("//"):
            found += [part for part in _values_at(rest) if not _is_path(part) and not _is_setting(key, part)]
    for part in found:
        yield from (part, unquote(part))


def _values_at(rest: str) -> Iterator[str]:
    """Syntaxes differ on what ends a value, so yield every reading."""
    if quoted := re.match(_QUOTED, rest):
        text = quoted[quoted.lastindex or 0]
        yield from (text, re.sub(r"\\(.)", r"\1", text).replace("}}", "}"))
        return
    rest = re.sub(r"(?i)^(?:bearer|basic|token)(?: +|%20)", "", rest)
    for ends in (r"[\s;,&#\"']", r"\s", ";", ",", "&"):
        yield re.split(ends, rest, maxsplit=1)[0].strip()


def _by_looks(name: str, value: str) -> Iterator[str]:
    """Find generated tokens, but not in ids and paths."""
    words = words_of(name)
    if len(value) < SHORTEST or (words[-1:] == ["ID"] and _WORK.intersection(words)):
        return
    if words and words[-1] in _IDENTIFIERS:
        value = re.sub(rf"(?<![A-Za-z0-9])(?:{HEX_OR_UUID})(?![A-Za-z0-9])", " ", value)
    if os.path.lexists(value):
        return
    value = re.sub(_PATH, lambda found: " " if _starts_as_a_path(found[1]) else found[0], value)
    value = re.sub(_PUBLIC, " ", value)
    for reading in dict.fromkeys((value, unquote(value))):
        yield from random_tokens(reading)


def _starts_as_a_path(text: str) -> bool:
    """A token in base64 may begin with a slash, but hardly with a folder's name."""
    top = re.match(r"/[^/]*", text)
    return not top or bool(re.match(r"/[_.]*[a-z]{3,}/", text)) or (top[0] != "/" and os.path.isdir(top[0]))


def _is_path(value: str) -> bool:
    # A random key may begin with a slash too, so a path must exist or have a file name's suffix.
    if not value.startswith(("/", "~/", "./", "../")) or "\0" in value:
        return False
    return os.path.exists(os.path.expanduser(value)) or bool(re.search(r"/[\w.-]*\.[a-z0-9]{2,5}$", value))


def random_tokens(value: str) -> Iterator[str]:
    """Yield each part of a text that looks generated."""
    pieces = dict.fromkeys(piece for pattern in _PIECES for piece in re.findall(f"{pattern}{{{SHORTEST},}}", value))
    return (piece for piece in pieces if "://" not in piece and looks_random(piece))


def looks_random(text: str) -> bool:
    if re.fullmatch(HEX_OR_UUID, text) and len(text) >= 16:
        return not text.isdigit()
    pairs = [at for at in range(len(text) - 1) if _SEPARATORS.isdisjoint(text[at : at + 2])]
    unusual = sum(_is_unusual(text[at : at + 4]) for at in pairs)
    # Versions and models' names are full of short, odd parts, so a text in several parts needs more to convince.
    return unusual >= max(4, 0.25 * len(pairs)) if text.isalnum() else unusual >= max(8, 0.4 * len(pairs))


def _is_unusual(text: str) -> bool:
    """Judge the first two characters. The rest tells whether a capital starts a word."""
    first, second = text[0], text[1]
    if not text.isascii() or (first.isdigit() and second.isdigit()):
        return False
    if first.islower() and second.isupper():
        return not (text[2:].islower() and text[1:3].lower() in _USUAL and text[2:] in _USUAL)
    return (first + second).lower() not in _USUAL
