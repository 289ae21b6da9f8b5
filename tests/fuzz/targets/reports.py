"""A JUnit XML report, which the code on trial writes. ElementTree is the second opinion."""

from xml.etree import ElementTree

from ledger.core.protocols.trials import junit
from ledger.core.protocols.trials.relay_runner import RUNNER
from tests.core.protocols.trials.test_rules_2 import REPORT
from tests.fuzz.catalogue import Target

# The relay's runner has a reader of its own. This is all of that program but its last lines, which run the tasks.
_RELAYED = {}
exec(RUNNER.partition(b"\nuploads = {}")[0], _RELAYED)


def check(wrap, data):
    listed = junit.listing(report := wrap(data))
    assert _RELAYED["listing"]([report]) == (None if listed is None else listed.decode())
    if listed is None:
        return "refused"
    statuses = list(junit.statuses(listed).values())
    assert set(statuses) <= {"passed", "failed", "error", "skipped", "uncollected", "flaky"}
    try:
        root = ElementTree.fromstring(report)
    except ElementTree.ParseError:  # it refuses a prefix that names no namespace, and colour codes
        return "listed"
    cases = [[_local(child.tag) for child in it] for it in root.iter() if _local(it.tag) == "testcase"]
    # pytest writes an entry for each attempt at a test.
    reruns = any(_local(it.tag) == "testsuite" and it.get("name") == "pytest" for it in root.iter())
    assert len(statuses) == len(cases) or (reruns and len(statuses) < len(cases)), "a test was lost or made up"
    assert statuses.count("passed") <= sum({"failure", "error", "skipped"}.isdisjoint(tags) for tags in cases)
    return "listed"


def _local(tag):
    return tag.rpartition("}")[2]


def seeds():
    yield from ((0, report) for report in (REPORT, REPORT.replace(b"x:error", b"error"), REPORT[:-5]))
    yield 0, '<?xml version="1.0" encoding="UTF-16"?><testsuite><testcase name="\xe9"/></testsuite>'.encode("utf-16")
    yield 0, b'<!DOCTYPE t [<!ENTITY e "x">]><testsuite><testcase name="&e;"/></testsuite>'
    yield 0, b'<!DOCTYPE t SYSTEM "t.dtd"><testsuite xmlns="urn:a"><testcase name="&e;">&e;</testcase></testsuite>'
    yield 1, b'<testcase name="a" status="run"><x:failure message="m"><![CDATA[<a>]]></x:failure></testcase><!-- c -->'
    yield 1, b'<x:testcase name="a"/><testsuite><testcase classname="a&#10;" name="b" result="completed"/></testsuite>'
    yield 1, b'<testsuite name="pytest"><testcase name="a"><error/></testcase><testcase name="a"/></testsuite>'
    yield (
        1,
        b'<testsuite name="s-20260101000000"><testcase name="a"><flakyFailure/>\x1b[0m&#x1b;</testcase></testsuite>',
    )
    yield from ((2, name) for name in (b"cp1252", b"shift_jis", b"idna", b"hex"))


WRAPS = [
    lambda data: data,
    lambda data: b'<testsuites xmlns:x="urn:x">%s</testsuites>' % data,
    lambda data: b'<?xml version="1.0" encoding="%s"?><testsuite><testcase name="\x80"/></testsuite>' % data,
]
TARGETS = {"junit": Target(check, seeds, WRAPS, {"listed", "refused"}, ["core/protocols/trials/junit.py"], "bytes")}
