"""Read the files that a user brings to a study: its plan, and a log policy."""

from pathlib import Path

from pydantic import Field

from ledger.core.format import limits
from ledger.core.format.base import Model, Text
from ledger.core.format.errors import UsageError
from ledger.core.format.study import Arms, Attempts, Success
from ledger.core.format.text import decode, lines
from ledger.core.sigsum import policy
from ledger.drafts import document
from ledger.storage import files


class PlanFile(Model):
    editor_schema: str | None = Field(default=None, alias="$schema")
    prior: Text
    attempts: Attempts
    arms: Arms
    success: Success


def read_plan(path: Path) -> PlanFile:
    fields = document.load(files.read_input(path, limits.DRAFT_BYTES, "plan"), path.name, "plan")
    if "agent" in fields:
        message = "an agent belongs to one arm. Write its table as [arms.agent], below that arm's [[arms]]."
        raise UsageError("plan.unknown_key", f"{path.name}: {message}")
    return document.validate(PlanFile, fields, path.name, "plan")


def read_log_policy(path: Path) -> policy.LogPolicy:
    try:
        data = files.read_input(path, policy.POLICY_BYTES, "log policy")
        if len(data) > policy.POLICY_BYTES:  # it has been cut, and may be shorter than the limit as text
            raise policy.BadPolicy(f"it is longer than {policy.POLICY_BYTES // limits.KIB} KiB")
        return policy.parse("\n".join(lines(decode(data, "strict"))))
    except (policy.BadPolicy, UnicodeDecodeError) as error:
        why = error if isinstance(error, policy.BadPolicy) else "it is not UTF-8 text"
        raise UsageError("log.policy", f"{path} is not a Sigsum policy: {why}.") from None
