// Starts, receipts, runs and reviews (checks.md). A receipt's entry gains its `start`, and `recomputed`.

import { binary, folderOf } from "./bytes.mjs";
import { honours, isKnownAgent, kindOf } from "./decoders.mjs";
import { equal, hasAll } from "./json.mjs";
import { checkJudgment, outputName } from "./judgments.mjs";
import { checkPrior } from "./priors.mjs";
import { demand, LEFT_OUT, Problem } from "./problems.mjs";
import { checkTrial } from "./trials.mjs";

const matches = (condition, message) => demand(condition, "run.mismatch", message);

function checkAgent({ agent, timeout, named_model }, { limits, agent: frozen }) {
  const isInTime = !agent || limits.timeout === null || (timeout !== null && timeout <= limits.timeout);
  matches(isInTime, "It allows more time than its prior does.");
  const kind = agent ? kindOf(agent) : "command";
  const asSet = (value) => (Array.isArray(value) ? [...new Set(value)].sort() : value);
  for (const [name, value] of Object.entries(frozen ?? {}).filter(([, value]) => value !== null)) {
    const isSame = agent ? equal(asSet(agent.spec[name]), asSet(value)) : name !== "kind" || value === kind;
    matches(honours(kind, agent?.decoder, name) && isSame, `Its agent does not have the prior's ${name}.`);
  }
  checkModel(named_model, frozen);
}

const checkModel = (named, frozen) =>
  matches(named === null || (frozen?.model ?? named) === named, "It names another model than its prior does.");

function checkStart(entry, records) {
  const start = entry.record;
  const prior = records.present.get(start.prior_sha256);
  if (!prior) return;
  matches(prior.record.type === "Prior", "What it names as its prior is none.");
  matches(entry.wasSealed === prior.wasSealed, "Only one of it and its prior is sealed.");
  matches((start.kind === "trial") === (start.trial !== null), "Its kind does not go with its plan.");
  const named = start.trial ? [start.trial.rules] : [start.gaps ?? 1, start.agent?.decoder ?? 2];
  if ((start.agent && !isKnownAgent(start.agent)) || named.some((it) => it > 2) || start.trial?.rules < 1) {
    throw new Problem("record.unknown_format", "Its agent or its rules are later than this page knows.", false);
  }
  const current = start.format < 3 ? prior.record.format < 3 : named.every((it) => it === 2);
  matches(current, "It names an older format or version than its release recorded.");
  if (start.sealed || !prior.record.settings) return;
  if (start.kind === "judgment") checkAgent(start, prior.record.settings);
  entry.prior = prior;
}

function checkCorrection(entry, records) {
  const sound = (condition) => demand(condition, "run.correction", "It is no sound correction of the try before.");
  const start = entry.record;
  const starts = records.ofType("Start").map(({ record }) => record);
  const startOf = (run) => starts.find((other) => other.run === run);
  sound(starts.filter(({ corrects }) => corrects?.run === start.corrects.run).length === 1);
  sound(start.parents.includes(start.corrects.receipt));
  const receipt = records.present.get(start.corrects.receipt)?.record;
  if (!receipt) return;
  sound(receipt.type === "Receipt" && receipt.run === start.corrects.run && receipt.outcome === "rejected");
  sound(start.kind === "judgment" && receipt.prior_sha256 === start.prior_sha256);
  const before = startOf(receipt.run);
  sound(!before || before.sealed || start.sealed || equal(before.agent, start.agent));
  const limit = records.present.get(start.prior_sha256)?.record.settings?.limits.corrections;
  for (let at = start, count = 1; limit !== undefined && at?.corrects; at = startOf(at.corrects.run)) sound(count++ <= limit);
}

function linkReceipt(entry, records) {
  const receipt = entry.record;
  const path = `${folderOf(folderOf(entry.path))}/start.json`;
  entry.start = records.entries.find((other) => other.path === path);
  demand(entry.start, "run.no_start", "It has no valid start.");
  const start = entry.start.record;
  if (!start) return;
  matches(equal(receipt.parents, [entry.start.id]), "Its parent is not its start.");
  for (const key of ["kind", "prior_sha256", "prior_commit", "corrects"]) {
    matches(equal(receipt[key], start[key]), `Its ${key} is not that of its start.`);
  }
  matches(entry.wasSealed === entry.start.wasSealed, "Only one of it and its start is sealed.");
  matches(!receipt.sealed !== !start.sealed || hasAll(receipt.sessions, start.sessions), "It lacks a session of its start.");
  const prior = entry.start.prior?.record;
  if (!prior || receipt.sealed) return;
  for (const key of ["corpus_sha256", "prompt_sha256"]) {
    matches(receipt[key] === prior[key], `Its ${key} is not that of its prior.`);
  }
  checkModel(receipt.named_model, prior.settings.agent);
  entry.prior = entry.start.prior.manifest && entry.start.prior;
}

function standing(receipts, start, records) {
  const [abandoned, others] = [true, false].map((is) => receipts.filter((one) => (one.record.outcome === "abandoned") === is));
  if (!others.length) return abandoned.slice(0, 1);
  const holders = (entry) => [entry, ...records.ofType("Disclosure").filter(({ record }) => record.subject === entry.id)];
  const kept = (entry) => holders(entry).map((holder) => records.evidence(holder, outputName(start)));
  const output = (entry) => binary(kept(entry).find(Boolean) ?? []);
  return [...others, ...abandoned.filter((one) => !output(others[0]).startsWith(output(one)))];
}

function checkReview({ record: review, signer }, records) {
  const sound = (condition, message) => demand(condition, "review.invalid", message);
  const receipt = records.counted.get(review.subject)?.record;
  const hasFinding = receipt?.type === "Receipt" && receipt.findings.some(({ id }) => id === review.finding);
  sound(hasFinding && !receipt.sealed && receipt.run === review.run, "It is not about a finding that is here.");
  sound(review.verdict !== "upheld" || !records.keys?.ever.has(signer), "The ledger's own key upholds its finding.");
  const conditions = records.present.get(receipt.prior_sha256)?.record.known_conditions ?? [];
  const isClass = ["NEW", ...conditions.map(({ id }) => id)].includes(review.reclassified_as);
  sound(review.reclassified_as === null || (review.verdict === "reclassified" && isClass), "It names no known class.");
}

function checkDisclosure({ record }, records) {
  const subject = records.present.get(record.subject)?.record;
  const isSound = !subject || (subject.type === "Receipt" && subject.kind === "judgment");
  demand(isSound, "disclosure.mismatch", "Its subject is not the receipt of a judgment.");
}

/** Check all that lies between the records. */
export async function checkRuns(records) {
  const { problems } = records;
  const each = async (entries, check) => {
    for (const entry of entries) await problems.attempt(entry.path, () => check(entry, records));
  };
  const [starts, receipts] = [records.ofType("Start"), records.ofType("Receipt")];
  const ready = (kind) => receipts.filter(({ record, prior }) => prior && record.kind === kind);
  for (const entry of receipts) entry.leftOut = new Set();

  await each(records.ofType("Prior"), checkPrior);
  await each(starts, checkStart);
  await each(starts.filter(({ record }) => record.corrects), checkCorrection);
  await each(receipts, linkReceipt);
  await each(records.ofType("Disclosure"), checkDisclosure);
  await each(ready("judgment"), (entry) => checkJudgment(entry, entry.start.record, entry.prior, records));
  await each(ready("trial"), checkTrial);
  await each(records.ofType("Review"), checkReview);

  for (const start of starts) {
    const stand = standing(receipts.filter((entry) => entry.start === start), start.record, records);
    if (!stand.length) problems.unchecked("run.open", start.path, "This run has no receipt.");
    if (stand.length > 1) problems.unchecked("run.conflict", start.path, "This run has several receipts.");
  }
  for (const { path } of records.ofType("Timestamp")) {
    problems.unchecked(LEFT_OUT, path, "This page does not check a timestamp's token.");
  }
}
