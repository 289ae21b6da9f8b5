"""The parts of a prior: known conditions, settings and the corpus manifest."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, StringConstraints

from ledger.core.format import limits
from ledger.core.format.base import Count, GitId, Model, PublicKey, Seconds, Sha256, Text, added
from ledger.core.format.runtime import AgentSpec
from ledger.core.format.trial import Probe, VerificationSpec


def _inside(path: str) -> str:
    # Corpus files are written out for agents and trials, so a signed path must not be able to leave the copy.
    parts = path.split("/")
    if "\0" in path or any(part in ("", ".", "..") or part.lower() == ".git" for part in parts):
        raise ValueError("must be a relative path with forward slashes that stays inside the corpus")
    return path


CorpusPath = Annotated[str, AfterValidator(_inside)]
ConditionId = Annotated[str, StringConstraints(pattern=r"^[^\x00-\x20\x7f]([^\x00-\x1f\x7f]{0,62}[^\x00-\x20\x7f])?$")]


class Site(Model):
    """A place where a condition is already known to occur."""

    path: CorpusPath
    exact_bytes: Text


class Condition(Model):
    id: ConditionId
    name: Text
    description: Text
    superseded_by: ConditionId | None = None
    sites: list[Site] = []
    probe: Probe | None = None
    extra: dict[str, Any] = {}
    # The ids of scanner rules whose results are instances of this condition.
    rules: list[Text] = added([])
    # What `ledger learn` copies from a triaged case. A successor may change these.
    case: Text | None = added(None)
    status: Literal["open", "accepted", "dismissed", "wont_fix", "fixed"] | None = added(None)
    because: Text | None = added(None)


class Remap(Model):
    """In a join, the id that one predecessor's condition takes from now on."""

    prior: Sha256
    old_id: ConditionId
    new_id: ConditionId


class Limits(Model):
    timeout: Seconds | None = None
    answer_bytes: Annotated[int, Field(gt=0, le=limits.ANSWER_BYTES)] = limits.ANSWER_BYTES
    findings: Annotated[int, Field(gt=0, le=limits.FINDINGS)] = limits.FINDINGS
    repair_bytes: Annotated[int, Field(gt=0, le=limits.ANSWER_BYTES)] = limits.REPAIR_BYTES
    corrections: int = added(0, ge=0, le=10)


class Settings(Model):
    """Every setting that decides an outcome."""

    corpus: str | None = None
    include: list[Text] = []
    exclude: list[Text] = []
    instructions: str = ""
    withheld_words: list[Text] = []
    presentation: Literal["inline", "workspace"] = "inline"
    wrapping: Literal["lenient", "strict"] = "lenient"
    extra_schema: dict[str, Any] | None = None
    limits: Limits = Field(default_factory=Limits)
    agent: AgentSpec | None = None
    reviewers: list[PublicKey] = []
    verification: VerificationSpec | None = None
    framing: Literal["blind", "directed"] = added("blind")
    extra_required: bool = added(False)
    support: list[Text] = added([])


class SourceManifest(Model):
    """A `judgment_corpus/v1` file that the draft named or `--manifest` gave."""

    sha256: Sha256
    checked: bool


class Source(Model):
    """Which code a corpus is. `folder` leads from the top of its repository, and is "." for the top itself.

    `differs` is false only if every frozen file has the bytes that it has in `commit`, and none was left out.
    `code_commit` is the one before the ledger's own commits, which the project's maintainers do not have.
    """

    origin: Text | None
    commit: GitId | None
    folder: Literal["."] | CorpusPath
    differs: bool
    code_commit: GitId | None = added(None)

    def path(self, path: str) -> str:
        """Return a corpus file's path from the top of the repository."""
        return path if self.folder == "." else f"{self.folder}/{path}"


class CorpusFile(Model):
    path: CorpusPath
    sha256: Sha256
    size: Count
    executable: bool = False


class SupportFile(CorpusFile):
    """A file that trials need and no agent is shown. `path` is its path in a copy. A link's bytes are its target."""

    link: bool = False


class Layout(Model):
    """Two folders of a trial's copy, each "" for its top: where the corpus lies, and where commands start."""

    corpus: Literal[""] | CorpusPath
    cwd: Literal[""] | CorpusPath


class Uncovered(Model):
    """A file in the corpus folder that no agent was shown."""

    path: str
    reason: Literal["binary", "not_utf8", "link", "special", "too_large", "secret", "name", "repository"]


class Manifest(Model):
    """A prior's `manifest.json`, whose hash is `corpus_sha256`."""

    files: list[CorpusFile]
    not_covered: list[Uncovered] = []
    support: list[SupportFile] = added([])
    layout: Layout | None = added(None)
    # In a prior with a `base`: the unified diff from that commit to these files.
    diff: str = added("")
    # In a workspace under rules 2: the files that hold a CRLF, which the prompt marks without reading them.
    crlf: list[CorpusPath] = added([])


class Unavailable(LookupError):
    """The frozen bytes of a corpus file are not at hand. The argument is its path."""


@dataclass(frozen=True)
class Frozen:
    """`read` returns a corpus file's frozen bytes, already checked against its hash, or raises `Unavailable`."""

    conditions: list[Condition]
    settings: Settings
    manifest: Manifest
    read: Callable[[CorpusFile], bytes]
    rules: int = 1
    prompt_builder: int = 1

    @cached_property
    def files(self) -> dict[str, CorpusFile]:
        return {file.path: file for file in self.manifest.files}

    @cached_property
    def condition_ids(self) -> frozenset[str]:
        return frozenset(condition.id for condition in self.conditions)
