// Recomputing a judgment's receipt: "A receipt" in checks.md, and "Disclosures" in format.md.

import { folderOf, sha256, storePath } from "./bytes.mjs";
import { decodeOutput, kindOf } from "./decoders.mjs";
import { equal, isNumber, isObject, isString, oneLineJson } from "./json.mjs";
import { Absent } from "./priors.mjs";
import { demand, LEFT_OUT, Problem } from "./problems.mjs";
import { judge } from "./rules.mjs";

const REFUSALS = [
  "agent.prompt_too_long",
  "corpus.changed",
  "corpus.unavailable",
  "prior.not_committed",
  "publish.failed",
  "runtime.config_mismatch",
  "sandbox.unavailable",
  "start.not_committed",
];

export const outcomeOf = ({ code }) =>
  code === "run.abandoned" ? "abandoned" : REFUSALS.includes(code) ? "refused" : "failed";
export const outputName = ({ agent }) => (agent && kindOf(agent) !== "command" ? "trace.txt" : "response.txt");
export const gapsOf = (receipt) => receipt.not_established.map(({ code, finding }) => [code, finding]);
/** The codes whose conditions hold, in the order given. */
export const gapsWhere = (conditions, finding = null) =>
  Object.keys(conditions).filter((code) => conditions[code]).map((code) => [code, finding]);

const withheldBy = (receipt) => receipt.not_retained.filter(({ reason }) => reason === "held_secret");
const hashOfEvidence = (record, name) => record.evidence.find((file) => file.name === name)?.sha256 ?? null;
const runtimeSessions = (receipt) => receipt.sessions.filter(({ source }) => source === "runtime");
const same = (condition, what) => demand(condition, "receipt.mismatch", `The agent's output does not give its ${what}.`);

function expectedGaps({ receipt, start, prior }, made) {
  const { settings, source_manifest } = prior.record;
  const admitted = made.findings.filter((finding) => finding.admitted);
  const gaps = [
    ...admitted.flatMap(({ id, claim }) =>
      gapsWhere({ classification: true, consequence: true, repair_works: claim.get("repair") }, id),
    ),
    ...gapsWhere({
      rejected_claims: made.outcome === "rejected",
      absence_of_faults: made.outcome === "no_findings",
      no_result: made.failure,
      completeness: true,
      not_covered: prior.manifest.not_covered.length,
      attested_failure: made.failure,
      files_read: settings.presentation === "workspace",
      prior_superseded: start.superseded_by.length,
      source_manifest: source_manifest && !source_manifest.checked,
      tool_use: !made.traced,
      session: !receipt.sessions.length,
      agent_identity: true,
      no_unrecorded_runs: true,
      independent_time: true,
    }),
  ];
  if (![start.format, prior.record.format, prior.record.rules, start.agent?.decoder].some((it) => it >= 2)) return gaps;
  for (const { id, claim } of admitted) {
    const repairsElsewhere = claim.get("related")?.some((place) => isString(place.get("after_exact")));
    const [severity, reproducer] = [claim.get("severity"), claim.get("reproducer")];
    gaps.push(...gapsWhere({ repair_works: !claim.get("repair") && repairsElsewhere, severity, reproducer }, id));
  }
  const last = new Set([settings.framing === "directed" && "blind_run", start.corrects && "first_try", ...made.gaps]);
  const isNew = (code) => code && !gaps.some(([listed]) => listed === code);
  return [...gaps, ...[...last].filter(isNew).sort().map((code) => [code, null])];
}

function sameClaim(one, other) {
  if ([one, other].some((claim) => isObject(claim) && claim.has("extra"))) return oneLineJson(one) === oneLineJson(other);
  const isNumeric = (value) => isNumber(value) || typeof value === "boolean";
  return equal(one, other, (a, b) => (isNumeric(a) && isNumeric(b) ? a == b : a === b));
}

/** All that is compared whether or not the output was withheld. */
function compareJudgment(receipt, made) {
  const brief = ({ id, admitted, path, line, related, codes }) => [id, admitted, path, line, related, codes];
  const stated = receipt.findings.map((one) => ({ ...one, codes: one.violations.map(({ code }) => code) }));
  same(receipt.outcome === made.outcome, "outcome");
  same(["code", "party"].every((key) => receipt.failure?.[key] === made.failure?.[key]), "failure");
  same(equal(receipt.violations.map(({ code, finding }) => [code, finding]), made.violations), "violations");
  same(equal(stated.map(brief), made.findings.map(brief)), "findings");
}

function compareExecution({ execution, failure, violations }, { agent }) {
  const { exit_code, signal, stopped } = execution;
  const mayEndBadly = failure || violations.some(({ code }) => code === "answer.too_large");
  const endedWell = signal === null && (exit_code !== null || !agent?.command.length);
  const isSound = (exit_code === null || signal === null) && (!stopped || failure) && (mayEndBadly || endedWell);
  demand(isSound, "receipt.mismatch", "The way that the agent ended does not go with its outcome.");
}

async function compare(run, made, wasWithheld) {
  const { receipt } = run;
  compareJudgment(receipt, made);
  same(equal(receipt.unwrapped, made.unwrapped), "wrapping");
  const sessions = runtimeSessions(receipt).map(({ role, id }) => [role, id]);
  if (wasWithheld) {
    same(receipt.runtime === null && receipt.findings.every(({ claim }) => claim === null), "withheld parts");
    same(sessions.length === made.sessions.length, "sessions");
  } else {
    same(equal(receipt.runtime, made.runtime), "report of the runtime");
    same(receipt.findings.every(({ claim }, at) => sameClaim(claim, made.findings[at].claim)), "claims");
    same(equal(sessions, made.sessions.map((id) => ["judgment", id])), "sessions");
  }
  const hash = made.answer && (await sha256(made.answer));
  same(receipt.response_sha256 === hash && hashOfEvidence(receipt, "response.txt") === hash, "answer");
  const isKept = !receipt.not_retained.some(({ name }) => name === "response.txt");
  same(isKept || !["admitted", "no_findings"].includes(receipt.outcome), "answer, which was not kept");
  same(receipt.trial === null, "trial");
  compareExecution(receipt, run.start);
  demand(equal(gapsOf(receipt), expectedGaps(run, made)), "receipt.not_established", "It misstates what is not established.");
}

/** For a kind with no decoder here: the receipt's own word on what the output held. */
function statedReading(receipt, answer) {
  const codes = gapsOf(receipt).filter(([, finding]) => finding === null).map(([code]) => code);
  const [{ failure, runtime }, sessions] = [receipt, runtimeSessions(receipt).map(({ id }) => id)];
  return { answer, failure, runtime, sessions, traced: !codes.includes("tool_use"), gaps: codes };
}

function recompute({ receipt, start, prior, evidence, leftOut }) {
  const output = evidence(outputName(start));
  let { settings } = prior.record;
  let reading = decodeOutput(output, start.agent, receipt.execution.exit_code, prior);
  if (!reading) {
    leftOut("decoder", `This page cannot read the output of ${kindOf(start.agent)}, so it took the answer as stated.`);
    reading = statedReading(receipt, evidence("response.txt"));
  }
  if (start.agent?.spec.kind === "sarif") {
    const { findings, answer_bytes: bytes } = settings.limits;
    const raised = { findings: findings === 1000 ? 10000 : findings, answer_bytes: bytes === 2 ** 23 ? 2 ** 25 : bytes };
    settings = { ...settings, limits: { ...settings.limits, ...raised } };
  }
  const noAnswer = reading.answer ? null : { code: "agent.no_answer", party: "agent" };
  const failure = receipt.execution.stopped ? receipt.failure : (reading.failure ?? noAnswer);
  same(failure || reading.answer, "failure");
  if (failure) return { ...reading, failure, outcome: outcomeOf(failure), unwrapped: [], violations: [], findings: [] };
  const judged = judge(reading.answer, {
    version: prior.record.rules,
    settings,
    conditions: prior.record.known_conditions,
    paths: prior.manifest.files.map(({ path }) => path),
    read: prior.read,
    onUnknownExtra(id) {
      leftOut("rules", "This page cannot hold a finding's field extra to the prior's schema.");
      return !receipt.findings.find((one) => one.id === id)?.violations.some(({ field }) => field === "extra");
    },
  });
  return { ...reading, ...judged, failure: null };
}

/** The receipt as if it had withheld nothing, and bound the disclosure's files. */
function disclosed(entry, { path, record }) {
  const receipt = entry.record;
  const withheld = withheldBy(receipt);
  const binds = ({ name, sha256: hash }) =>
    hash !== null && (name === storePath(hash) ? record.corpus_files.includes(hash) : hashOfEvidence(record, name) === hash);
  const isWithheld = (name) => withheld.some((file) => file.name === name) && !hashOfEvidence(receipt, name);
  demand(
    folderOf(folderOf(path)) === folderOf(folderOf(entry.path)) &&
      withheld.length &&
      withheld.every(binds) &&
      record.evidence.every(({ name }) => isWithheld(name)),
    "disclosure.mismatch",
    "A disclosure does not have the files that this receipt withheld.",
  );
  return {
    ...receipt,
    evidence: [...receipt.evidence, ...record.evidence],
    corpus_files: [...receipt.corpus_files, ...record.corpus_files],
    not_retained: receipt.not_retained.filter((file) => !withheld.includes(file)),
  };
}

async function checkOnce(entry, start, prior, records, disclosure) {
  const receipt = disclosure ? disclosed(entry, disclosure) : entry.record;
  const isWithheld = (name, by = receipt) => !hashOfEvidence(by, name) && withheldBy(by).some((file) => file.name === name);
  const notRetained = new Problem("evidence.not_retained", "The sender withheld a file that it rests on.", false);
  if (isWithheld(outputName(start))) throw notRetained;

  function evidence(name) {
    const bytes = records.evidence(disclosure && hashOfEvidence(disclosure.record, name) ? disclosure : entry, name);
    if (bytes === null) throw new Absent();
    return bytes ?? null;
  }
  function leftOut(part, message) {
    if (!entry.leftOut.has(part)) records.problems.unchecked(LEFT_OUT, entry.path, message);
    entry.leftOut.add(part);
  }
  try {
    const run = { receipt, start, prior, evidence, leftOut };
    const made = recompute(run);
    await compare(run, made, isWithheld(outputName(start), entry.record));
    const stated = receipt.sessions.filter(({ source }) => source !== "runtime");
    entry.sessions = [...stated, ...made.sessions.map((id) => ({ role: "judgment", id, source: "runtime" }))];
    entry.findings = made.findings;
  } catch (error) {
    if (!(error instanceof Absent)) throw error;
    if (!error.hash) return;
    if (isWithheld(storePath(error.hash))) throw notRetained;
    const isBound = prior.record.settings.presentation === "inline" || receipt.corpus_files.includes(error.hash);
    demand(isBound, disclosure ? "disclosure.mismatch" : "receipt.mismatch", "A file that the answer cites is not stored.");
  }
}

/** A receipt that is recomputed gains its whole `findings` and `sessions`. */
export async function checkJudgment(entry, start, prior, records) {
  const disclosures = [...records.present.values()].filter(
    ({ record }) => record.type === "Disclosure" && record.subject === entry.id && !record.sealed,
  );
  for (const disclosure of disclosures) await checkOnce(entry, start, prior, records, disclosure);
  if (!entry.findings) await checkOnce(entry, start, prior, records, null);
  entry.recomputed = Boolean(entry.findings);
}
