"""Every credential here is made up, and those with a known shape are put together as the test runs."""

import base64
import json
import time
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ledger.store.secrets.masking import Masker
from ledger.store.secrets.names import is_secret_file

VALUE = 'nq7/Zp"w é+\\9xK2<mVt4'
PLAIN = "n0tAR3alS3cr3tValu3"
FILL = "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7bC0eF3hJ6"
ENV = {"HOME": "/home/al", "ODD_PASSWORD": VALUE, "SERVICE_TOKEN": PLAIN}
PATHS = {"/home/al/work/ledger": "<ledger>", "/srv/my corpus": "<corpus>"}
KEY = f"-----BEGIN EC PRIVATE {'KEY'}-----\n{FILL * 2}\n{FILL[::-1]}\n-----END EC PRIVATE KEY-----"


@pytest.fixture
def masker():
    return Masker(ENV, PATHS)


@pytest.mark.parametrize(
    "name",
    "GITHUB_TOKEN OPENAI_API_KEY AWS_SECRET_ACCESS_KEY PGPASSWORD MYSQL_PWD DB_PASS STRIPE_KEY GH_PAT API_KEY_2 "  # noqa: SIM905
    "npm_config__authToken KEY_PASSPHRASE SECRET_KEY_BASE DEPLOY_KEY_B64 SLACK_WEBHOOK_URL API_KEY_OPENAI".split(),
)
def test_secret_names(name):
    assert Masker({name: PLAIN}, {}).secret_names(PLAIN.encode()) == [name]


@pytest.mark.parametrize(
    "setting",
    "GIT_AUTHOR_NAME=Alberta SSH_AUTH_SOCK=agent.sock MAX_TOKENS=4096 LEDGER_KEY=keys/ledger USE_TOKEN=true "  # noqa: SIM905
    "PWD=/gone/folder OLDPWD=/gone/folder TOKENIZERS_PARALLELISM=whatever GIT_CONFIG_KEY_0=user.name "
    "POSTGRES_PASSWORD=postgres OPENAI_API_KEY=ollama TOKEN_FILE=token.txt PUBLIC_KEY=AAAAB3Nza KEYBOARD=dvorak-uk "
    "GOOGLE_APPLICATION_CREDENTIALS=/etc/gcp/app.json GIT_ASKPASS=helper-program MAX_TOKEN=128000 "
    "INDEX=https://alberta@example.org/simple?page=second".split(),
)
def test_what_only_resembles_a_secret(setting):
    name, _, value = setting.partition("=")
    assert not Masker({name: value}, {}).holds_secret(setting.encode())


@pytest.mark.parametrize(
    "value",
    [
        f"postgres://app:{PLAIN}@db/x",
        f"https://{PLAIN}0@example.org/x.git",
        f"https://example.org/?a=1&access_token={PLAIN}",
        f"Server=db;Password={PLAIN};Pooling=true",
    ],
)
def test_a_password_inside_another_value(value):
    assert Masker({"TARGET": value}, {}).holds_secret(f"it is {PLAIN}0".encode())


def test_parts_of_a_value_that_are_secrets_by_themselves():
    assert Masker({"AUTHORIZATION": f"Bearer {PLAIN}\n"}, {}).holds_secret(PLAIN.encode())
    assert Masker({"LEDGER_KEY": KEY}, {}).holds_secret(FILL[::-1].encode())
    assert Masker({"AWS_SECRET_ACCESS_KEY": f"/{FILL}"}, {}).holds_secret(f"/{FILL}".encode())


SPELLINGS = {
    "raw": VALUE.encode(),
    "json": json.dumps(VALUE).encode(),
    "json twice": json.dumps(json.dumps(VALUE, ensure_ascii=False)).encode(),
    "json by go": json.dumps(VALUE).replace("<", "\\u003c").encode(),
    "json by go, twice": json.dumps(json.dumps(VALUE).replace("<", "\\u003c")).encode(),
    "json by php": json.dumps(VALUE).replace("/", "\\/").encode(),
    "every character escaped": "".join(f"\\u{ord(char):04X}" for char in PLAIN).encode(),
    "url": quote(VALUE).encode(),
    "form": quote_plus(VALUE).encode(),
    "url in lower case": quote(VALUE).replace("%C3%A9", "%c3%a9").encode(),
    "utf-16-le": VALUE.encode("utf-16"),
    "utf-16-be": PLAIN.encode("utf-16-be"),
    "json in utf-16": json.dumps(VALUE).encode("utf-16"),
    "base64": base64.b64encode(f"user:{PLAIN}".encode()),
}


@pytest.mark.parametrize("spelled", SPELLINGS.values(), ids=SPELLINGS)
def test_every_spelling_is_found_and_masked_here_and_after_a_crash(masker, spelled):
    data = b"first\nsaw " + spelled + b" there\nlast"
    elsewhere = Masker({}, {}, fingerprints=json.loads(json.dumps(masker.fingerprints())))
    assert not Masker({}, {}).holds_secret(data)
    for finder in (masker, elsewhere):
        assert finder.holds_secret(data)
        masked = finder.mask(data)
        assert not masker.holds_secret(masked)
        assert masked.startswith(b"first\n")
        assert b"<secret>" in masked


def test_fingerprints_hold_no_value_and_cover_folders(masker):
    remembered = masker.fingerprints()
    spooled = json.dumps(remembered)
    assert not masker.holds_secret(spooled.encode())
    assert PLAIN[:4].encode().hex() not in spooled
    assert {entry["sha256"] for entry in remembered}.isdisjoint(entry["sha256"] for entry in masker.fingerprints())
    assert Masker({}, {}, fingerprints=remembered).mask_trace(b"/home/al/x") == b"~/x"


def test_what_the_prompt_published_is_no_secret(masker):
    prompt = f"{PLAIN} in /home/al/x".encode()
    for finder in (
        Masker(ENV, PATHS, public=prompt),
        Masker({}, {}, fingerprints=masker.fingerprints(), public=prompt),
    ):
        assert not finder.holds_secret(prompt)
        assert finder.mask_trace(prompt) == prompt
        assert finder.holds_secret(VALUE.encode())


def test_freeze_is_told_only_of_long_values():
    masker = Masker({"A_TOKEN": "hunter22", "B_TOKEN": PLAIN}, {})
    assert masker.secret_names(f"hunter22 {PLAIN}".encode()) == ["B_TOKEN"]
    assert masker.secret_names(b"hunter22", min_length=8) == ["A_TOKEN"]


def test_overlapping_and_cut_values_leave_nothing(masker):
    assert Masker({"A_TOKEN": "abcdef123", "B_TOKEN": "123uvwxyz"}, {}).mask(b"(abcdef123uvwxyz)") == b"(<secret>)"
    assert masker.mask_text(f"{PLAIN[5:]} and {PLAIN[:-3]}") == "<secret> and <secret>"


@pytest.mark.parametrize(
    "prefix", ["ghp_", "github_pat_", "sk-", "sk-ant-", "sk_live_", "glpat-", "xoxb-", "AIza", "hf_"]
)
@pytest.mark.parametrize("before", ["", "key: ", "\x1b[31m", "line\\n"])
def test_a_token_s_shape_is_masked_but_withholds_no_answer(masker, prefix, before):
    data = f"{before}{prefix}{FILL} end".encode()
    assert masker.mask(data) == f"{before}<secret> end".encode()
    assert not masker.holds_secret(data)
    assert masker.mask_trace(data) == data


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        (f"a\n{KEY}\nb", "a\n<secret>\nb"),
        (f"a\n{KEY[:70]}", "a\n<secret>"),
        (f"eyJ{FILL}.eyJ{FILL}.{FILL}!", "<secret>!"),
        ("git https://al:p@ss@example.org/a/b.git", "git https://<secret>@example.org/a/b.git"),
        ("https://example.org/v1/x?alt=sse&key=abc&n=1", "https://example.org/v1/x?alt=sse&key=<secret>&n=1"),
        ("> authorization: Basic YTpi\r\nok", "> authorization: <secret>\r\nok"),
        ("{'x-api-key': 'abc', 'n': 1}", "{'x-api-key': '<secret>', 'n': 1}"),
        (
            "+ MY_TOKEN='a b' N=1 tool --password abc --model m",
            "+ MY_TOKEN=<secret> N=1 tool --password <secret> --model m",
        ),
        ("OPTS=--api-key=abc", "OPTS=--api-key=<secret>"),
        ("in /home/al/work/ledger/a/b.py, /home/al.", "in <ledger>/a/b.py, ~."),
        ("/srv/my corpus/a /home/alice/a /mnt/home/al/a", "<corpus>/a <path>/a <path>/a"),
        ('File "/opt/py/lib/x.py", line 3', 'File "<path>/x.py", line 3'),
        ("at f (file:///opt/app/x.js:1:2)", "at f (file://<path>/x.js:1:2)"),
        (
            "\x1b[1m/opt/a/b\x1b[0m -I/opt/a/c P=/a/b:/c/d >/a/e",
            "\x1b[1m<path>/b\x1b[0m -I<path>/c P=<path>/b:<path>/d ><path>/e",
        ),
        ("/home/al/.claude/projects/-home-al-work-ledger/x", "~/.claude/projects/<ledger>/x"),
    ],
)
def test_masking(masker, text, masked):
    assert masker.mask_text(text) == masked
    assert masker.mask_text(masked) == masked


def test_ordinary_text_is_left_alone(masker):
    text = (
        "src/a/b.py ./a/b ../a/b 1/2/2026 s/a/b/ https://example.org/a/b 2>/dev/null task-management-system-overview-2 "
        "</b> max_tokens=5 --max-tokens 5 sk-learn-is-not-a-token-at-all **/a/b Bearer authentication failed \xff"
    )
    assert masker.mask(text.encode("latin-1")) == text.encode("latin-1")


def test_commands(masker):
    pairs = [
        ("/opt/tools/agent", "<path>/agent"),
        ("--api-key", "--api-key"),
        ("abc", "<secret>"),
        ("--password=a b", "--password=<secret>"),
        ("db_password=abc", "db_password=<secret>"),
        ("--max-tokens", "--max-tokens"),
        ("4096", "4096"),
        ("--no-auth", "--no-auth"),
        ("run", "run"),
        ("--token-file", "--token-file"),
        ("/home/al/t", "~/t"),
        ("-u", "-u"),
        ("al:abc", "al:<secret>"),
        (f"echo {PLAIN} | x", "echo <secret> | x"),
        ("caf\udce9", "caf\ufffd"),
        ("", ""),
    ]
    assert masker.mask_command([given for given, _ in pairs]) == [masked for _, masked in pairs]


def test_a_program_in_a_folder_with_spaces(masker, tmp_path):
    program = tmp_path / "Client Name" / "agent"
    program.parent.mkdir()
    program.touch()
    assert masker.mask_command([str(program)]) == ["<path>/agent"]


def test_local_paths_are_whole_folders(masker):
    assert all(masker.holds_local_path(data) for data in (b"/home/al", b'"a\\n\\/home\\/al\\/x"', b"/srv/my corpus/a"))
    assert not any(masker.holds_local_path(data) for data in (b"/home/alice", b"x/home/al", b"/home/al.bak", b"/usr/a"))
    assert not Masker({"HOME": "/"}, {}).holds_local_path(b"a / b")


def test_a_trace_changes_only_where_it_must(masker):
    trace = b'{"cwd":  "/home/al/work/ledger", "x": "/usr/bin/x \\u00e9"}\r\nnot json: %s "\n' % PLAIN.encode()
    assert masker.mask_trace(trace) == b'{"cwd":  "<ledger>", "x": "/usr/bin/x \\u00e9"}\r\nnot json: <secret> "\n'
    assert json.loads(Masker({"PIN_SECRET": "12345678"}, {}).mask_trace(b"[123456789]")) == ["<secret>"]


PIECES = st.lists(st.sampled_from([VALUE, PLAIN, "\n" + PLAIN[1:], "/home/al", "\\", '"', "\n", "é", "\0", " ", "%"]))


@settings(max_examples=100, deadline=None, database=None)
@given(PIECES.map("".join), st.booleans(), st.sampled_from([None, 1]))
def test_a_masked_trace_is_json_without_the_secret(text, ascii_only, indent):
    masker = Masker(ENV, PATHS)
    event = {"text": text, "nested": json.dumps([text]), "n": 1}
    masked = masker.mask_trace(json.dumps(event, ensure_ascii=ascii_only, indent=indent).encode())
    assert json.loads(masked).keys() == event.keys()
    assert not masker.holds_secret(masked)


@pytest.mark.parametrize(
    "unit",
    ["/", "/a", "a", "A=", "--a", '\\"', "://", "://a", "?a=", "1meyJ", "sk-", "Bearer ", "cookie:", "/home/al", "<a>"],
)
def test_hostile_output_takes_linear_time(masker, unit):
    data = b'/home/al = : "' + unit.encode() * (100_000 // len(unit))
    start = time.process_time()
    masker.mask(data)
    masker.mask_trace(data)
    assert time.process_time() - start < 2  # a quadratic pattern takes ten times that


@pytest.mark.parametrize(
    ("path", "head", "secret"),
    [
        *((path, "", True) for path in (".env", "a/.env.local", "prod.env", "a/.netrc", "id_rsa", ".aws/credentials")),
        *((path, "", False) for path in (".env.example", ".env.local.sample", "env.py", "id_rsa.pub", "a/credentials")),
        ("server.pem", KEY, True),
        ("account.json", json.dumps({"private_key": KEY}), False),  # it is presented, with the key masked
        (".env.example", KEY, True),
        ("cert.pem", KEY.replace("EC PRIVATE KEY", "CERTIFICATE"), False),
        ("parse.py", f'if line == "{KEY.splitlines()[0]}":\n    return read(line)', False),
        (".npmrc", "//example.org/:_authToken=abc", True),
        (".npmrc", "//example.org/:_authToken=${NPM_TOKEN}\nalways-auth=true\nsave-exact=true", False),
    ],
)
def test_secret_files(path, head, secret):
    assert is_secret_file(path, head.encode()) is secret
