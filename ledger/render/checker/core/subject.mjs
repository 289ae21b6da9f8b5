// The finding that the index names, read from the signed records: their links, its quotes, its patch and its test.

import { binary, binaryUtf8, decodeLossy, folderOf, fromBinary, isCorpusPath, joinPaths, nameOf, parse, sha256, storePath, utf8, withoutDot } from "./bytes.mjs";
import { patchOf } from "./patch.mjs";
import { demand, Problem } from "./problems.mjs";

const agrees = (condition, message) => demand(condition, "bundle.mismatch", message);
const linked = (condition, message) => demand(condition, "run.mismatch", message);

/** Give each receipt its `start`, and check that it answers that start, under a prior that is here. */
function linkRuns(records) {
  for (const receipt of records.ofType("Receipt")) {
    const start = records.entries.find(({ path }) => path === `${folderOf(folderOf(receipt.path))}/start.json`);
    demand(start, "run.no_start", "A receipt has no valid start.");
    linked(`${receipt.parents}` === start.id, "A receipt's parent is not its start.");
    const prior = records.ofType("Prior").find(({ id }) => id === start.record.prior_sha256);
    const isSame = ["kind", "prior_sha256"].every((key) => receipt.record[key] === start.record[key]);
    linked(isSame && (!prior || receipt.record.corpus_sha256 === prior.record.corpus_sha256), "A receipt is of another run or prior.");
    Object.assign(receipt, { start, prior });
  }
  for (const { id, path, parents, record } of records.entries) {
    demand(record.type === "Review" || (record.type === "Genesis") === !parents.length, "link.invalid", "Only a ledger's first record has no parent.");
    const ends = record.type === "Start" ? records.ofType("Receipt").filter(({ start }) => start.id === id).length : 1;
    if (ends !== 1) records.problems.unchecked(ends ? "run.conflict" : "run.open", path, "This run has no receipt, or more than one.");
  }
}

async function manifestOf(prior, records) {
  const parts = (prior.record.manifest_parts ?? []).map((hash) => ({ path: storePath(hash), sha256: hash }));
  parts.forEach((part) => records.require(part));
  const pieces = parts.length ? parts.map(({ path, sha256 }) => records.read(path, sha256)) : [records.evidence(prior, "manifest.json")];
  if (pieces.includes(null)) throw new Problem("bundle.unchecked", "The list of the examined files is not here.", false);
  const bytes = fromBinary(pieces.map(binary).join(""));
  demand((await sha256(bytes)) === prior.record.corpus_sha256, "prior.mismatch", "Its list of files is not the one that it names.");
  const manifest = parse(bytes);
  const stored = prior.record.settings.presentation === "inline" ? manifest.files : [];
  for (const { sha256: hash } of stored) records.require({ path: storePath(hash), sha256: hash });
  return manifest;
}

/** A scanner's receipt only counts its results, so the index repeats this one. Its words must be the signed log's. */
function findingOf(index, run, records) {
  if (!run.record.results) return run.record.findings.find(({ id }) => id === index.finding);
  const { claim, path } = index.result ?? {};
  const strings = (value) => (typeof value === "string" ? [value] : Object.values(value ?? {}).flatMap(strings));
  const log = decodeLossy(records.evidence(run, "trace.txt") ?? new Uint8Array());
  const said = strings(parse(utf8(log.slice(log.indexOf("{"), log.lastIndexOf("}") + 1)))).join("\n");
  const isSaid = (text) => text.replace(/(\.\.\.|…)$/, "").split(/: |\n\n/).every((piece) => said.includes(piece));
  const isOwn = (text) => /^(The scanner|A scanner)[^:]*$/.test(text) && text.length < 200;
  const isFaithful = claim && !claim.repair && !claim.reproducer && !claim.expected && !claim.related &&
    [claim.condition, claim.why_it_matters, ...claim.not_established].every((text) => isSaid(text) || isOwn(text)) &&
    [nameOf(path), encodeURI(nameOf(path))].some(isSaid);
  if (!isFaithful) throw new Problem("bundle.unchecked", "This page could not find the result's words in the scanner's log.", false);
  return index.result;
}

function checkQuotes({ claim, path, line, related = [], expected }, read) {
  const places = [[{ path, line }, claim], ...related.map((it, at) => [it, claim.related[at]]), [expected, claim.expected]];
  for (const [place, { exact_bytes }] of places.filter(([place]) => place)) {
    const [text, quote] = [read(place.path), binaryUtf8(exact_bytes)];
    const at = text.indexOf(quote);
    demand(at >= 0 && at === text.lastIndexOf(quote), "receipt.mismatch", `A quote is not in ${place.path} exactly once.`);
    const [first, last] = [at, at + quote.length].map((offset) => text.slice(0, offset).split("\n").length);
    demand(!place.line || (first <= place.line && place.line <= last), "receipt.mismatch", `A quote is not at its line of ${place.path}.`);
  }
}

function folderOfCorpus({ source, settings }, manifest) {
  if (source) return source.folder === "." ? "" : source.folder;
  if (manifest.layout) return manifest.layout.corpus;
  const folder = withoutDot(settings.corpus ?? "").replace(/\/$/, "");
  return !/^~|[\\:]/.test(folder) && isCorpusPath(folder) ? folder : "";
}

/** The command that decided a trial, and the files that it brought along. */
function testOf(tried, finding, { settings }, manifest, records) {
  const plan = tried.start.record.trial;
  const [layout, given] = plan.rules > 1 ? [manifest.layout, settings.verification] : [];
  const step = tried.record.trial.steps.find(({ command }) => command !== "probe");
  const cwd = step?.command === "suite" ? plan.suite.cwd : (layout?.cwd ?? "");
  const files = plan.reproducer?.from_answer
    ? (finding.claim.reproducer.files ?? []).map(({ path, text }) => [joinPaths(layout?.corpus, withoutDot(path)), utf8(text)])
    : (plan.reproducer?.files ?? []).map(({ name }, at) => [joinPaths(cwd, name), records.evidence(tried.start, `attached-${at + 1}.txt`)]);
  return { argv: step?.argv, cwd, env: given?.env ?? {}, setup: given?.setup, corpus: layout?.corpus, files };
}

const oldestFirst = (idOf) => (one, other) => (one.record.created + idOf(one) < other.record.created + idOf(other) ? -1 : 1);

export async function readSubject(index, records) {
  linkRuns(records);
  const receipts = records.ofType("Receipt");
  const [run, tried] = [index.receipt, index.trial].map((id) => receipts.find((one) => one.id === id));
  agrees(run?.prior && run.record.kind === "judgment" && !index.trial === !tried, "The index names a receipt that is not here.");
  const [prior, manifest] = [run.prior.record, await manifestOf(run.prior, records)];
  const hashes = new Map([...manifest.files, ...(run.record.masked_files ?? [])].map((file) => [file.path, file.sha256]));
  const read = (path) => {
    const bytes = hashes.has(path) && records.read(storePath(hashes.get(path)), hashes.get(path));
    if (!bytes) throw new Problem("bundle.unchecked", `The examined ${path} is not here.`, false);
    return binary(bytes);
  };
  const finding = findingOf(index, run, records);
  agrees(finding?.admitted && finding.id === index.finding, "The receipt has no such admitted finding.");
  if (!finding.claim) throw new Problem("bundle.unchecked", "The finding was withheld from its receipt.", false);
  checkQuotes(finding, read);

  const isAbout = (plan) => plan?.subject === run.id && plan.finding === finding.id;
  const [plan, trial] = [tried?.start.record.trial, tried?.record.trial];
  agrees(!tried || (trial && isAbout(plan) && !plan.retest), "The trial is not one of this finding.");
  const starts = records.ofType("Start").filter(({ record }) => index.bundle > 1 && isAbout(record.challenge));
  const challenges = starts.sort(oldestFirst(({ record }) => record.run)).map((start) => {
    return receipts.find((it) => it.start === start && it.record.challenge) ?? { start, record: {} };
  });
  const reviews = records.ofType("Review").sort(oldestFirst(({ id }) => id));
  const isHeld = ({ record, start, path }) => {
    if (record.type === "Review") return isAbout(record);
    if (record.type === "Prior") return path === run.prior.path;
    return !["Start", "Receipt"].includes(record.type) || [run.start, tried?.start, ...starts].some((it) => it?.path === (start?.path ?? path));
  };
  demand(records.entries.every(isHeld), "file.unbound", "It holds a record that is not about this finding.");
  const { runs, ledger_runs, trials, demonstrated } = index.attempts;
  const hasRoom = !trial || (trial.result === "demonstrated" ? demonstrated > 0 : demonstrated < trials);
  agrees(runs > 0 && runs <= ledger_runs && demonstrated <= trials && hasRoom, "The counts of attempts cannot be true.");

  const written = plan?.challenge && challenges.find(({ id }) => id === plan.challenge)?.record.challenge;
  agrees(!plan?.challenge || written?.reproducer, "The challenge that wrote the trial's test is not here.");
  const repair = written?.repair && { exact_bytes: written.repair.before_exact, repair: written.repair };
  const claim = { ...finding.claim, reproducer: written?.reproducer ?? finding.claim.reproducer, ...repair };
  const tested = { ...finding, claim, related: repair ? [] : finding.related };
  const [folder, test] = [folderOfCorpus(prior, manifest), tried && testOf(tried, tested, prior, manifest, records)];
  const version = plan?.rules ?? prior.rules;
  const isSigned = !trial?.patch_sha256 || trial.patch_sha256 === (await sha256(patchOf(tested, read, version)));
  demand(isSigned, "trial.mismatch", "The trial signs another patch than the finding gives.");
  const inner = test?.corpus;
  return {
    index, run, tried, trial, plan, test, finding, tested, folder, read,
    top: !inner ? folder : folder.endsWith(`/${inner}`) ? folder.slice(0, -inner.length - 1) : "",
    source: prior.source,
    challenges: challenges.map(({ id, record, start }) => record.challenge && { ...record.challenge, id, shown: start.record.challenge.trial }),
    reviews: reviews.map(({ record }) => record),
    patch: patchOf(tested, read, version, folder),
  };
}
