"""The parts of a prior: known conditions, settings and the corpus manifest."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, StringConstraints

from ledger.core.format import limits, masks
from ledger.core.format.base import Count, GitId, Model, PublicKey, Seconds, Sha256, Text, added, sha256
from ledger.core.format.challenge import Challenged
from ledger.core.format.runtime import AgentSpec, Lines
from ledger.core.format.trial import Probe, VerificationSpec


def _inside(path: str) -> str:
    # Corpus files are written out for agents and trials, so a signed path must not be able to leave the copy.
    parts = path.split("/")
    if "\0" in path or any(part in ("", ".", "..") or part.lower() == ".git" for part in parts):
        raise ValueError("must be a relative path with forward slashes that stays inside the corpus")
    return path


CorpusPath = Annotated[str, AfterValidator(_inside)]
ConditionId = Annotated[str, StringConstraints(pattern=r"^[^\x00-\x20\x7f]([^\x00-\x1f\x7f]{0,62}[^\x00-\x20\x7f])?$")]


_PART_BYTES, _MOST_PART_BYTES = 128 * limits.KIB, limits.INLINE_CORPUS_BYTES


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
    known_cases: bool = added(True, 3)
    part_bytes: int = added(_PART_BYTES, 3, ge=1024, le=_MOST_PART_BYTES)
    challenger: AgentSpec | None = added(None, 3)


class SourceManifest(Model):
    """A `judgment_corpus/v1` file that the draft named or `--manifest` gave."""

    sha256: Sha256
    checked: bool


class Source(Model):
    """Which code a corpus is. `folder` leads from the top of its repository, and is "." for the top itself.

    `differs` is false only if every frozen file has the bytes that it has in `commit`, and none was left out.
    `code_commit` is the one before the ledger's own commits, which the project's maintainers do not have.

    `ref` is the branch, and `main_line` says that it is the project's default. The rest are earlier priors, so that a
    reader needs none of the code's history: the nearest `ancestors` of this code, the nearest `descendants`, and the
    earlier `pushes` of the same pull request.
    """

    origin: Text | None
    commit: GitId | None
    folder: Literal["."] | CorpusPath
    differs: bool
    code_commit: GitId | None = added(None)
    ref: Text | None = added(None, 3)
    main_line: bool = added(False, 3)
    ancestors: list[Sha256] | None = added(None, 3)
    descendants: list[Sha256] = added([], 3)
    pushes: list[Sha256] = added([], 3)

    def path(self, path: str) -> str:
        """Return a corpus file's path from the top of the repository."""
        return path if self.folder == "." else f"{self.folder}/{path}"


class CorpusFile(Model):
    """`masked` are ranges of bytes that hold credentials. `sha256` is that of the file with placeholders there."""

    path: CorpusPath
    sha256: Sha256
    size: Count
    executable: bool = False
    masked: list[Annotated[list[Count], Field(min_length=2, max_length=2)]] = added([], 3)

    def presented(self, data: bytes | None) -> bytes | None:
        """Return the frozen bytes if `data` is this file, with its credentials or without them."""
        if data is None or sha256(data) == self.sha256:
            return data
        return masked if self.masked and sha256(masked := masks.applied(data, self.masked)) == self.sha256 else None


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
    reason: Literal[
        "binary", "not_utf8", "link", "special", "too_large", "secret", "name", "repository", "untracked", "sparse"
    ]


class CorpusPart(Model):
    """The files from `first` to `last` in a manifest's order. Of one file, it may be only some `lines`."""

    first: CorpusPath
    last: CorpusPath
    lines: Lines | None = added(None, 3)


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
    # The plan of a scan in parts.
    parts: list[CorpusPart] = added([], 3)


class KnownCase(Model):
    """A case that lies in a presented file, as a model is told of it. `status` is that at the freeze."""

    id: Annotated[str, StringConstraints(pattern=r"^C-[0-9a-f]{10}$")]
    name: str
    path: str
    exact_bytes: str
    status: str
    because: str | None


class KnownCases(Model):
    """A prior's `cases.json`. It is a file of its own, so that a bundle can leave it out."""

    cases: list[KnownCase]


class Unavailable(LookupError):
    """The frozen bytes of a corpus file are not at hand. The argument is its path."""


@dataclass(frozen=True)
class Frozen:
    """`read` returns a corpus file's frozen bytes, already checked against its hash, or raises `Unavailable`.

    `cases` is None if the known cases are not at hand, and their ids are. A run may be about one `part` of the corpus,
    or about a finding that is `challenged`, and then has a prompt of its own.
    """

    conditions: list[Condition]
    settings: Settings
    manifest: Manifest
    read: Callable[[CorpusFile], bytes]
    rules: int = 1
    prompt_builder: int = 1
    case_ids: Sequence[str] = ()
    cases: Sequence[KnownCase] | None = ()
    part: CorpusPart | None = None
    challenged: Challenged | None = None

    @property
    def lists_only(self) -> bool:
        """The prompt holds no code, so the agent must be able to read files."""
        return self.settings.presentation == "workspace" and not (self.part or self.challenged)

    def files_of(self, part: CorpusPart) -> list[CorpusFile]:
        files = self.manifest.files
        first, last = (bisect_left(files, it, key=lambda file: file.path) for it in (part.first, part.last))
        return files[first : last + 1]

    def with_masked(self, masked: Sequence[CorpusFile]) -> "Frozen":
        """Put in place of some files their copies in which a scanner's run masked more."""
        if not (copies := {(it.path, it.size): it for it in masked}):
            return self
        files = [copies.get((it.path, it.size), it) for it in self.manifest.files]
        return replace(self, manifest=self.manifest.model_copy(update={"files": files}))

    @property
    def layout(self) -> Layout:
        return self.manifest.layout or Layout(corpus="", cwd="")

    @cached_property
    def files(self) -> dict[str, CorpusFile]:
        return {file.path: file for file in self.manifest.files}

    @cached_property
    def condition_ids(self) -> frozenset[str]:
        return frozenset(condition.id for condition in self.conditions)
