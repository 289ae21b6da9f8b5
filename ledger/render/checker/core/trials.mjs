// "The receipt" in trials-1.md and trials-2.md. A receipt that is recomputed gains its `plan`.

import { binary, escapePattern, sha256 } from "./bytes.mjs";
import { equal, hasAll } from "./json.mjs";
import { gapsOf, gapsWhere, outcomeOf } from "./judgments.mjs";
import { patchOf } from "./patch.mjs";
import { Absent } from "./priors.mjs";
import { LEFT_OUT } from "./problems.mjs";
import { derives, planTrial } from "./trial-plan.mjs";
import { readTests, resultByExits, resultByTests } from "./trial-results.mjs";

/** The recorded steps, each with the `list` of its tests and its `printed` output if the rules read them. */
function readSteps(entry, plan, records) {
  const { steps } = entry.record.trial;
  const planned = ({ command, on, condition, argv, round }) => [command, on, condition, argv, round];
  derives(equal(steps.map(planned), plan.steps.map(planned)), "steps");
  function evidence(stated, name) {
    if (stated === null) return null;
    const bytes = records.evidence(entry, name);
    derives(stated === name && bytes !== undefined, "steps' files");
    if (!bytes && plan.version === 2) throw new Absent();
    return bytes;
  }
  return steps.map((step, at) => {
    const [{ name }, isProbe] = [plan.steps[at], step.command === "probe"];
    derives((!step.in_setup || (plan.setup && !isProbe)) && (step.tests === null || (plan.report && !isProbe)), "steps");
    const [output, list] = [evidence(step.output, `${name}.txt`), evidence(step.tests, `${name}-tests.txt`)];
    return { ...step, printed: binary(output ?? []), list: list && readTests(list) };
  });
}

function resultOf(steps, plan) {
  const commands = [...plan.commands.keys()];
  if (!commands.length) return { result: "inconclusive", reason: "no_command" };
  if (!plan.edited.length) return { result: "inconclusive", reason: "no_repair" };
  if (plan.version === 1) return resultByExits(steps, commands);
  const [tests, all] = [plan.editedTests.length, plan.edited.length];
  return resultByTests(steps, commands, { hasReport: plan.report, editsTests: tests > 0, editsCode: tests < all });
}

function probesOf(steps, claim) {
  const answer = ({ ended, exit_code }) => (ended === "exit" && { 10: "yes", 0: "no" }[exit_code]) || "inconclusive";
  const probes = steps.map((step) => ({ condition: step.condition, answer: answer(step) }));
  const [telling, probe] = claim.get("novelty") === "NEW" ? ["yes", "possibly_known"] : ["no", "contradicted"];
  return { probes, probe: probes.some((one) => one.answer === telling) ? probe : null };
}

function namesEditedFile({ edited, commands, layout }) {
  const folder = layout.corpus && `(?:${escapePattern(layout.corpus)}/)?`;
  const paths = edited.map(escapePattern).join("|");
  const pattern = new RegExp(`(?<![\\w./-])(?:\\./)?${folder}(?:${paths})(?![\\w./-])`);
  return [...commands.values()].flat().some((word) => pattern.test(word));
}

function trialGaps(trial, steps, plan, sabotagePasses) {
  const shown = trial.result === "demonstrated";
  const guards = steps.filter((step) => step.on === "original" && step.command !== steps[0].command);
  const byTests = Boolean(steps[0]?.list);
  const isGuarded = guards.some((step) => step.exit_code === 0 || (step.command === "control" && step.list));
  const ofFinding = {
    classification: true,
    consequence: true,
    repair_works: !shown,
    repair_complete: shown,
    tests_ran: plan.version === 2 && !byTests,
    report_honest: byTests,
    control: shown && !isGuarded && !trial.tests?.still_passing,
    control_ran: shown && byTests && guards.some(({ list }) => !list),
    sabotage_noticed: sabotagePasses,
    test_untouched: shown && (plan.editedTests.length || namesEditedFile(plan)),
    frozen_command: !trial.frozen,
    probe_answered: trial.probes.some(({ answer }) => answer === "inconclusive"),
  };
  const isolation = trial.isolation.network !== "blocked" || !trial.isolation.separate;
  return [
    ...gapsWhere(ofFinding, trial.finding),
    ...gapsWhere({ isolation, execution: true, no_unrecorded_runs: true, independent_time: true }),
  ];
}

async function checkReport(entry, plan, finding, records) {
  const [receipt, planned] = [entry.record, entry.start.record.trial];
  const { trial } = receipt;
  derives(receipt.outcome === "tried" && !receipt.execution.stopped && trial, "outcome");
  derives(["run", "finding", "frozen"].every((key) => trial[key] === planned[key]), "subject");
  const { sandbox, network } = trial.isolation;
  derives(sandbox === planned.sandbox && !(["none", "trueforge"].includes(sandbox) && network === "blocked"), "isolation");

  const all = readSteps(entry, plan, records);
  const [probes, steps] = [true, false].map((is) => all.filter(({ command }) => (command === "probe") === is));
  const { result, reason = null, tests = null, sabotage_passes = false } = resultOf(steps, plan);
  const patch = result === "demonstrated" ? await sha256(patchOf(finding, entry.prior.read, plan.version)) : null;
  const derived = {
    result,
    reason,
    tests,
    ...probesOf(probes, finding.claim),
    test_edits: plan.editedTests,
    sabotage_passes: plan.version === 2 && sabotage_passes,
    patch_sha256: patch,
  };
  for (const [key, value] of Object.entries(derived)) derives(equal(trial[key], value), key);
  derives((receipt.evidence.find(({ name }) => name === "proposal.patch")?.sha256 ?? null) === patch, "patch");
  derives(equal(gapsOf(receipt), trialGaps(trial, steps, plan, sabotage_passes)), "list of what is not established");
  if (sandbox === "trueforge") {
    entry.leftOut.add("trial");
    records.problems.unchecked(LEFT_OUT, entry.path, "This page does not compare the steps with the relay's trace.");
  }
}

export async function checkTrial(entry, records) {
  const [receipt, start] = [entry.record, entry.start.record];
  const subject = records.present.get(start.trial.subject);
  if (!subject || start.trial.retest) return;
  const { type, kind, run, prior_sha256 } = subject.record;
  derives(type === "Receipt" && kind === "judgment" && run === start.trial.run, "subject");
  const tied = start.format >= 3 || start.trial.rules === entry.prior.record.rules;
  derives(prior_sha256 === start.prior_sha256 && tied, "prior or its rules");
  if (!subject.recomputed) return;
  const finding = subject.findings.find(({ id, admitted }) => admitted && id === start.trial.finding);
  derives(finding, "finding");
  derives(hasAll(start.sessions, subject.sessions), "sessions");

  const { findings, violations, unwrapped, response_sha256, runtime, failure } = receipt;
  derives(equal([findings, violations, unwrapped, response_sha256, runtime], [[], [], [], null, null]), "kind");
  try {
    entry.plan = await planTrial(entry.start, finding, entry.prior, records);
    if (failure) {
      derives(receipt.trial === null && receipt.execution.stopped && receipt.outcome === outcomeOf(failure), "failure");
      const gaps = gapsWhere({ no_result: true, attested_failure: true, independent_time: true });
      derives(equal(gapsOf(receipt), gaps), "list of what is not established");
    } else {
      await checkReport(entry, entry.plan, finding, records);
    }
    entry.recomputed = true;
  } catch (error) {
    if (!(error instanceof Absent)) throw error;
  }
}
