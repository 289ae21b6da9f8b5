"""A planted secret never survives. The payload is four parts: text, the value's head, its tail, and more text."""

import base64
import json
import os
import re
from urllib.parse import quote, quote_plus

from ledger.core.format import masks
from ledger.store.secrets import credentials
from ledger.store.secrets.masking import Masker
from ledger.store.secrets.values import MIN_LENGTH, secret_values, values_of_file
from tests.fuzz.catalogue import Target

CORE, APART = "Zq7xK9mW2vTb", b"\xff"
SPELLINGS = [
    lambda value: value.encode(),
    lambda value: json.dumps(value)[1:-1].encode(),
    lambda value: json.dumps(json.dumps(value, ensure_ascii=False)[1:-1])[1:-1].encode(),
    lambda value: json.dumps(value).replace("<", "\\u003c").replace("&", "\\u0026")[1:-1].encode(),  # as Go writes
    lambda value: quote_plus(value).encode(),
    lambda value: re.sub("%..", lambda found: found[0].lower(), quote(value, safe="")).encode(),
    lambda value: value.encode("utf-16-le"),
    lambda value: base64.b64encode(b"user:" + value.encode()),
]


def check(spell, data):
    before, head, tail, after = [*data.split(APART, 3), b"", b"", b""][:4]
    value = (head + CORE.encode() + tail).decode("utf-8", "ignore").replace("\0", "")
    if value.strip().startswith(("/", "~", ".")) or CORE[:4].encode() in data:
        return "passed over"  # a path is no secret, and the core must come only from the value
    spelled = spell(value)
    text = before + spelled + after
    own = Masker({"SERVICE_TOKEN": value}, {"/srv/till": "<ledger>"})
    for masker in (own, Masker({}, {}, fingerprints=own.fingerprints())):
        assert masker.holds_secret(text)
        masked, trace = masker.mask(text), masker.mask_trace(text)
        # The recorder withholds a trace in which the value is still found.
        for result in (masked,) if masker.holds_secret(trace) else (masked, trace):
            assert CORE.encode() not in result and spelled not in result and not masker.holds_secret(result)
        if _is_json(text) and _is_json(b'"' + spelled + b'"'):
            assert _is_json(trace), "masking broke a trace"
    assert CORE not in " ".join(own.mask_command(["agent", *after.decode("utf-8", "replace").split("\t"), value]))
    return "masked"


def _is_json(data):
    try:
        json.loads(data.decode())
    except (ValueError, RecursionError):
        return False
    return True


def seeds():
    for mode in range(len(SPELLINGS)):
        for parts in (
            (b'{"text": "in /srv/till/a.py: ', b"", b"", b'\\n", "n": 1}'),
            (b"curl -H 'Authorization: Bearer ", b'p"\\&', "/\u00e9 <".encode(), b"' https://u:p@host/?sig=1%20\n"),
            (b"--password\tx\tAPI_KEY=", b"a+", b"==", b" sk-ant-0123456789abcdefgh /usr/lib/x"),
        ):
            yield mode, APART.join(parts)


# A weak password, which only its place can give away.
WEAK = "hunterhunter"
PLACES = [
    "{}",
    *("postgres://user:{}@host/db", "user:{}@tcp(host)/db", "jdbc:oracle:thin:user/{}@host"),
    *("https://host/?a=1&token={}&b=2", "Server=host;Pwd={};", "-Ddb.password={}", "--api-key {}"),
    *('{{"client_secret": "{}"}}', "password='{}'", "Authorization: Bearer {}"),
]


def check_environment(place, data):
    """The payload is a variable's name, and the text before and after a place that holds the password."""
    name, before, after = map(os.fsdecode, [*data.replace(b"\0", b"").split(APART, 2), b"", b""][:3])
    env = {name: f"{before} {place.format(WEAK)} {after}"}
    assert all(owner == name and len(part) >= MIN_LENGTH for owner, part in secret_values(env))
    masked = Masker(env, {}).mask(f"It is {WEAK}.".encode())
    assert place == "{}" or WEAK.encode() not in masked
    return "masked" if WEAK.encode() not in masked else "kept"


def environment_seeds():
    for mode in range(len(PLACES)):
        for parts in (
            (b"OPTIONS", b"-Xmx1g --user=me", b"/usr/lib/x:~/bin ./a.pem"),
            (b"BUILD_SHA", b'a="b\\""; c={d}}e} x7Kq9mW2vTbZq7xK%41', b"mailto:a@b sha256:00 ssh-rsa AAAAB3"),
            (b"apiKeys_2", b"-----BEGIN PRIVATE KEY-----\\nAbc0123456789abcdef,", b"https://x@y token=> '\xe9'"),
        ):
            yield mode, APART.join(parts)


def check_credentials(line, data):
    """The payload is a file of settings or of code. No text before a credential's line may hide it."""
    if CORE[:4].encode() in data or b"\0" in data[:4] or data[:2] in (b"\xff\xfe", b"\xfe\xff"):
        return "passed over"  # it would be read as UTF-16, which the planted line is not
    text = data + b"\n" + line % CORE.encode()
    found = [value for _, value in values_of_file(text, by_looks=True)]
    assert all(len(it) >= MIN_LENGTH for it in found)
    assert any(CORE in it for it in found), "a credential file's value was missed"
    secrets = credentials.Credentials(credentials.shaped(text) | credentials.assigned(text))
    masked = secrets.mask(text)
    assert len(masked) == len(text) and CORE.encode() not in masked
    assert masks.applied(text, secrets.spans(text)) == masked, "a verifier would get other placeholders"
    return "masked"


CREDENTIALS = [b'DB_PASSWORD="%s"\n', b'  "api_token": "%s",\r\n', b"url = https://shop:%s@db.example.invalid/\n"]
FILES = [
    b"# Settings\nexport AUTH_KEY=Hn4Rt8Wc2Yp6Lb9Ds3Fg\nDEBUG=true",
    b"machine example.invalid login al password Hn4Rt8Wc2Yp6\ndb:5432:shop:al:Lb9Ds3FgHn4R",
    b'[a]\nsecret: "Hn4Rt8Wc2Yp6" # Hn4Rt8Wc2Yp6Lb9\npass = `Wc2Yp6Lb9Ds3`',
]
TARGETS = {
    "credentials": Target(
        check_credentials,
        lambda: [(mode, file) for mode in range(len(CREDENTIALS)) for file in FILES],
        CREDENTIALS,
        {"masked"},
        ["store/secrets/[cnv]*.py"],
        "bytes",
    ),
    "masking": Target(check, seeds, SPELLINGS, {"masked"}, ["store/secrets/masking.py"]),
    "environments": Target(
        check_environment, environment_seeds, PLACES, {"masked", "kept"}, ["store/secrets/[vn]*.py"], "bytes"
    ),
}
