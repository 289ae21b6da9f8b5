"""Which parts of an environment are secrets."""

import json
import random
import re
import time
from urllib.parse import quote, quote_plus

import pytest

from ledger.store.secrets.masking import Masker
from ledger.store.secrets.values import secret_values
from tests.store.secrets import environments

TOKEN = "Zq7vK2mXw9RtB4nLc8Hy"


def test_a_secret_planted_in_any_syntax_is_found_by_itself():
    chance = random.Random(12)
    for _ in range(600):
        name, value, secret = environments.planted(chance)
        masker = Masker({name: value}, {})
        assert masker.secret_names(f"it is {secret}.".encode(), min_length=0) == [name], value
        assert secret not in masker.mask_text(f"cannot reach {value}")


@pytest.mark.parametrize(
    "env", [environments.github_actions("0" * 40), environments.DJANGO, environments.NODE], ids=["ci", "django", "node"]
)
def test_ordinary_settings_hold_no_secret(env):
    assert list(secret_values(env)) == []


@pytest.mark.parametrize(
    "setting",
    [
        "DB_PASSWORD=sunshine",
        "API_KEY_OPENAI=hunter22",
        "PASSWORD_ADMIN=correct-horse-battery",
        "PASSWORD_MAIL=qzvhxkwpltmrnbdf",
        f"SECRET_NAMESPACE={TOKEN}",
        f"SERVICE_ID={TOKEN}",
        "UPSTREAM=/k3J9+xQ2/Vb7mZp4Tt8Ly0w==",
        "UPSTREAM=k#9$Lm2!xQ7&vB4z",
        "UPSTREAM=9f3b7c1e5a2d48f06b9e1c7a3d5f82e4b6a0c9d1",
    ],
)
def test_what_stays_a_secret(setting):
    name, _, value = setting.partition("=")
    assert Masker({name: value}, {}).holds_secret(value.encode())


@pytest.mark.parametrize("before", ["", "100%", "%4"])
@pytest.mark.parametrize("encode", [quote, quote_plus])
def test_percent_escapes_in_mixed_case(before, encode):
    value, cases = "ab7:é+k q9?Zx=w", iter([str.lower, str.upper] * 9)
    data = (before + re.sub("%..", lambda found: next(cases)(found[0]), encode(value))).encode()
    own = Masker({"A_TOKEN": value}, {})
    for masker in (own, Masker({}, {}, fingerprints=json.loads(json.dumps(own.fingerprints())))):
        assert masker.holds_secret(data)
        assert b"Zx" not in masker.mask(data) + masker.mask_trace(data)


def test_git_is_asked_only_about_a_value_that_turns_up():
    asked = []
    masker = Masker({"X": TOKEN}, {}, in_git=lambda text: asked.append(text) or True)
    assert (masker.holds_secret(b"nothing"), asked) == (False, [])
    assert (masker.mask_text(TOKEN), asked) == (TOKEN, [TOKEN.encode()])


@pytest.mark.parametrize("unit", ["a", "a:", "a=", "=a:", "@", "a:b@", "://", "/a ", '"', "token=", "-p", "%41"])
def test_a_long_value_takes_little_time(unit):
    start = time.process_time()
    Masker({"X": unit * (20_000 // len(unit)) + "@"}, {}).fingerprints()
    assert time.process_time() - start < 2
