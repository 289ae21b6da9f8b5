"""Freezing a draft into a signed prior."""

import json
import logging
import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ledger.core import rules
from ledger.core.format import layout
from ledger.core.format.base import sha256
from ledger.core.format.errors import UsageError
from ledger.core.format.prior import Manifest, Remap
from ledger.core.format.records import FORMAT, Prior
from ledger.drafts import content as draft_content
from ledger.recording import lineage
from ledger.recording.results import FreezeResult
from ledger.recording.writer import Writer
from ledger.redaction.masking import Masker
from ledger.storage import corpus_location
from ledger.storage.record_store import Signed, newest, prior_name

log = logging.getLogger("ledger")


def freeze(
    writer: Writer,
    draft: Path,
    *,
    corpus: Path | None = None,
    manifest: Path | None = None,
    sealed: bool = False,
    remap: Sequence[str] = (),
    sandbox: str = "bubblewrap",
    toolchain: Sequence[Path] = (),
    timestamp: str | None = None,
) -> FreezeResult:
    place = writer.place
    name = prior_name(draft.stem)
    if not name.strip() or not name.isprintable():
        raise UsageError("draft.name", f"{draft}: its file name becomes the prior's name, so give it a plain one.")
    _require_draft(place.root, draft)
    if timestamp is not None:
        from ledger.recording import stamp

        stamp.prepare(timestamp)
    prepared = draft_content.prepare(draft, corpus, manifest, root=place.root, top=place.top)
    written = None if corpus else prepared.draft.settings.corpus
    settings = prepared.frozen.settings.model_copy(
        update={"corpus": corpus_location.to_record(place, prepared.folder, written)}
    )
    frozen = replace(prepared.frozen, settings=settings)
    rules.check_framing(frozen)
    if any(condition.probe for condition in frozen.conditions):
        from ledger.commands import probes

        probes.check(place.root, frozen, sandbox, toolchain, writer.key)
    evidence = {layout.MANIFEST: _listing(frozen.manifest), layout.PROMPT: rules.build_prompt(frozen)}
    evidence |= _public_inputs(writer.masker(), draft, prepared)
    content: dict[str, Any] = {
        "rules": frozen.rules,
        "prompt_builder": frozen.prompt_builder,
        "draft_sha256": sha256(prepared.data),
        "corpus_sha256": sha256(evidence[layout.MANIFEST]),
        "prompt_sha256": sha256(evidence[layout.PROMPT]),
        "known_conditions": frozen.conditions,
        "settings": settings,
        "source_manifest": prepared.source,
        "extra": prepared.draft.extra,
    }
    with writer.recording():
        tips = newest(lineage.versions(writer, name))
        before = {item.sha256: writer.store.whole(item) for item in tips}
        same = len(tips) == 1 and bool(tips[0].record.sealed) == sealed
        created = not (same and all(getattr(before[tips[0].sha256], key) == value for key, value in content.items()))
        if created:
            _require_revealed(writer, tips, sealed)
            remaps = [_remap(text, list(before)) for text in remap]
            known = {id: prior.known_conditions or [] for id, prior in before.items()}
            rules.check_lineage(frozen.conditions, known, remaps)
            rules.check_sites(frozen, [site for old in known.values() for item in old for site in item.sites])
            content.update(name=name, predecessors=sorted(before), remaps=remaps)
            new = writer.sign(
                Prior, evidence=evidence, corpus=prepared.inline, sealed=sealed, oldest_format=FORMAT, **content
            )
            corpus_location.remember(place, new.sha256, settings, prepared.folder)
            item: Signed[Prior] = new
            commit = writer.record(f"Freeze the prior {name}", new)
        else:
            item = tips[0]
            corpus_location.remember(place, item.sha256, settings, prepared.folder)
            commit = lineage.commit_of(place, item, place.head()) or lineage.commit_late(writer, item)
    _advise(writer, prepared, sealed)
    if timestamp is not None:
        stamp.after(writer, item, timestamp)
    counts = len(frozen.manifest.files), len(frozen.manifest.not_covered)
    return FreezeResult(name, item.sha256, item.path, commit, created, sealed, item.record.predecessors, *counts)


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


def _listing(manifest: Manifest) -> bytes:
    """Write the manifest one file a line, which diffs well and is quick at 200,000 files."""
    encode = json.JSONEncoder(ensure_ascii=False).encode
    parts = [
        f'  "{key}": [' + ",".join(f"\n    {encode(item)}" for item in items) + "\n  ]"
        for key, items in manifest.to_json().items()
    ]
    return ("{\n" + ",\n".join(parts) + "\n}\n").encode()


def _public_inputs(masker: Masker, draft: Path, prepared: draft_content.Prepared) -> dict[str, bytes]:
    """Refuse to publish a secret of this environment, and return the input files that can be kept."""
    frozen = prepared.frozen
    named = {pattern.removeprefix("./").lstrip("/") for pattern in frozen.settings.include}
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
        if item.record.sealed and not (writer.place.root / layout.beside(item.path, layout.OPENING)).exists():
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


def _advise(writer: Writer, prepared: draft_content.Prepared, sealed: bool) -> None:
    place, manifest = writer.place, prepared.frozen.manifest
    for reason, count in Counter(item.reason for item in manifest.not_covered).items():
        first = next(item.path for item in manifest.not_covered if item.reason == reason)
        advice = " To present one, name it in `include`." if reason == "secret" else ""
        log.warning("Not covered (%s): %s%s.%s", reason, first, f" and {count - 1} more" if count > 1 else "", advice)
    if prepared.source and not prepared.source.checked:
        log.warning("The draft names a corpus manifest that was not checked. Give it with --manifest.")
    if sealed and prepared.folder.is_relative_to(place.top):
        folder = prepared.folder.relative_to(place.top).as_posix()
        tracked = set(place.git.text("ls-files", "-z", "--", folder).split("\0"))
        if any(os.path.normpath(f"{folder}/{file.path}") in tracked for file in manifest.files):
            log.warning("Git already tracks this corpus, so sealing hides the findings but not the code.")
