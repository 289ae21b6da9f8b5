"""Freezing a draft into a signed prior."""

import logging
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from ledger.cases.casebook import Casebook
from ledger.core.errors import UsageError, suggestion
from ledger.core.format import corpus, layout, limits, strictjson
from ledger.core.format.base import sha256
from ledger.core.format.corpus import PART_BYTES, encode_manifest, split_manifest
from ledger.core.format.prior import Frozen, KnownCases, Remap, Site, Source
from ledger.core.format.records import Prior, ancestry
from ledger.core.format.runtime import AgentSpec
from ledger.core.protocols.lineage import check_lineage, places
from ledger.core.protocols.prompt import build, check_framing
from ledger.core.protocols.versions import PROMPTS
from ledger.core.quoting import shown
from ledger.core.verify.tree import blob_id
from ledger.drafts import content
from ledger.options import FreezeOptions, Setup
from ledger.runs import priors
from ledger.runs.results import FreezeResult
from ledger.scan.knowledge import Placement, reported_credentials
from ledger.store import copies
from ledger.store.checkout import Checkout
from ledger.store.corpus import named as named_paths
from ledger.store.journal import Change
from ledger.store.reading import open_reading
from ledger.store.records import Signed, newest, prior_name
from ledger.store.repository import Repository
from ledger.store.secrets.credentials import Search
from ledger.store.secrets.masking import Masker
from ledger.store.writer import New, Writer
from ledger.wording import some

log = logging.getLogger("ledger")

# Anyone can build a prompt again, so it is stored only as a convenience, and only while it is small.
_STORED_PROMPT_BYTES = 16 * limits.KIB
_ADVICE = {"secret": " To present one, name it in `include`.", "untracked": " To cover one, `git add` it."}


class AtBase(NamedTuple):
    """A copy of the corpus as a pull request's base has it. It is recorded as if it lay in the `corpus` folder."""

    folder: Path
    corpus: str | None
    ref: str | None


def freeze(
    writer: Writer,
    draft: Path,
    options: FreezeOptions,
    *,
    complete: bool = False,
    scanning: AgentSpec | None = None,
    at: AtBase | None = None,
    in_parts: bool = False,
) -> FreezeResult:
    """`scanning` is the agent of a scan, whose prior also tells of known cases, and stores the files that hold them."""
    with open_reading(writer.repo.home) as (_, reading):
        return _freeze(writer, Casebook.of_ledger(reading), draft, options, complete, scanning, at, in_parts)


def _freeze(
    writer: Writer,
    book: Casebook,
    draft: Path,
    options: FreezeOptions,
    complete: bool,
    scanning: AgentSpec | None,
    at: AtBase | None,
    in_parts: bool,
) -> FreezeResult:
    repo, sealed = writer.repo, options.sealed
    name = prior_name(draft.stem)
    if not name.strip() or not name.isprintable():
        raise UsageError("draft.name", f"{draft}: its file name becomes the prior's name, so give it a plain one.")
    _require_draft(repo.root, draft)
    blobs: dict[str, tuple[str, ...]] = {}

    def seen(entry: dict[str, Any], data: bytes) -> None:
        blobs[blob_id(data, repo.algorithm)] = (entry["sha256"],)

    code, named = repo.code, (value.encode() for _, value in writer.secrets())
    prepare = partial(
        content.prepare,
        draft,
        at.folder if at else options.corpus,
        options.manifest,
        root=code.root,
        agent=scanning,
        seen=seen,
        in_parts=in_parts,
        search=Search(named, reported_credentials(book), book.reading.withdrawn.files),
    )
    prepared = prepare(base=options.base, complete=complete)
    if options.base is None and not in_parts:
        prepared = _as_frozen_before(newest(writer.store.priors(name)), prepared, prepare, sealed)
    written = None if options.corpus else prepared.draft.settings.corpus
    recorded = at.corpus if at else copies.to_record(repo, prepared.folder, written)
    settings = prepared.frozen.settings.model_copy(update={"corpus": recorded})
    frozen, by_model = replace(prepared.frozen, settings=settings), bool(scanning and scanning.kind != "sarif")
    placement = placed(book, prepared.folder, name, recorded, options.base, at)
    if by_model and settings.known_cases and PROMPTS[frozen.prompt_builder].shows_cases:
        cases = placement.known_cases(frozen)
        frozen = replace(frozen, cases=cases, case_ids=[case.id for case in cases])
    check_framing(frozen)
    if any(condition.probe for condition in frozen.conditions):
        from ledger.store.copies import FrozenCode
        from ledger.trials import dry_run

        dry_run.check_probes(repo.code.root, FrozenCode(frozen, prepared.folder), Setup.of(options), writer.key)
    listing, prompt = encode_manifest(frozen.manifest), build(frozen)
    evidence = _public_inputs(writer.masker(corpus=(prepared.folder, frozen.files)), draft, prepared)
    stored = dict(prepared.inline)
    parts = split_manifest(listing) if len(listing) > PART_BYTES else []
    if parts:
        stored.update((sha256(part), part) for part in parts)
    else:
        small = {layout.PROMPT: prompt} if len(prompt) <= _STORED_PROMPT_BYTES and not frozen.cases else {}
        evidence = {layout.MANIFEST: listing, **small, **evidence}
    if frozen.cases:
        evidence[layout.CASES] = strictjson.dumps(KnownCases(cases=list(frozen.cases)).to_json())
    fields: dict[str, Any] = {
        "rules": frozen.rules,
        "prompt_builder": frozen.prompt_builder,
        "draft_sha256": sha256(prepared.data),
        "corpus_sha256": sha256(listing),
        "prompt_sha256": sha256(prompt),
        "known_conditions": frozen.conditions,
        "settings": settings,
        "source_manifest": prepared.source,
        "extra": prepared.draft.extra,
        "base": prepared.base,
    }
    with writer.recording():
        versions = priors.versions(writer, name)
        tips = newest(versions)
        peers = [it for it in versions if it.record.base == prepared.base] if prepared.base else tips[: len(tips) == 1]
        same = [it for it in peers if bool(it.record.sealed) == sealed and _says(writer, it, fields)]
        source = cache(partial(_source, writer, prepared, placement, blobs))
        item = next((it for it in reversed(same) if _still_stands(it, placement, source, bool(scanning))), None)
        created = item is None
        if item is None:
            _require_revealed(writer, tips, sealed)
            before = [] if prepared.base else tips
            fields.update(_succession(writer, frozen, before, options.remap, sites=not prepared.base))
            fields.update(
                name=name, source=source(), known_cases=list(frozen.case_ids), manifest_parts=[*map(sha256, parts)]
            )
            if by_model and not sealed and settings.presentation == "workspace":
                holds_secret = writer.masker().secret_names
                followed = placement.followed_files(frozen)
                stored.update((id, data) for id, data in followed.items() if not holds_secret(data))
            # A sealed prior may be revealed without its predecessors, so it brings all that it needs.
            kept = set() if sealed else _stored_by(writer, versions, before)
            fresh = {id: data for id, data in stored.items() if id not in kept}
            item = new = writer.sign(Prior, evidence=evidence, corpus=fresh, sealed=sealed, **fields)
            if not at:
                copies.remember(repo, new.sha256, settings, prepared.folder)
            files = _draft_to_commit(repo, draft, new) | new.files
            commit = writer.commit(Change(f"Freeze the prior {name}", files, base=repo.head()))
        else:
            if not at:
                copies.remember(repo, item.sha256, settings, prepared.folder)
            commit = priors.commit_of(repo, item, repo.head()) or priors.commit_late(writer, item)
    if not (sealed or at):
        _advise_on_draft(repo, draft)
    if not at:
        _advise(writer, prepared, sealed, scanner=bool(scanning) and not by_model)
    if options.timestamp is not None:
        from ledger.runs import stamp

        stamp.after(writer, item, options.timestamp)
    counts = len(frozen.manifest.files), len(frozen.manifest.not_covered)
    return FreezeResult(name, item.sha256, item.path, commit, created, sealed, item.record.predecessors, *counts)


def _as_frozen_before(
    tips: list[Signed[Prior]],
    prepared: content.Prepared,
    prepare: Callable[..., content.Prepared],
    sealed: bool,
) -> content.Prepared:
    """Keep to older rules while neither the draft nor the code has changed, so that an upgrade makes no new prior."""
    if len(tips) != 1 or (old := tips[0].record).rules >= prepared.frozen.rules:
        return prepared
    if old.draft_sha256 != sha256(prepared.data) or bool(old.sealed) != sealed:
        return prepared
    before = prepare(version=old.rules)
    return before if sha256(corpus.encode_manifest(before.frozen.manifest)) == old.corpus_sha256 else prepared


def _says(writer: Writer, item: Signed[Prior], fields: dict[str, Any]) -> bool:
    """The hashes are public, so a sealed prior is opened only if they agree."""
    if item.record.corpus_sha256 != fields["corpus_sha256"]:
        return False
    whole = writer.store.whole(item)
    return all(getattr(whole, key) == value for key, value in fields.items())


def _succession(
    writer: Writer, frozen: Frozen, tips: list[Signed[Prior]], remap: Sequence[str], *, sites: bool
) -> dict[str, Any]:
    """Check that the new version keeps what its predecessors knew. `sites` checks new sites against the corpus."""
    known = {item.sha256: writer.store.whole(item).known_conditions or [] for item in tips}
    remaps = [_remap(text, list(known)) for text in remap]
    check_lineage(frozen.conditions, known, remaps)
    if sites:
        check_sites(frozen, [site for old in known.values() for item in old for site in item.sites])
    return {"predecessors": sorted(known), "remaps": remaps}


def placed(
    book: Casebook, folder: Path, name: str, corpus: str | None, base: str | None, at: AtBase | None
) -> Placement:
    if (code := Checkout.around(folder)) is None:
        return Placement(book, None, name, corpus, None)
    into = (code.fork_point(base), code.branch_named(base)) if base is not None else (None, None)
    return Placement(book, code, name, corpus, at.ref if at else code.ref(), *into)


def _still_stands(
    item: Signed[Prior], placement: Placement, source: Callable[[], Source | None], scanning: bool
) -> bool:
    """A prior with the same content is used again only if it is the nearest version of the code that is here."""
    version = placement.book.versions.get(item.sha256)
    if version is None or version.prior.sealed or not (version.knows_ancestors and placement.head):
        return True
    if version not in placement.head.earlier or any(it.commit != version.commit for it in placement.nearest):
        return False
    now = source() if scanning else None
    return now is None or ((version.clean or now.differs) and version.main_line >= now.main_line)


def _source(
    writer: Writer, prepared: content.Prepared, placement: Placement, blobs: dict[str, tuple[str, ...]]
) -> Source | None:
    if (code := placement.code) is None:
        return None
    frozen, fields = prepared.frozen, placement.source_fields()
    source = code.source(
        frozen.manifest, frozen.settings, blobs, whole=not (frozen.manifest.diff or prepared.source_data)
    )
    if writer.repo.checkout is None and code.git.common_dir().resolve() == writer.repo.common_dir:
        fields["code_commit"] = code.before(writer.repo.folders)
    masker = writer.masker()
    hidden = {
        name: None
        for name, it in (("origin", source.origin), ("ref", placement.ref))
        if it and masker.secret_names(it.encode())
    }
    return source.model_copy(update=fields | hidden)


def _stored_by(writer: Writer, versions: list[Signed[Prior]], tips: list[Signed[Prior]]) -> set[str]:
    """Return the shared files that earlier versions have published, and that are still there."""
    by_hash = {item.sha256: item.record for item in versions}
    earlier = ancestry((item.sha256 for item in tips), lambda id: by_hash[id].predecessors if id in by_hash else ())
    committed = writer.repo.committed(writer.repo.head(), layout.CORPUS) if earlier else {}
    ids = {id for prior in earlier & by_hash.keys() for id in by_hash[prior].corpus_files}
    return {id for id in ids if (path := layout.corpus_path(id)) in committed and (writer.repo.root / path).exists()}


def _in_priors(repo: Repository, draft: Path) -> str | None:
    """Return the path of a draft that lies in `priors/`, unless git ignores it."""
    path = Path(os.path.relpath(draft.parent.resolve() / draft.name, repo.root)).as_posix()
    if not layout.is_draft(path) or draft.is_symlink():
        return None
    return None if repo.checkout is None and repo.git.ignores(repo.prefix + path) else path


def _draft_to_commit(repo: Repository, draft: Path, new: New[Prior]) -> dict[str, bytes]:
    """A clone needs the draft to freeze again. It goes along if the prior publishes the same bytes anyway."""
    data = new.files.get(layout.beside(new.path, layout.DRAFT))
    return {path: data} if data is not None and (path := _in_priors(repo, draft)) else {}


def _advise_on_draft(repo: Repository, draft: Path) -> None:
    if (path := _in_priors(repo, draft)) and path not in repo.committed(repo.head(), path):
        log.warning("%s is not committed. Commit it, or a clone cannot freeze it again.", path)


def _require_draft(root: Path, draft: Path) -> None:
    """Other commands take a prior's name, its record or a pipe, so people give those here too."""
    if draft.name == "prior.json" and os.path.exists(f"{draft}{layout.SIGNATURE}"):
        raise UsageError("draft.invalid", f"{draft} is a frozen prior. To make a successor, freeze its edited draft.")
    if draft == Path("-") or draft.parent in (Path("/dev"), Path("/dev/fd"), Path("/proc/self/fd")):
        raise UsageError("draft.name", f"{draft}: a draft's file name becomes the prior's name, so save it as a file.")
    if os.path.isdir(draft) or not os.path.exists(draft):
        for path in (f"{layout.PRIORS}/{draft.stem}{suffix}" for suffix in (".toml", ".json")):
            if os.path.isfile(root / path):
                raise UsageError("file.unreadable", f"{draft} is not a draft file. Did you mean {path}?")


def _public_inputs(masker: Masker, draft: Path, prepared: content.Prepared) -> dict[str, bytes]:
    """Refuse to publish a secret of this environment, and return the input files that can be kept."""
    frozen = prepared.frozen
    named = named_paths(frozen.settings.include)
    for what, data in ((draft, prepared.data), ("The file given with --manifest", prepared.source_data or b"")):
        if names := masker.secret_names(data):
            raise UsageError("draft.secret", f"{what} holds the value of {names[0]}, and priors are public. Remove it.")
    if masker.secret_names(b"\n".join(prepared.inline.values())):
        for file in frozen.manifest.files:
            if file.path not in named and (names := masker.secret_names(prepared.inline[file.sha256])):
                raise UsageError(
                    "corpus.secret",
                    f"{file.path} holds the value of {names[0]}, and the corpus is published. "
                    "Add the file to `exclude`, or name it in `include` if that value is no secret.",
                )
    if names := masker.secret_names(frozen.manifest.diff.encode()):
        raise UsageError(
            "corpus.secret",
            f"The diff holds the value of {names[0]}, and the diff is published. Add that file to `exclude`.",
        )
    kept = {layout.SOURCE_MANIFEST: prepared.source_data} if prepared.source_data else {}
    if masker.holds_local_path(prepared.data) or os.path.isabs(prepared.draft.settings.corpus or ""):
        log.warning(
            "%s names a folder of this machine, so its hash is recorded but not its bytes. Its conditions and "
            "settings, other than `corpus`, are published as they are.",
            draft,
        )
        return kept
    return kept | {layout.DRAFT: prepared.data}


def _require_revealed(writer: Writer, tips: list[Signed[Prior]], sealed: bool) -> None:
    for item in () if sealed else tips:
        if item.record.sealed and not (writer.repo.root / layout.beside(item.path, layout.OPENING)).exists():
            raise UsageError(
                "prior.sealed",
                f"The prior {item.record.name} is sealed, and an open successor would publish its corpus. "
                f"Add --sealed, or run `ledger reveal {item.record.name}` first.",
            )


def _remap(text: str, predecessors: list[str]) -> Remap:
    found = re.fullmatch(r"([0-9a-f]{6,64}):([^=]+)=(.+)", text)
    ids = [id for id in predecessors if found and id.startswith(found[1])]
    try:
        if found and len(ids) == 1:
            return Remap(prior=ids[0], old_id=found[2], new_id=found[3])
    except ValueError:
        pass
    known = ", ".join(id[:12] for id in predecessors) or "there are none"
    raise UsageError("prior.remap", f"--remap {text}: write HASH:OLD=NEW, with HASH one of the predecessors ({known}).")


def _advise(writer: Writer, prepared: content.Prepared, sealed: bool, *, scanner: bool) -> None:
    repo, manifest = writer.repo.code, prepared.frozen.manifest
    for reason, count in Counter(item.reason for item in manifest.not_covered).items():
        first = next(item.path for item in manifest.not_covered if item.reason == reason)
        if not (scanner and reason in ("binary", "not_utf8", "secret")):  # which it is given all the same
            more = f" and {count - 1} more" if count > 1 else ""
            log.warning("Not covered (%s): %s%s.%s", reason, first, more, _ADVICE.get(reason, ""))
    if masked := [file.path for file in manifest.files if file.masked]:
        log.warning("What looks like a credential is masked in %s.", some(masked, 3))
    if prepared.source and not prepared.source.checked:
        log.warning("The draft names a corpus manifest that was not checked. Give it with --manifest.")
    if sealed and prepared.folder.is_relative_to(repo.top):
        folder = prepared.folder.relative_to(repo.top).as_posix()
        tracked = set(repo.git.tracked("--", folder))
        if any(os.path.normpath(f"{folder}/{file.path}") in tracked for file in manifest.files):
            log.warning("Git already tracks this corpus, so sealing hides the findings but not the code.")


def check_sites(frozen: Frozen, inherited: Iterable[Site]) -> None:
    """Raise `UsageError` if a new site does not occur in the corpus.

    One that is inherited, or learnt from a case, may have been repaired since.
    """
    known = places(inherited)
    for condition in frozen.conditions:
        for site in condition.sites:
            if condition.case or (site.path, site.exact_bytes) in known:
                continue
            what = f"A site of condition {shown(condition.id)}"
            file = frozen.files.get(site.path)
            if file is None:
                hint = suggestion(site.path, list(frozen.files)[:5000]) or " Give its path inside the corpus folder."
                raise UsageError("draft.site_absent", f"{what} is in {shown(site.path)}, which the corpus lacks.{hint}")
            if site.exact_bytes.encode() not in frozen.read(file):
                message = f"{what} quotes {shown(site.exact_bytes)}, which does not occur in {shown(site.path)}."
                raise UsageError("draft.site_absent", f"{message} Copy the text byte for byte.")
