// The five stages of bundle.md. Start reading here.

import { unzip } from "./archive.mjs";
import { asciiLower, binary, binaryUtf8, folderOf, isCorpusPath, sameBytes, sha256, utf8, withoutDot } from "./bytes.mjs";
import { equal, indentedJson, isInteger, isObject, isString, parse } from "./json.mjs";
import { patchOf } from "./patch.mjs";
import { demand, Problem, Problems } from "./problems.mjs";
import { readmeOf } from "./readme.mjs";
import { boundFiles, Records } from "./records.mjs";
import { checkRuns } from "./runs.mjs";

const INSIDE = "evidence-ledger/";
const INDEX = "bundle.json";
const COUNTS = ["runs", "ledger_runs", "trials", "demonstrated"];

const agrees = (condition, message) => demand(condition, "bundle.mismatch", message);

function readIndex(bytes) {
  const malformed = (condition, message) => demand(!condition, "bundle.malformed", message);
  malformed(!bytes, "This ZIP file is not a bundle: it has no index.");
  const value = parse(bytes);
  malformed(!isObject(value), "The index is not a JSON object.");
  if (isInteger(value.get("bundle")) && value.get("bundle") > 1n) {
    throw new Problem("record.unknown_format", "This bundle is of a later version than this page knows.", false);
  }
  const { bundle, receipt, finding, trial, attempts } = Object.fromEntries(value);
  const matches = (text, pattern) => isString(text) && pattern.test(text);
  const isSound =
    equal([...value.keys()], ["bundle", "receipt", "finding", "trial", "attempts"]) &&
    bundle === 1n &&
    [receipt, trial ?? receipt].every((id) => matches(id, /^[0-9a-f]{64}$/)) &&
    matches(finding, /^F[1-9][0-9]{0,5}$/) &&
    isObject(attempts) &&
    equal([...attempts.keys()], COUNTS) &&
    [...attempts.values()].every((count) => isInteger(count) && count >= 0n && count <= 10n ** 9n) &&
    sameBytes(bytes, utf8(`${indentedJson(value)}\n`));
  malformed(!isSound, "The index is not as a bundle's must be.");
  return { receipt, finding, trial, attempts: Object.fromEntries(COUNTS.map((name) => [name, Number(attempts.get(name))])) };
}

function findReceipt(id, records) {
  const entry = records.entries.find((one) => one.id === id);
  agrees(entry?.record?.type === "Receipt" || records.hasUnknown, "The index names a receipt that is not here.");
  if (entry?.recomputed) return entry;
  throw new Problem("bundle.unchecked", "A receipt could not be recomputed, so the README was not compared.", false);
}

function folderOfCorpus({ record: { source, settings }, manifest }) {
  if (source) return source.folder === "." ? "" : source.folder;
  if (manifest.layout) return manifest.layout.corpus;
  const folder = withoutDot(settings.corpus ?? "").replace(/\/$/, "");
  return !/^~|[\\:]/.test(folder) && isCorpusPath(folder) ? folder : "";
}

function topOfCopy(folder, corpus) {
  if (!corpus) return folder;
  return folder.endsWith(`/${corpus}`) ? folder.slice(0, -corpus.length - 1) : "";
}

/** The finding that the index names, with all that the README and the page say of it. */
function readSubject(index, records) {
  const [run, tried] = [index.receipt, index.trial].map((id) => id && findReceipt(id, records));
  const finding = run.findings?.find(({ id, admitted }) => admitted && id === index.finding);
  agrees(finding, "The receipt has no such admitted finding.");
  const [trial, planned] = [tried?.record.trial, tried?.start.record.trial];
  const isOfFinding = trial && planned.subject === run.id && planned.finding === finding.id;
  agrees(!tried || isOfFinding, "The trial is not one of this finding.");
  const { runs, ledger_runs, trials, demonstrated } = index.attempts;
  const hasRoom = !trial || (trial.result === "demonstrated" ? demonstrated > 0 : demonstrated < trials);
  agrees(runs > 0 && runs <= ledger_runs && demonstrated <= trials && hasRoom, "The counts of attempts cannot be true.");

  const { prior } = run;
  const folder = folderOfCorpus(prior);
  const codes = (entry) => entry?.record.not_established.map(({ code }) => code) ?? [];
  const reviews = records.ofType("Review").map(({ record }) => record);
  return {
    run, tried, trial, finding, folder,
    plan: tried?.plan,
    top: topOfCopy(folder, tried?.plan.layout.corpus),
    source: prior.record.source,
    attempts: index.attempts,
    outcome: run.record.outcome,
    runGaps: codes(run),
    trialGaps: codes(tried),
    reviews: reviews.filter((review) => review.subject === run.id && review.finding === finding.id),
    patch: patchOf(finding, prior.read, prior.record.rules, folder),
  };
}

/** The paths below evidence-ledger/ that belong in this bundle. */
function boundPaths({ run, tried, reviews }, records) {
  const starts = [run.start, tried?.start];
  const isCore = (entry) =>
    entry.path.startsWith("receipts/keys/") || entry === run.prior || starts.includes(entry.start ?? entry);
  const core = records.entries.filter(isCore);
  const filesOf = (entry) => (entry.record ? boundFiles(entry) : []);
  const bound = core.flatMap(filesOf);
  const isAboutCore = ({ record }) =>
    reviews.includes(record) ||
    (record?.type === "Withdrawal" && bound.some((file) => file.path === record.path && file.sha256 === record.file_sha256)) ||
    (["Timestamp", "Disclosure"].includes(record?.type) && core.some(({ id }) => id === record.subject));
  const paths = [...core, ...records.entries.filter(isAboutCore)].flatMap((entry) => [
    entry.path,
    `${entry.path}.sig`,
    ...(entry.wasSealed && !entry.record.sealed ? [`${folderOf(entry.path)}/sealed.json`] : []),
    ...filesOf(entry).map(({ path }) => path),
  ]);
  return [INDEX, ...records.linksReached.map((id) => `links/${id}.json`), ...paths];
}

function checkMembers(members, subject, records) {
  const reproducer = subject.plan?.files ?? [];
  const isReserved = ([name]) => ["readme.md", "repair.patch", "evidence-ledger"].includes(asciiLower(name.split("/")[0]));
  agrees(!reproducer.some(isReserved), "A file of the reproducer has a name that a bundle keeps for itself.");
  const derived = new Map([["README.md", readmeOf(subject)], ...reproducer]);
  if (subject.patch.length) derived.set("repair.patch", subject.patch);
  const fail = (code, name, message) => records.problems.fail(code, name, message);
  for (const [name, bytes] of derived) {
    if (!members.has(name)) fail("bundle.mismatch", name, "This file is missing.");
    else if (!sameBytes(members.get(name), bytes)) fail("bundle.mismatch", name, "It is not what the signed records give.");
  }
  const allowed = new Set([...derived.keys(), ...boundPaths(subject, records).map((path) => INSIDE + path)]);
  for (const name of members.keys()) {
    if (!allowed.has(name)) fail("file.unbound", name, "No signed record of this finding accounts for this file.");
  }
}

async function runStages(bytes, problems, found) {
  const members = unzip(bytes);
  const index = readIndex(members.get(INSIDE + INDEX));
  const files = new Map();
  for (const [name, data] of members) {
    if (name.startsWith(INSIDE)) files.set(name.slice(INSIDE.length), { bytes: data, hash: await sha256(data) });
  }
  const records = new Records(files, problems);
  await records.load();
  await checkRuns(records);
  if (problems.failed) return;
  const subject = readSubject(index, records);
  checkMembers(members, subject, records);
  if (!problems.failed) Object.assign(found, { subject, records });
}

/** Check a bundle. It gives the `result` and the `problems`, and if all five stages passed, `subject` and `records`. */
export async function checkBundle(bytes) {
  const [problems, found] = [new Problems(), {}];
  try {
    await problems.attempt(null, () => runStages(bytes, problems, found));
  } catch (error) {
    problems.unchecked("checker.stopped", null, `The check stopped before its end. ${error.message}`);
  }
  return { result: problems.result, problems: problems.list, ...found };
}

/** "Comparing with the reader's file": the `match`, and the `line` at which the quote first occurs there. */
export function compareFile({ finding, run }, bytes) {
  const text = binary(bytes);
  const at = text.indexOf(binaryUtf8(finding.claim.get("exact_bytes")));
  if (at < 0) return { match: "quote_absent", line: null };
  const match = text === run.prior.read(finding.path) ? "same_file" : "quote_present";
  return { match, line: text.slice(0, at).split("\n").length };
}
