// "A prior" in checks.md. Its entry gains `stores`, `manifest`, `read` and, once that is built again, `prompt`.

import { binary, fromBinary, hasRepeats, sha256, storePath } from "./bytes.mjs";
import { parse } from "./json.mjs";
import { demand, Problem } from "./problems.mjs";
import { buildPrompt, withheldWord } from "./prompt.mjs";
import { wellFormedManifest } from "./wellformed.mjs";

/** Thrown for a file that is not here. Whoever binds that file has the problem. */
export class Absent extends Error {
  constructor(hash) {
    super("A file is not here.");
    this.hash = hash;
  }
}

const agrees = (condition, message) => demand(condition, "prior.mismatch", message);

function checkEvidence(prior) {
  const listed = (name) => prior.evidence.find((file) => file.name === name)?.sha256 ?? null;
  const allowed = {
    "manifest.json": [prior.manifest_parts.length ? null : prior.corpus_sha256],
    "prompt.txt": [prior.prompt_sha256, prior.format >= 2 && null],
    "draft.txt": [prior.draft_sha256, null],
    "source-manifest.json": [prior.source_manifest?.checked ? prior.source_manifest.sha256 : null],
  };
  for (const [name, hashes] of Object.entries(allowed)) {
    agrees(hashes.includes(listed(name)), `Its fields do not agree with its ${name}.`);
  }
}

async function readManifest(entry, records) {
  const { manifest_parts: parts, corpus_sha256 } = entry.record;
  const pieces = parts.length
    ? parts.map((hash) => records.read(storePath(hash), hash))
    : [records.evidence(entry, "manifest.json")];
  if (pieces.includes(null)) throw new Absent();
  const size = pieces.reduce((sum, piece) => sum + piece.length, 0);
  demand(size <= 96 * 2 ** 20, "record.malformed", "Its manifest is too large.");
  const bytes = fromBinary(pieces.map(binary).join(""));
  demand((await sha256(bytes)) === corpus_sha256, "record.malformed", "The parts do not make up its manifest.");
  return wellFormedManifest(parse(bytes));
}

function checkSettings({ settings, rules, prompt_builder }) {
  const needsVersion2 = settings.extra_required || settings.framing === "directed" || settings.limits.corrections > 0;
  demand(
    (!settings.extra_required || settings.extra_schema) && (!needsVersion2 || (rules === 2 && prompt_builder === 2)),
    "draft.invalid",
    "Its settings do not go together.",
  );
}

function corpusReader(manifest, records) {
  const [hashes, texts] = [new Map(manifest.files.map((file) => [file.path, file.sha256])), new Map()];
  return (path) => {
    const hash = hashes.get(path);
    const bytes = records.read(storePath(hash), hash);
    if (!bytes) throw new Absent(hash);
    if (!texts.has(hash)) texts.set(hash, binary(bytes));
    return texts.get(hash);
  };
}

async function checkContents(entry, records) {
  const prior = entry.record;
  checkEvidence(prior);
  const ids = prior.known_conditions?.map(({ id }) => id);
  demand(ids && prior.settings && !hasRepeats(ids), "record.malformed", "It lacks its settings, or repeats a condition.");
  entry.stores = prior.manifest_parts;
  const manifest = await readManifest(entry, records);
  agrees(manifest.files.length, "Its manifest has no files.");

  const inline = prior.settings.presentation === "inline" ? manifest.files : [];
  entry.stores = [...prior.manifest_parts, ...inline.map((file) => file.sha256)];
  const allowed = new Set([...entry.stores, ...(prior.format >= 2 ? manifest.files.map((file) => file.sha256) : [])]);
  agrees(
    prior.corpus_files.every((hash) => allowed.has(hash)) &&
      (prior.format >= 2 || new Set(prior.corpus_files).size === allowed.size),
    "The files that it stores are not those of its manifest.",
  );
  agrees(inline.reduce((sum, file) => sum + Number(file.size), 0) <= 96 * 2 ** 20, "Its files are too large.");
  checkSettings(prior);
  const word = withheldWord(prior, manifest);
  demand(!word, "prompt.withheld_word", `Its prompt holds the withheld word "${word}".`);

  Object.assign(entry, { manifest, read: corpusReader(manifest, records) });
  agrees(inline.every(({ path, size }) => entry.read(path).length === size), "A file has another size than it states.");
  const prompt = await buildPrompt(prior, manifest, entry.read);
  const isSame = (await sha256(fromBinary(prompt))) === prior.prompt_sha256;
  demand(isSame, "prompt.mismatch", "Its settings and files give another prompt than the one that it states.");
  entry.prompt = prompt;
}

export async function checkPrior(entry, records) {
  const prior = entry.record;
  demand(!prior.base || !prior.predecessors.length, "prior.lineage", "A prior of one change has no predecessors.");
  if (![prior.rules, prior.prompt_builder].every((version) => [1, 2].includes(version))) {
    throw new Problem("record.unknown_format", "It has later rules than this page knows.", false);
  }
  if (prior.sealed) return;
  try {
    await checkContents(entry, records);
  } catch (error) {
    if (!(error instanceof Absent)) throw error;
  } finally {
    records.checkFiles(entry);
  }
}
