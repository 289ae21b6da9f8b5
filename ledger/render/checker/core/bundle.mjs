// Checking a bundle. Start reading here.

import { unzip } from "./archive.mjs";
import { asciiLower, binary, binaryUtf8, parse, sameBytes, sha256, utf8 } from "./bytes.mjs";
import { repaired } from "./patch.mjs";
import { demand, Problem, Problems } from "./problems.mjs";
import { readmeOf } from "./readme.mjs";
import { Records } from "./records.mjs";
import { readSubject } from "./subject.mjs";

const INSIDE = "evidence-ledger/";
const INDEX = "bundle.json";
const VERSION = 2;

/** An index has one spelling, so no byte of it is free. */
function readIndex(bytes) {
  demand(bytes, "bundle.malformed", "This ZIP file is not a bundle: it has no index.");
  const index = parse(bytes);
  if (index?.bundle > VERSION) throw new Problem("record.unknown_format", "This bundle is of a later version than this page knows.", false);
  const { bundle, receipt, finding, trial, attempts, result } = index ?? {};
  const { runs, ledger_runs, trials, demonstrated, other_disputes } = attempts ?? {};
  const counts = { runs, ledger_runs, trials, demonstrated, other_disputes };
  const spelled = JSON.stringify({ bundle, receipt, finding, trial: trial ?? null, attempts: counts, result }, null, 2);
  const areCounts = Object.values({ ...counts, other_disputes: other_disputes ?? 0 }).every((it) => Number.isInteger(it) && it >= 0);
  demand([1, 2].includes(bundle) && areCounts && sameBytes(bytes, utf8(`${spelled}\n`)), "bundle.malformed", "The index is not as a bundle's must be.");
  return index;
}

function checkMembers(members, subject, records) {
  const reproducer = subject.test?.files ?? [];
  const isReserved = ([name]) => ["readme.md", "repair.patch", "evidence-ledger"].includes(asciiLower(name.split("/")[0]));
  demand(!reproducer.some(isReserved), "bundle.mismatch", "A file of the reproducer has a name that a bundle keeps for itself.");
  const derived = new Map([["README.md", readmeOf(subject)], ...reproducer]);
  if (subject.patch.length) derived.set("repair.patch", subject.patch);
  const fail = (code, name, message) => records.problems.fail(code, name, message);
  for (const [name, bytes] of derived) {
    if (!members.has(name)) fail("bundle.mismatch", name, "This file is missing.");
    else if (!sameBytes(members.get(name), bytes)) fail("bundle.mismatch", name, "It is not what the signed records give.");
  }
  const allowed = new Set([...derived.keys(), ...[INDEX, ...records.accounted].map((path) => INSIDE + path)]);
  for (const name of members.keys()) {
    if (!allowed.has(name)) fail("file.unbound", name, "No signed record of this finding accounts for this file.");
  }
}

async function runStages(bytes, problems, found) {
  const members = await unzip(bytes);
  const index = readIndex(members.get(INSIDE + INDEX));
  const files = new Map();
  for (const [name, data] of members) {
    if (name.startsWith(INSIDE)) files.set(name.slice(INSIDE.length), { bytes: data, hash: await sha256(data) });
  }
  const records = new Records(files, problems);
  await records.load();
  if (problems.failed || !records.accounted.size) return;
  const subject = await readSubject(index, records);
  checkMembers(members, subject, records);
  if (!problems.failed) Object.assign(found, { subject, records });
}

/** It gives the `result` and the `problems`, and if nothing failed and the finding was read, `subject` and `records`. */
export async function checkBundle(bytes) {
  const [problems, found] = [new Problems(), {}];
  try {
    await problems.attempt(null, () => runStages(bytes, problems, found));
  } catch (error) {
    problems.unchecked("checker.stopped", null, `The check stopped before its end. ${error.message}`);
  }
  return { result: problems.result, problems: problems.list, ...found };
}

/** How the reader's own file compares: the `match`, and the `line` at which the quote first occurs there. */
export function compareFile({ finding, tested, read }, bytes) {
  const [given, examined] = [binary(bytes), read(finding.path)];
  const claimed = [finding.claim.exact_bytes, tested.claim.repair?.after_exact ?? ""].map(binaryUtf8);
  const [own, theirs, mended, quote, repair] = [given, examined, repaired(tested, read), ...claimed].map((it) => it.replaceAll("\r\n", "\n"));
  const line = own.includes(quote) ? own.slice(0, own.indexOf(quote)).split("\n").length : null;
  if (own === theirs) return { match: given === examined ? "same_file" : "line_ends", line };
  if (own === mended || (own.includes(repair) && !theirs.includes(repair))) return { match: "repaired", line };
  return { match: line ? "quote_present" : "quote_absent", line };
}
