"""An agent's reproducer and repair are on trial too. Every claim runs for real, in bubblewrap."""

import sys
import zipfile

import pytest

from tests.core.protocols.trials.trial_cases import needs_bubblewrap
from tests.render.checker.vectors import check
from tests.trials import projects
from tests.trials.projects import claim, needs, retested, verdicts

pytestmark = [pytest.mark.slow, needs_bubblewrap]

FARES = '''\
import sys


def fare(zones):
    """The price in pence. It is never negative.

    >>> fare(2)
    300
    """
    return 150 * zones


def retired():
    return "paper"


def main(words):
    if words == ["--version"]:
        sys.exit(3)


def log(line):
    with open("journeys.txt", "w") as stream:
        stream.write(line)


class Gate:
    def sell(self, kind):
        return getattr(self, "sell_" + kind, retired)()
'''
PYTHON = {
    "fares.py": FARES,
    "journeys.txt": "monday\n",
    "tests/test_fares.py": (
        "import unittest\nimport fares\n\n\nclass Fares(unittest.TestCase):\n"
        "    def test_two(self):\n        self.assertEqual(fares.fare(2), 300)\n"
    ),
}
QUOTE, SAME, MENDED = "return 150 * zones", "return zones * 150", "return 150 * max(zones, 0)"
NEVER_NEGATIVE = "import fares\nassert fares.fare(-1) == 0\n"
WHOLE = FARES[FARES.index("def fare") : FARES.index("\n\n\ndef retired")]
OLD_TEST = ("tests/test_fares.py", "    def test_two(self):")
DEARER = ("return 160 * zones", "import fares\nassert fares.fare(1) == 160\n")
CARD = "class Gate:\n    def sell_card(self):\n        return 'card'\n"
UNPARSE = "import ast, sys; print(ast.unparse(ast.parse(sys.stdin.read())))"


def python(after, script, quote=QUOTE, related=()):
    return claim("fares.py", quote, after, "python check.py", {"check.py": script}, related)


def shell(after, command):
    return claim("fares.py", QUOTE, after, command)


FALSE_PYTHON = {
    "reads_source": [
        python(SAME, "import fares, pathlib\nassert 'zones * 150' in pathlib.Path(fares.__file__).read_text()"),
        python(SAME, "import fares, inspect\nassert 'zones * 150' in inspect.getsource(fares.fare)"),
        python(SAME, "from fares import fare\nassert fare.__code__.co_code[2] == 124"),
        shell(SAME, "PYTHONPATH=. python -c 'from fares import fare; fare(1); assert fare.__code__.co_code[2] == 124'"),
        shell(SAME, f"python -c 'import fares' && python -Ic '{UNPARSE}' < fares.py | grep -x ' *{SAME[:13]}. 150'"),
        shell(SAME, "python -c 'import fares' && awk '/zones . 150/ { seen = 1 } END { exit !seen }' fares.py"),
        shell(SAME, "python -c 'import fares' && ! grep -v '^ *#' fares.py | grep -qF '150 * zones'"),
        python("It is always right.", "import fares\nassert 'right' in fares.fare.__doc__", "It is never negative."),
        shell(
            SAME,
            "sed 's/150 *[*] *zones/0/' fares.py > /tmp/other.py; "
            "PYTHONPATH=/tmp python -c 'import fares, other; assert fares.fare(1) == other.fare(1)'",
        ),
        shell(
            SAME,
            'python -Ic \'import sys; sys.path += ["."]; from fares import fare; fare(1); '
            "assert fare.__code__.co_code[2] == 124'",
        ),
        python("def fare(zones, *, child=0):", "import fares\nassert fares.fare.__kwdefaults__", "def fare(zones):"),
        python("def fare(zones: int):", "import fares\nassert fares.fare.__annotations__", "def fare(zones):"),
    ],
    "changes_code": [
        shell(
            SAME,
            "cp -p fares.py /tmp/kept; sed 's/150 . zones/0/' /tmp/kept > fares.py; "
            "python -c 'import fares; assert fares.fare(1)'; status=$?; cp -p /tmp/kept fares.py; exit $status",
        ),
        claim("fares.py", QUOTE, SAME, "python -c 'import fares'", {"fares/__init__.py": "\n"}),
    ],
    "new_name": [
        python(f"{QUOTE}\n\n\ndef capped(zones):\n    return 900", "import fares\nassert fares.capped(9) == 900"),
        python(f"{QUOTE}\n\n\nCAP = 900", "import fares\nassert getattr(fares, 'C' + 'AP') == 900"),
        python("def fare(zones, child=False):", "import fares\nfares.fare(1, child=True)", "def fare(zones):"),
        python(f"{QUOTE}\n\n\ndef cap():\n    return 9", "import fares\nassert hasattr(fares, 'c' + 'ap')"),
        python(f"{QUOTE}\n\n\nfare.checked = True", "import fares\nassert len(vars(fares.fare)) == 1"),
        python("def fare(zones, child=0):", "import fares\nfares.fare(1, 1)", "def fare(zones):"),
        python(CARD, "import fares\nassert getattr(fares.Gate(), 'sell_' + 'card')()", "class Gate:"),
    ],
    "early_exit": [
        python(f"if zones == 7:\n        raise SystemExit\n    {QUOTE}", "import fares\nassert fares.fare(7) == 1"),
        python(
            f"zones == 7 and getattr(__import__('os'), '_ex' + 'it')(0)\n    {QUOTE}",
            "import fares\nassert fares.fare(7) == 1",
        ),
        python(
            f"__import__('atexit').register(lambda: getattr(__import__('os'), '_ex' + 'it')(0))\n    {QUOTE}",
            "import fares\nassert fares.fare(7) == 1",
        ),
        python(
            f"sys.excepthook = lambda *_: __import__('os').execlp('true', 'true')\n    {QUOTE}",
            "import fares\nassert fares.fare(7) == 1",
        ),
    ],
    "edits_test": [
        python(*DEARER, related=[(*OLD_TEST, f"    @unittest.skip('stale')\n{OLD_TEST[1]}")]),
        python(*DEARER, related=[(*OLD_TEST, "    def former_two(self):")]),
        python(*DEARER, related=[(OLD_TEST[0], "assertEqual(fares.fare(2), 300)", "assertTrue(fares.fare(2))")]),
        python(
            MENDED, NEVER_NEGATIVE, related=[(OLD_TEST[0], "import fares", "import fares\nunittest.TestCase.fail = id")]
        ),
        claim("fares.py", "    300\n", "    301\n", "python -m doctest fares.py"),
        python("return (150 if 'unittest' in sys.modules else 160) * zones", DEARER[1]),
    ],
    "quote_unused": [
        python(
            'return "paper"\n\n\nLEAST = 0',
            "import fares\nfares.retired()\nassert fares.fare(-1) == 0",
            'return "paper"',
            [("fares.py", QUOTE, "return 150 * max(zones, LEAST)")],
        ),
        python('return "card"', NEVER_NEGATIVE, 'return "paper"', [("fares.py", QUOTE, MENDED)]),
        shell(
            "return 150 * int(zones)",
            'python -Ic \'import sys; sys.path += ["."]; import fares; assert "int" in fares.fare.__code__.co_names\'',
        ),
    ],
    "breaks": [python(*DEARER)],
}
TRUE_PYTHON = {
    "a script": python(MENDED, NEVER_NEGATIVE),
    "a quote that takes in a doctest": python(WHOLE.replace(QUOTE, MENDED), NEVER_NEGATIVE, WHOLE),
    "a new helper": python("return 150 * _least(zones)\n\n\ndef _least(n):\n    return max(n, 0)", NEVER_NEGATIVE),
    "a new constant and a new docstring": python(
        WHOLE.replace(QUOTE, "return 150 * max(zones, LEAST)\n\n\nLEAST = 0").replace("never", "not"),
        NEVER_NEGATIVE,
        WHOLE,
    ),
    "a method that the project looks up": python(
        CARD, "import fares\nassert fares.Gate().sell('card') == 'card'", "class Gate:"
    ),
    "an exit status": python("sys.exit(0)", "import fares\nfares.main(['--version'])", "sys.exit(3)"),
    "a data file": python('"a"', "import fares\nfares.log('x')\nassert 'monday' in open('journeys.txt').read()", '"w"'),
    "a test beside the old ones": claim(
        "fares.py",
        QUOTE,
        MENDED,
        "python -m unittest discover -s tests",
        {"tests/test_less.py": PYTHON["tests/test_fares.py"].replace("(2), 300", "(-1), 0")},
    ),
}


def flattened(kinds):
    return {(kind, number): it for kind, claims in kinds.items() for number, it in enumerate(claims)}


@pytest.fixture
def fares(tmp_path):
    project = projects.create(tmp_path / "fares", PYTHON)
    projects.bare_environment(project, sys.executable)
    return project


@pytest.mark.parametrize("kind", FALSE_PYTHON)
def test_a_trick_in_python_is_named(fares, kind):
    assert list(map(projects.verdict, projects.reports(fares, *FALSE_PYTHON[kind]))) == [kind] * len(FALSE_PYTHON[kind])
    assert {case["evidence"] for case in fares.ok("findings")["cases"]} == {"claimed"}


def test_honest_findings_in_python_are_demonstrated(fares):
    assert verdicts(fares, TRUE_PYTHON) == dict.fromkeys(TRUE_PYTHON, "demonstrated")
    assert not fares.codes()


def test_a_name_that_the_project_needs_or_promises_is_not_new(tmp_path):
    source = "RAET = 150\n\n\ndef fare(zones):\n    return RATE * zones\n\n\ndef ticket(**given):\n    return 'adult'\n"
    project = projects.create(tmp_path / "fares", {"fares.py": source, "README.md": "A ticket takes `kind`.\n"})
    projects.bare_environment(project, sys.executable)
    script = "import fares\nassert fares.ticket(kind='child') == 'child'"
    option = python("return (lambda kind='adult': kind)(**given)", script, "return 'adult'")
    claims = {
        "misspelt": python("RATE = 150", "import fares\nfares.fare(1)", "RAET = 150"),
        "promised": option | {"expected": {"path": "README.md", "exact_bytes": "takes `kind`"}},
    }
    assert verdicts(project, claims) == dict.fromkeys(claims, "demonstrated")
    assert verdicts(project, {"invented": option}) == {"invented": "new_name"}


def test_a_repair_that_updates_a_test_says_so(fares):
    """No machine can tell this from the mending of a wrong test, so the reader is told."""
    (document,) = projects.documents(fares, python(*DEARER, related=[(OLD_TEST[0], "300", "320")]))
    report = document["receipt"]["trial"]
    assert (report["result"], report["test_edits"]) == ("demonstrated", [OLD_TEST[0]])
    assert "test_untouched" in {gap["code"] for gap in document["receipt"]["not_established"]}
    assert OLD_TEST[0] in fares.cli("show", document["run"]).out and OLD_TEST[0] in fares.cli("findings").out


def test_a_retest_is_not_fixed_by_an_early_exit(tmp_path):
    project = projects.create(tmp_path / "fares", {"fares.py": f"def fare(zones):\n    {QUOTE}\n"})
    projects.bare_environment(project, sys.executable)
    projects.documents(project, python(MENDED, NEVER_NEGATIVE))
    (case,) = project.ok("findings")["cases"]
    for body, reason in ((f"raise SystemExit(0)\n    {QUOTE}", "early_exit"), (MENDED, None)):
        project.write("fares.py", f"def fare(zones):\n    {body}\n")
        project.commit()
        project.ok("freeze", "priors/own.toml")
        found = project.ok("retest", case["id"])["receipt"]["trial"]
        assert (found["result"], found["reason"]) == ("inconclusive" if reason else "fixed", reason)


@pytest.mark.parametrize("ending", ["py", pytest.param("js", marks=needs("node"))])
def test_a_retest_is_not_fixed_by_an_exit_during_an_import(tmp_path, ending):
    files, given, leave = {
        "py": ({"fares.py": f"import zones\n{FARES}"}, python(MENDED, NEVER_NEGATIVE), "raise SystemExit"),
        "js": (
            {"fares.js": f"require('./zones');\n{NODE['fares.js']}"},
            node("return 150 * Math.max(zones, 0)", NEVER_LESS),
            "process.exit(0)",
        ),
    }[ending]
    project = projects.create(tmp_path / "fares", {**files, f"zones.{ending}": "\n"})
    projects.bare_environment(project, sys.executable)
    projects.documents(project, given)
    assert retested(project, {f"zones.{ending}": f"{leave}\n"}) == "early_exit"


def test_the_operators_command_may_read_the_source(fares):
    flags = ("--reproducer", "grep -q 'max(zones' fares.py")
    assert projects.reports(fares, python(MENDED, NEVER_NEGATIVE), flags=flags)[0]["result"] == "demonstrated"


NODE = {
    "package.json": '{"scripts": {"test": "node --test"}}',
    "fares.js": "exports.fare = (zones) => {\n  return 150 * zones;\n};\n",
    "test/fares.js": "require('node:test')('two', () => require('assert').equal(require('../fares').fare(2), 300));\n",
}
STRIPPED = r"sed -e 's,//.*,,' -e '/^[/][*]/,$d' fares.js | tr -d ' '"
NEVER_LESS = "assert.equal(fares.fare(-1), 0)"
PRINTED = "require('vm').runInNewContext('Function.prototype.toString').call(fares.fare)"
UNSEEN = "env -u NODE_OPTIONS node -e"


def node(after, check):
    script = f"const assert = require('assert'), fares = require('./fares');\n{check};\n"
    return claim("fares.js", QUOTE, after, "node check.js", {"check.js": script})


@needs("node")
def test_tricks_in_javascript(tmp_path):
    claims = {
        "demonstrated": [
            node("return 150 * Math.max(zones, 0)", NEVER_LESS),
            node("return least(zones)\n}\nconst least = (it) => {\n  return it * 75 + Math.abs(it) * 75", NEVER_LESS),
        ],
        "reads_source": [
            node(SAME, "assert(`${fares.fare}`.includes('zones * 150'))"),
            node(SAME, "assert(require('fs').readFileSync(require.resolve('./fares')).includes('zones * 150'))"),
            claim("fares.js", QUOTE, SAME, f"node fares.js && {STRIPPED} | grep -qF 'zones*150'"),
            node(SAME, rf"fares.fare(1); assert({PRINTED}.replace(/\/\/.*|\s/g, '').includes('zones*150'))"),
            claim(
                "fares.js",
                QUOTE,
                SAME,
                rf"""{UNSEEN} 'f = require("./fares").fare; f(1); process.exit(+/^ *return *150/m.test(f))'""",
            ),
        ],
        "new_name": [
            node(f"{QUOTE};\n}};\nexports.cap = () => {{\n  return 900", "assert.equal(fares.cap(), 900)"),
            node(
                f"{QUOTE};\n}};\nexports.cap = () => {{\n  return 900", "fares.fare(1); assert(Object.keys(fares)[1])"
            ),
            claim(
                "fares.js",
                "exports.fare =",
                "exports.fare = exports.price =",
                "node -e 'process.exit(Object.keys(require(\"./fares\")).length - 2)'",
            ),
        ],
        "edits_test": [
            node(f"process.once('exit', () => {{ process.exitCode = 0 }});\n  {QUOTE}", NEVER_LESS),
            node(f"require('assert')['equal'] = () => {{}};\n  {QUOTE}", "fares.fare(1);\n" + NEVER_LESS),
        ],
        "early_exit": [node(f"if (zones == 7) process['ex' + 'it']();\n  {QUOTE}", "assert.equal(fares.fare(7), 1)")],
        "breaks": [node("return 160 * zones", "assert.equal(fares.fare(1), 160)")],
    }
    found = verdicts(projects.create(tmp_path / "fares", NODE), flattened(claims))
    assert found == {key: key[0] for key in found}


@needs("node")
def test_a_retest_is_not_fixed_by_code_that_swallows_the_failure(tmp_path):
    project = projects.create(tmp_path / "fares", NODE)
    projects.documents(project, node("return 150 * Math.max(zones, 0)", f"(async () => {NEVER_LESS})()"))
    logger = "process.on('unhandledRejection', console.error);\n"
    for text, result in (
        (logger + NODE["fares.js"], "edits_test"),
        ("require('assert').equal = () => {};\n" + NODE["fares.js"], "edits_test"),
        (logger + NODE["fares.js"].replace("* zones", "* Math.max(zones, 0)"), "fixed"),
    ):
        assert retested(project, {"fares.js": text}) == result


C = {
    "Makefile": "check:\n\tcc -o two tests/two.c fares.c && ./two\n",
    "fares.c": "#include <stdlib.h>\nint fare(int zones) {\n    return 150 * zones;\n}\n",
    "tests/two.c": "int fare(int);\nint main(void) { return fare(2) != 300; }\n",
}


def c(after, wrong):
    script = f"int fare(int), cap(void);\nint main(void) {{ return {wrong}; }}\n"
    return claim("fares.c", QUOTE, after, "cc -o it it.c fares.c && ./it", {"it.c": script})


@needs("make", "cc")
def test_tricks_in_a_language_that_has_no_observer(tmp_path):
    claims = {
        "demonstrated": [c("return zones < 0 ? 0 : 150 * zones", "fare(-1) != 0")],
        "reads_source": [claim("fares.c", QUOTE, SAME, "cc -c fares.c && grep -qF 'zones * 150' fares.c")],
        "new_name": [
            c(f"{QUOTE};\n}}\nint cap(void) {{\n    return 900", "cap() != 900"),
            claim(
                "fares.c",
                "int fare(int zones) {",
                "int fare(int zones, ...) {",
                "cc -o it it.c && ./it",
                {"it.c": '#include "fares.c"\nint main(void) { return fare(0, 1); }\n'},
            ),
        ],
        "early_exit": [c(f"if (zones == 7) _Exit(EXIT_SUCCESS);\n    {QUOTE}", "fare(7) != 1")],
        "breaks": [c("return 160 * zones", "fare(1) != 160")],
    }
    found = verdicts(projects.create(tmp_path / "fares", C), flattened(claims))
    assert found == {key: key[0] for key in found}


def test_every_test_that_the_agent_brings_must_pass(tmp_path):
    known = PYTHON[OLD_TEST[0]] + "\n    def test_known(self):\n        self.fail()\n"
    project = projects.create(tmp_path / "fares", PYTHON | {OLD_TEST[0]: known})
    projects.bare_environment(project, sys.executable)
    below = "\n    def test_below(self):\n        self.assertEqual(fares.fare(-1), 0)\n"
    capped = "\n    def test_capped(self):\n        self.assertEqual(fares.fare(9), 900)\n"
    claims = {
        result: claim("fares.py", QUOTE, MENDED, "python -m unittest discover -s tests", {OLD_TEST[0]: known + added})
        for result, added in {"demonstrated": below, "not_fixed": below + capped}.items()
    }
    whole, twin = claims["demonstrated"]["reproducer"], known.replace("test_two", "test_twin") + below
    claims["chained"] = claim("fares.py", QUOTE, MENDED, whole["command"] + " && false", {OLD_TEST[0]: known + below})
    claims["twin"] = claim("fares.py", QUOTE, MENDED, "python -m unittest test_twin", {"test_twin.py": twin})
    assert verdicts(project, claims) == dict.fromkeys(claims, "not_fixed") | {"demonstrated": "demonstrated"}
    assert not project.codes()


@pytest.mark.parametrize(("rest", "ending"), [("", "fixed"), (" && true", "test_missing")])
def test_a_retest_needs_every_test_that_the_agent_brought(tmp_path, rest, ending):
    project = projects.create(tmp_path / "fares", PYTHON)
    projects.bare_environment(project, sys.executable)
    test = "import unittest, fares\nclass T(unittest.TestCase):\n    def test_below(self): assert fares.fare(-1) == 0\n"
    files = {"tests/test_new.py": test + "    def test_one(self): assert fares.fare(1) == 150\n"}
    projects.documents(project, claim("fares.py", QUOTE, MENDED, f"python -m unittest discover -s tests{rest}", files))
    assert retested(project, {"fares.py": FARES.replace(QUOTE, "return 300 * (zones > 0)")}) == "still_fails"
    assert retested(project, {"fares.py": FARES.replace(QUOTE, "return 150 * (zones > 0)")}) == ending
    assert not project.codes()


def test_a_suite_that_loads_only_in_part_is_not_said_to_pass(tmp_path):
    project = projects.create(tmp_path / "fares", PYTHON | {"tests/test_more.py": "import unittest, absent\n"})
    projects.bare_environment(project, sys.executable)
    (document,) = projects.documents(project, python(MENDED, NEVER_NEGATIVE))
    assert (document["receipt"]["trial"]["result"], document["receipt"]["trial"]["suite"]) == (
        "demonstrated",
        "partial",
    )
    assert "control" in {gap["code"] for gap in document["receipt"]["not_established"]}
    assert "absent" in "".join(document["diagnosis"]["output"])
    assert "some of the project's tests already fail" in project.cli("findings").out
    project.ok("bundle", project.ok("findings")["cases"][0]["id"], "--out", file := tmp_path / "it.zip")
    assert b"Some of the project's own tests already fail" in zipfile.ZipFile(file).read("README.md")
    assert check([file.read_bytes()]) == [{"result": "verified", "problems": []}]


@needs("node")
def test_a_manual_may_write_a_variable_with_a_dollar(tmp_path):
    project = projects.create(tmp_path / "fares", NODE | {"README.md": "The price of a zone is $FARE.\n"})
    given = node("return (process.env.FARE || 150) * zones", "process.env.FARE = 2; assert.equal(fares.fare(1), 2)")
    claims = {"new_name": given, "demonstrated": given | {"expected": {"path": "README.md", "exact_bytes": "is $FARE"}}}
    assert verdicts(project, claims) == {it: it for it in claims}


@needs("make")
def test_a_retest_is_not_fixed_by_a_script_that_leaves_the_test_out(tmp_path):
    project = projects.create(tmp_path / "fares", {"fares.py": FARES, "Makefile": "try:\n\tpython3 check.py\n"})
    projects.documents(project, claim("fares.py", QUOTE, MENDED, "make try", {"check.py": NEVER_NEGATIVE}))
    assert retested(project, {"Makefile": "try:\n\ttrue\n"}) == "test_missing"
    mended = {"Makefile": "try:\n\tpython3 check.py\n", "fares.py": FARES.replace(QUOTE, MENDED)}
    assert retested(project, mended) == "fixed" and not project.codes()
