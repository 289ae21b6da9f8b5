import subprocess

from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from ledger.render.exports import escape
from tests.render.exports import ledgers
from tests.render.exports.ledgers import export

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def tokens(text):
    return [child for token in PARSER.parse(text) for child in token.children or [token]]


def test_an_agents_text_is_only_ever_code(made):
    found = tokens(export(made.project, "markdown"))
    assert not [token for token in found if token.type.startswith(("html", "link", "image", "table"))]
    for mark in ("<script>", "@octocat", "evil.invalid", "#12", "**bold**", "heading"):
        assert {token.type for token in found if mark in token.content} == {"code_inline", "fence"}, mark
    assert any("\\x1b[31m\\x9b\\u202eevil" in token.content for token in found)


def test_one_finding_leads_with_its_reproducer_and_has_a_patch_that_applies(made):
    text = export(made.project, "markdown", made.ids["tried"], "F1")
    marks = ("The record verifies", "**Reproducer**", "**Quote**", "The agent says", "**Not established:**", "Reviews")
    assert sorted(marks, key=text.index) == list(marks)
    assert "refuted (not counted)" in text
    assert "2 rejected, 1 failed" in text
    commands, _, patch, check = (token.content for token in tokens(text) if token.type == "fence")
    assert commands.startswith("sh test_empty.sh\n# verification: exit 1 on original")
    subprocess.run(["git", "apply", "--check"], input=patch.encode(), cwd=made.project.path.parent, check=True)
    assert made.project.cli(*check.split()[1:]).status == 0
    assert export(made.project, "markdown", made.trial["run"]) == text


def test_a_run_without_a_result_is_as_plain_as_any(made, tmp_path):
    project, sealed, opened = ledgers.troubled(made, tmp_path)
    text = export(project, "markdown")
    assert text.startswith("> **The record is not fully verified.**")
    for id, outcome in ((opened, "open"), (made.ids["failed"], "failed"), (made.ids["no_findings"], "no_findings")):
        assert f"## Run {id}: {outcome}\n" in text
    assert "the outcome was not recomputed" in text.partition(sealed)[2].partition("###")[0]
    assert "No trial was made, so nothing has been run" in text
    assert not {"confirmed", "clean"} & set(text.lower().replace(".", " ").split())


PIECES = [
    "`",
    "```",
    "~~~",
    "\n",
    "\r",
    " ",
    "\t",
    "\\",
    "<b>",
    "[a](b)",
    ":",
    "::",
    "##[",
    "\xa0",
    "\u200d",
    "\x1b",
    "a",
]


@settings(derandomize=True, database=None, deadline=None, max_examples=150)
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_no_text_leaves_its_span_or_its_block(text):
    written = f"a {escape.span(text, 20)} b\n\n{escape.block(text, lines=3)}\n\nend"
    found = tokens(written)
    assert {token.type for token in found} <= {"paragraph_open", "paragraph_close", "text", "code_inline", "fence"}
    assert not [token for token in found if token.type == "text" and set(token.content) & set("`~<[\\#")]
    assert found[-2].content == "end"
    assert "##[" not in written
    assert not [line for line in written.replace("\u200d", "").splitlines() if line.lstrip().startswith("::")]


def test_what_is_not_established_is_a_list_and_never_reads_as_prose(made):
    assert "**Not established:**\n\n- That the finding is filed correctly" in export(made.project, "markdown")
