// "One record" in checks.md. A file is `{bytes, hash}`. An entry is a valid record with what is known of it:
// `record` is null if it is unknown, and is the whole record once its opening is checked.

import { firstCharacters, folderOf, joinPaths, nameOf, storePath } from "./bytes.mjs";
import { isInteger, isObject, isString, parse } from "./json.mjs";
import { reachedFromAccepted, readKeys } from "./keys.mjs";
import { demand, Problem, Problems } from "./problems.mjs";
import { judge } from "./rules.mjs";
import { isConcealed, openSealed } from "./sealing.mjs";
import { checkSignature } from "./signatures.mjs";
import { isKnown, RECORD_NAMES, wellFormed } from "./wellformed.mjs";

const KEY_TYPES = ["Genesis", "KeyChange"];

function isRecord(path, files) {
  const isDraft = path.startsWith("priors/") && path.split("/").length < 5;
  if (!/^(priors|receipts)\/.*\.json$/s.test(path) || isDraft || nameOf(path).startsWith("._")) return false;
  return files.has(`${path}.sig`) || RECORD_NAMES.includes(nameOf(path));
}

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
  const value = parse(bytes, 80);
  demand(isObject(value) && isString(value.get("signer")), "record.malformed", "It is not strict JSON with a signer.");
  const [signer, format, type] = ["signer", "format", "type"].map((key) => value.get(key));
  await checkSignature(bytes, signature.bytes, signer);
  demand(isInteger(format) && isString(type), "record.malformed", "It has no format or no type.");
  const entry = { path, id: hash, signer, parents: parentsIn(value), record: null };
  if (!isKnown(format, type)) return entry;
  const record = await wellFormed(value);
  demand(path === properPath(record, hash), "record.misplaced", "It does not lie at its own path.");
  demand(!record.sealed || isConcealed(record), "record.malformed", "It is sealed, but shows what a seal hides.");
  return { ...entry, record, wasSealed: record.sealed !== null };
}

const parentsIn = (value) => (Array.isArray(value.get("parents")) ? value.get("parents").filter(isString) : []);

function checkSigner({ record, id, signer }, keys, keysAreUnknown) {
  if (record?.type === "Genesis") return;
  if (record && keys) {
    demand(record.ledger === keys.genesis.id, "record.foreign", "It belongs to another ledger.");
    const counts = record.type !== "KeyChange" || keys.counting.has(id);
    demand(counts, "signer.not_root", "This change of keys is not signed by a root key.");
  }
  if (record?.type === "Review") {
    const isBare = [record.parents, record.evidence, record.corpus_files].every((list) => !list.length);
    demand(isBare, "review.invalid", "A review has no parents and no files.");
  } else if (keys && !keys.ever.has(signer)) {
    if (!keysAreUnknown) throw new Problem("signer.unknown", "The ledger has never listed the key that signed it.");
    throw new Problem("record.unknown_format", "Its key may be listed in a record of a later format.", false);
  }
}

function readLinks(files, problems) {
  const links = new Map();
  for (const [path, { bytes, hash }] of files) {
    const value = path === `links/${hash}.json` && parse(bytes, 80);
    if (isObject(value) && isString(value.get("signer"))) links.set(hash, parentsIn(value));
    else if (path.startsWith("links/")) problems.fail("evidence.altered", path, "This is not the record that it is named for.");
  }
  return links;
}

/** The files that a record binds, each as its `path`, its `sha256` and perhaps its `size`. */
export function boundFiles({ path, record, stores = [] }) {
  const stored = new Set([...record.corpus_files, ...stores]);
  return [
    ...record.evidence.map((file) => ({ ...file, path: `${folderOf(path)}/${file.name}` })),
    ...[...stored].map((hash) => ({ path: storePath(hash), sha256: hash })),
  ];
}

export class Records {
  /** Every valid record. By identity, `present` has those that are known, and `counted` those that also count. */
  entries = [];
  present = new Map();
  counted = new Map();
  linksReached = [];
  #reported = new Set();

  constructor(files, problems) {
    Object.assign(this, { files, problems });
  }

  ofType(type) {
    return [...this.counted.values()].filter(({ record }) => record.type === type);
  }

  /** The bytes of a file if it has that hash, and otherwise null. */
  read(path, hash) {
    return this.files.get(path)?.hash === hash ? this.files.get(path).bytes : null;
  }

  /** The bytes of a record's evidence: undefined if it is not listed, and null if it is not here. */
  evidence({ path, record }, name) {
    const listed = record.evidence.find((file) => file.name === name);
    return listed && this.read(`${folderOf(path)}/${name}`, listed.sha256);
  }

  checkFiles(entry) {
    for (const { path, sha256: hash, size } of boundFiles(entry)) {
      const file = this.files.get(path);
      const isIntact = file?.hash === hash && (size === undefined || size === file.bytes.length);
      if (isIntact || this.#reported.has(path + hash + size)) continue;
      this.#reported.add(path + hash + size);
      if (file) {
        this.problems.fail("evidence.altered", path, "This is not the file that was signed.");
      } else if (this.ofType("Withdrawal").some(({ record }) => record.path === path && record.file_sha256 === hash)) {
        this.problems.unchecked("evidence.withdrawn", path, "The sender withdrew this file.");
      } else {
        this.problems.fail("evidence.missing", path, "A signed record lists this file, and it is not here.");
      }
    }
  }

  async load() {
    const signed = [];
    for (const path of [...this.files.keys()].filter((path) => isRecord(path, this.files))) {
      await this.#judge(path, async () => signed.push(await readRecord(path, this.files)));
    }
    this.keys = readKeys(signed, this.problems);
    const keysAreUnknown = signed.some(
      ({ record, path, signer }) => !record && path.startsWith("receipts/keys/") && this.keys?.roots.has(signer),
    );
    for (const entry of signed) {
      if (await this.#judge(entry.path, () => checkSigner(entry, this.keys, keysAreUnknown))) this.entries.push(entry);
    }
    this.hasUnknown = keysAreUnknown || this.entries.some(({ record }) => !record);
    this.#count();
    for (const entry of this.present.values()) await this.#open(entry);
    for (const entry of this.counted.values()) {
      this.checkFiles(entry);
      this.#checkParents(entry);
    }
  }

  #judge(path, check) {
    return this.problems.attempt(path, async () => {
      try {
        await check();
      } catch (error) {
        if (error instanceof Problem && error.fails && nameOf(path) === "review.json") error.code = "review.invalid";
        throw error;
      }
    });
  }

  #count() {
    const links = readLinks(this.files, this.problems);
    const parentsOf = new Map([...links, ...this.entries.map(({ id, parents }) => [id, parents])]);
    const reached = this.keys ? reachedFromAccepted(this.keys, parentsOf) : new Map();
    this.linksReached = [...links.keys()].filter((id) => [...reached.values()].some((ids) => ids.has(id)));
    for (const entry of this.entries) {
      if (entry.record) this.present.set(entry.id, entry);
      const needsAccepting = reached.has(entry.signer) && ![...KEY_TYPES, "Review"].includes(entry.record?.type);
      if (needsAccepting && !reached.get(entry.signer).has(entry.id)) {
        this.problems.unchecked("signer.removed", entry.path, "Its key was removed, and it was not accepted.");
      } else if (!entry.record) {
        this.problems.unchecked("record.unknown_format", entry.path, "It is of a later format than this page knows.");
      } else {
        this.counted.set(entry.id, entry);
      }
    }
  }

  async #open(entry) {
    if (!entry.wasSealed) return;
    const opening = this.files.get(`${folderOf(entry.path)}/sealed.json`);
    // A record that does not count has no other problem.
    const problems = this.counted.has(entry.id) ? this.problems : new Problems();
    if (!opening) problems.unchecked("evidence.sealed", entry.path, "It is sealed, and its opening is not here.");
    else await problems.attempt(entry.path, async () => (entry.record = await openSealed(entry.record, opening)));
  }

  #checkParents({ record, path }) {
    const isSound =
      record.type === "Genesis"
        ? !record.parents.length && record.ledger === null
        : record.type === "Review" ||
          (record.parents.length && record.parents.every((id) => this.present.get(id)?.record.type !== "Review"));
    if (!isSound) this.problems.fail("link.invalid", path, "Its parents are not those that its type may have.");
  }
}
