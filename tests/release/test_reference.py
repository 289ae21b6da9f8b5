"""The generated pages of the manual are current and whole, and the written ones leave no name out."""

import re

import pytest

import ledger
from ledger.core.format.prior import Condition, Limits
from ledger.core.format.runtime import AgentSpec
from ledger.core.format.trial import Probe, VerificationSpec
from ledger.drafts.draft import DraftFile, read_draft
from tests import write_reference
from tests.release import surface


def page(name):
    return (write_reference.FOLDER / name).read_text(encoding="utf-8")


def test_the_generated_pages_are_current():
    generated = write_reference.generate()
    assert {name: page(name) for name in generated} == generated, "Run `make schemas`."


def test_every_code_is_listed_and_no_other():
    assert set(re.findall(r"`([a-z]+\.[a-z_]+)`", page("codes.md"))) == surface.source_codes(), "See tests/codes.toml."


def test_every_flag_is_listed_with_its_command():
    sections = dict(re.findall(r"^### (.+)\n([^#]*)", page("commands.md"), re.MULTILINE))
    flags = [found.groups() for line in surface.commands() if (found := re.fullmatch(r"ledger (.+) (--\S+)", line))]
    assert len(flags) > 200
    assert [it for it in flags if it[1] != "--json" and not re.search(rf"{it[1]}(?![\w-])", sections[it[0]])] == []


@pytest.mark.parametrize("model", [DraftFile, Condition, Limits, AgentSpec, VerificationSpec, Probe])
def test_every_key_of_a_draft_is_described(model):
    keys = [field.alias or name for name, field in model.model_fields.items()]
    assert [key for key in keys if f"`{key}`" not in page("draft.md")] == []


def test_the_example_draft_can_be_read():
    examples = re.findall(r"```toml\n(.*?)```", page("draft.md"), re.DOTALL)
    assert examples and all(read_draft(text.encode(), "d.toml").conditions for text in examples)


def test_every_public_name_and_method_is_described():
    names = {*ledger.__all__, *(name for name in vars(ledger.Ledger) if not name.startswith("_"))}
    described = set(re.findall(r"\w+", " ".join(re.findall(r"`([^`\n]+)`", page("python.md")))))
    assert names - described == set()
