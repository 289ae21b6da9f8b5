"""Mask what looks like a credential or an absolute path, whatever the environment holds.

As in `masking`, every pattern takes time linear in its input, and is compiled on first use.
"""

import re

from ledger.redaction.secretnames import URL_CREDENTIALS, URL_PARAMETER, is_secret_name, is_secret_parameter

MASK = "<secret>"
_MASK = MASK.encode()

# What may stand right before a word although it ends in a letter or digit: an escape, or a colour code.
AFTER_ESCAPE = rb"(?<=\\[nrt])|(?<=[0-9\[]m)|(?<=%[0-9A-F]{2})"
_TOKENS = (
    rb"(?=[Aabdeghnprstxy])(?:(?<![A-Za-z0-9])|" + AFTER_ESCAPE + rb")(?:"
    rb"sk-(?:ant|proj|or|svcacct|admin)-[\w-]{16,}+|sk-(?=[a-z_-]{0,40}+[A-Z0-9])[\w-]{20,}+"
    rb"|[sr]k_(?:live|test)_\w{16,}+|gh[pousr]_\w{20,}+|github_pat_\w{20,}+|gl(?:pat|rt|dt|cbt|ptt)-[\w.-]{20,}+"
    rb"|xox[abeoprs]-[\w-]{10,}+|xapp-[0-9][\w-]{10,}+|A[KS]IA[A-Z0-9]{16}\b|AIza[\w-]{30,}+|ya29\.[\w.-]{20,}+"
    rb"|(?:hf|npm|gsk|dtn|r8)_[A-Za-z0-9]{30,}+|(?:xai|pplx)-[A-Za-z0-9]{30,}+|pypi-AgE[\w-]{30,}+"
    rb"|dckr_pat_[\w-]{20,}+|do[por]_v1_[0-9a-f]{40,}+|tskey-[\w-]{20,}+|AGE-SECRET-KEY-1[0-9A-Z]{40,}+"
    rb"|eyJ[\w-]{8,400}+\.eyJ[\w-]{8,}+(?:\.[\w-]*+)?|b3BlbnNzaC1rZXktdjE[\w+/=]*+)"
)
_KEY_BLOCK = rb"(?s)-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----.*?(?:-----END [A-Z0-9 ]{1,50}-----|\Z)"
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


def mask_credentials(data: bytes) -> bytes:
    if b"PRIVATE KEY" in data:
        data = re.sub(_KEY_BLOCK, _MASK, data)
    if len(data) >= 15:
        data = re.sub(_TOKENS, _MASK, data)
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
