// The signed records: signatures, keys, places, openings and the hashes of their files.
// A file is `{bytes, hash}`. An entry is `{path, id, signer, record}`, whose record is whole once its seal is opened.

import { firstCharacters, folderOf, joinPaths, nameOf, parse, storePath } from "./bytes.mjs";
import { reachedFromAccepted, readKeys } from "./keys.mjs";
import { demand, Problem } from "./problems.mjs";
import { checkSignature } from "./signatures.mjs";

const FORMAT = 3;
const KEY_TYPES = ["Genesis", "KeyChange"];
const TYPES = [...KEY_TYPES, "Prior", "Start", "Receipt", "Review", "Withdrawal", "Disclosure", "Timestamp"];

const isRecord = (path, files) =>
  /^(priors|receipts)\/.*\.json$/s.test(path) &&
  (files.has(`${path}.sig`) || TYPES.some((type) => nameOf(path) === `${type.toLowerCase()}.json`));

function properPath(record, id) {
  const end = `${id.slice(0, 12)}/${record.type.toLowerCase()}.json`;
  if (KEY_TYPES.includes(record.type)) return `receipts/keys/${end}`;
  if (record.type === "Prior") {
    const name = firstCharacters(record.name, 64).replace(/[^A-Za-z0-9_-]/gu, "_").toLowerCase();
    return `priors/${name}/${record.created.slice(0, 7)}/${end}`;
  }
  const ofRun = ["Start", "Receipt", "Disclosure"].includes(record.type);
  const digits = (ofRun ? record.run : record.created).replace(/[-T:]/g, "");
  const dated = digits.replace(/^(....)(..)(..)(....).*/, "receipts/$1-$2/$3/$4");
  return joinPaths(dated, ofRun && record.run, record.type === "Start" ? "start.json" : end);
}

async function readRecord(path, files) {
  const [{ bytes, hash }, signature] = [files.get(path), files.get(`${path}.sig`)];
  demand(signature, "signature.missing", "It has no signature.");
  demand(signature.bytes.length <= 8192, "file.unreadable", "Its signature file is too large.");
  let record = parse(bytes);
  demand(typeof record?.signer === "string", "record.malformed", "It is not JSON with a signer.");
  await checkSignature(bytes, signature.bytes, record.signer);
  if (record.format > FORMAT || !TYPES.includes(record.type)) {
    throw new Problem("record.unknown_format", "It is of a later format than this page knows.", false);
  }
  demand(path === properPath(record, hash), "record.misplaced", "It does not lie at its own path.");
  const { signer, parents, sealed } = record;
  if (sealed) {
    const opening = files.get(`${folderOf(path)}/sealed.json`);
    if (!opening) throw new Problem("evidence.sealed", "It is sealed, and its opening is not here.", false);
    const whole = opening.hash === sealed && parse(opening.bytes)?.record;
    demand(whole?.type === record.type, "reveal.mismatch", "Its opening is not the one that was sealed.");
    record = whole;
  }
  return { path, id: hash, signer, parents, sealed, record };
}

/** The files that a record binds, each as its `path` and its `sha256`. */
export const boundFiles = ({ path, record }) => [
  ...record.evidence.map((file) => ({ ...file, path: `${folderOf(path)}/${file.name}` })),
  ...record.corpus_files.map((hash) => ({ path: storePath(hash), sha256: hash })),
];

export class Records {
  entries = [];
  /** The paths that some signed record accounts for. */
  accounted = new Set();

  constructor(files, problems) {
    Object.assign(this, { files, problems });
  }

  ofType(type) {
    return this.entries.filter(({ record }) => record.type === type);
  }

  /** The bytes of a file if it has that hash, and otherwise null. */
  read(path, hash) {
    return this.files.get(path)?.hash === hash ? this.files.get(path).bytes : null;
  }

  evidence({ path, record }, name) {
    return this.read(`${folderOf(path)}/${name}`, record.evidence.find((file) => file.name === name)?.sha256 ?? null);
  }

  /** Note a problem unless a bound file is here as it was signed. */
  require({ path, sha256, size }) {
    const isNew = !this.accounted.has(path);
    this.accounted.add(path);
    // A prior's known cases are other findings, which a bundle leaves out.
    const bytes = this.read(path, sha256);
    if (!isNew || (bytes && bytes.length === (size ?? bytes.length)) || (/^priors\/.*\/cases\.json$/.test(path) && !this.files.has(path))) return;
    if (this.files.has(path)) {
      this.problems.fail("evidence.altered", path, "This is not the file that was signed.");
    } else if (this.ofType("Withdrawal").some(({ record }) => record.path === path && record.file_sha256 === sha256)) {
      this.problems.unchecked("evidence.withdrawn", path, "The sender withdrew this file.");
    } else {
      this.problems.fail("evidence.missing", path, "A signed record lists this file, and it is not here.");
    }
  }

  async load() {
    const { files, problems } = this;
    for (const path of [...files.keys()].filter((path) => isRecord(path, files))) {
      await problems.attempt(path, async () => this.entries.push(await readRecord(path, files)));
    }
    if (problems.list.length) return;
    const keys = readKeys(this.entries, problems);
    if (!keys) return;
    const reached = reachedFromAccepted(keys, this.#parents());
    for (const entry of this.entries) {
      await problems.attempt(entry.path, () => checkSigner(entry, keys, reached));
      for (const path of [entry.path, `${entry.path}.sig`]) this.accounted.add(path);
      if (entry.sealed) this.accounted.add(`${folderOf(entry.path)}/sealed.json`);
      for (const file of boundFiles(entry)) this.require(file);
    }
    for (const id of [...reached.values()].flatMap((ids) => [...ids])) this.accounted.add(`links/${id}.json`);
  }

  /** A link needs no signature: a root key's record fixes it by its hash. */
  #parents() {
    const parents = new Map(this.entries.map(({ id, parents }) => [id, parents]));
    for (const [path, { bytes, hash }] of this.files) {
      if (path === `links/${hash}.json`) parents.set(hash, parse(bytes)?.parents);
      else if (path.startsWith("links/")) this.problems.fail("evidence.altered", path, "This is not the record that it is named for.");
    }
    return parents;
  }
}

function checkSigner({ record, id, signer }, keys, reached) {
  if (record.type === "Genesis") return;
  demand(record.ledger === keys.genesis.id, "record.foreign", "It belongs to another ledger.");
  if (record.type === "KeyChange") return demand(keys.counting.has(id), "signer.not_root", "No root key signed this change of keys.");
  if (record.type === "Review") {
    const isBare = [record.parents, record.evidence, record.corpus_files].every((list) => !list.length);
    const isOwn = record.verdict === "upheld" && keys.ever.has(signer);
    return demand(isBare && !isOwn, "review.invalid", "A review has no files, and no ledger upholds its own finding.");
  }
  demand(keys.ever.has(signer), "signer.unknown", "The ledger has never listed the key that signed it.");
  if (reached.has(signer) && !reached.get(signer).has(id)) {
    throw new Problem("signer.removed", "Its key was removed, and it was not accepted.", false);
  }
}
