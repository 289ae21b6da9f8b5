// "The README" in bundle.md.

import { byCodePoint, decodeLossy, firstCharacters, joinPaths, longerThan, strip, utf8 } from "./bytes.mjs";

const HIDDEN =
  /[\0-\x08\x0b-\x1f\x7f-\x9f\xad\u061c\u180e\u200b-\u200f\u2028-\u202e\u2060-\u2069\ufeff\ufff9-\ufffb\u{e0000}-\u{e007f}]/gu;
const VERDICTS = ["upheld", "refuted", "reclassified", "undecided"];
const SENTENCES = {
  demonstrated: "The command fails on the original code, and passes with the repair.",
  no_effect: "The command passes with and without the repair.",
  blind: "The command passes even with the quoted code destroyed, so it says nothing about it.",
  not_fixed: "The command fails with and without the repair.",
  breaks: "The repair breaks something that did not fail without it.",
  inconclusive: "It shows nothing either way.",
};
const EVIDENCE = {
  claimed: "It is an agent's claim, and no trial shows it.",
  reproduced: "Its test fails on the code as it is, and passes with the repair.",
  withstood: "A trial reproduced it, and a second agent tried to refute it and could not.",
  disputed: "Something speaks against it. Read that first.",
};
const GAPS = {
  frozen_command: "that the command is impartial, since it was chosen after the finding was known",
  tests_ran: "that any test ran, since only an exit status was seen",
  control: "that the repair keeps what worked before",
  test_untouched: "that the repair mends the code and not a test",
  sabotage_noticed: "that the repair does more than remove the quoted code",
  blind_run: "that the agent would report this unprompted",
};

/** Spell out each character that could hide or reorder text. */
export const visible = (text) => text.replace(HIDDEN, (one) => `\\u{${one.codePointAt(0).toString(16)}}`);
const commitOf = (source) => source?.code_commit ?? source?.commit;
const cut = (text, count) => (longerThan(text, count) ? `${firstCharacters(text, count)}...` : text);

function block(language, lines) {
  const text = visible(lines.join("\n"));
  const fence = "`".repeat((text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length + 1), 3));
  return `${fence}${language}\n${text}\n${fence}`;
}

function field([label, text]) {
  const lines = [];
  for (const word of cut(strip(text).replace(/[ \t\r\n]+/g, " "), 270).split(" ")) {
    if (lines.length && !longerThan(`${lines.at(-1)} ${word}`, 90)) lines.push(`${lines.pop()} ${word}`);
    else lines.push(word);
  }
  return lines.map((line, at) => (at ? "" : `${label}:`).padEnd(10) + line).join("\n");
}

function quoteLines(quote) {
  const lines = strip(quote.replaceAll("\r\n", "\n"), "\n").split("\n");
  return [...lines.slice(0, 5).map((line) => `> ${cut(line, 90)}`), ...(lines.length > 5 ? ["> ..."] : [])];
}

export const shellCommand = (words) =>
  words.map((word) => (/^[\w./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`)).join(" ");

function runLine({ argv, setup, env, cwd }, top) {
  const variables = Object.keys(env).sort(byCodePoint).map((name) => `${name}=${env[name]}`);
  const run = [setup, argv].filter((words) => words?.length).map((words) => shellCommand(variables.length ? ["env", ...variables, ...words] : words));
  const folder = joinPaths(top, cwd);
  return folder ? `(${[shellCommand(["cd", `./${folder}`]), ...run].join(" && ")})` : run.join(" && ");
}

export const filesOf = ({ test }) => [...new Map(test?.files ?? [])].sort(([one], [other]) => byCodePoint(one, other));

/** The commands that reproduce the finding, if there are any. */
export function stepsOf(subject) {
  const { source, test, patch, top } = subject;
  const run = test?.argv && runLine(test, top);
  if (!run && !patch.length) return [];
  const names = filesOf(subject).map(([name]) => name.replace(/[[*?]|^-/g, "\\$&"));
  return [
    commitOf(source) && !source.differs && `git checkout ${commitOf(source)}`,
    names.length && shellCommand(["unzip", "-o", "finding.zip", ...names, ...(top ? ["-d", `./${top}`] : [])]),
    run,
    patch.length && "unzip -p finding.zip repair.patch | git apply",
    patch.length && run,
  ].filter(Boolean);
}

export function fixedTests({ trial }) {
  const names = trial?.result === "demonstrated" ? (trial.tests?.fixed ?? []) : [];
  return names.length ? names.slice(0, 3).join(", ") + (names.length > 3 ? ` and ${names.length - 3} more` : "") : null;
}

export const trialSentence = (subject) =>
  fixedTests(subject) === null
    ? SENTENCES[subject.trial.result]
    : "The tests named above fail on the original code, and pass with the repair.";

export const commitText = (source) =>
  commitOf(source) ? commitOf(source) + (source.differs ? " (the examined files differ from it)" : "") : "not recorded";

export function agentText({ run: { record, start } }) {
  const { agent, named_model } = start.record;
  const model = [record.runtime?.model, record.named_model, named_model, agent?.spec.model].find((it) => it && typeof it === "string") ?? "not named";
  return agent?.spec.kind === "sarif" ? `the scanner ${model}` : `an AI agent (${agent?.spec.kind ?? "script"}; model ${model})`;
}

/** What speaks against the claim: who says so, and why. No review counts for it, since anyone can sign one. */
export function disputesOf({ reviews, challenges, trial }) {
  const dispute = (by, part, because, ran) => ({
    text: `A ${by} disputes ${part ? `the ${part}` : "it"}${ran ? ", with a counter-test that ran" : ""}.`,
    because,
  });
  const probe = "The probe of the condition that it is filed under does not find that condition in this file.";
  return [
    ...reviews
      .filter(({ verdict }) => ["refuted", "reclassified"].includes(verdict))
      .map(({ verdict, part, because }) => dispute("review", part ?? (verdict === "reclassified" && "classification"), because)),
    ...challenges.filter(Boolean).flatMap(({ parts, counter_test: test }) =>
      Object.entries(parts)
        .filter(([, { verdict }]) => verdict === "fails")
        .map(([part, { because }]) => dispute("challenge", part, because, test?.refutes === part && test.support === "supports")),
    ),
    ...(trial?.probe === "contradicted" ? [dispute("probe", "classification", probe)] : []),
  ];
}

export const otherDisputes = ({ index: { attempts } }) =>
  attempts.other_disputes ? [`By the sender's count, disputes of the same claim in other runs: ${attempts.other_disputes}.`] : [];

/** The word for the evidence, and what it means. */
export function evidenceOf(subject) {
  const { plan, tried } = subject;
  const sawTest = (it) => it.shown === tried?.id || (plan?.challenge ? plan.challenge === it.id : plan?.reproducer?.from_answer);
  const stood = subject.challenges.some((it) => it?.result === "withstood" && sawTest(it)) ? "withstood" : "reproduced";
  const isDisputed = disputesOf(subject).length || otherDisputes(subject).length;
  const word = isDisputed ? "disputed" : subject.trial?.result === "demonstrated" ? stood : "claimed";
  return [word, EVIDENCE[word]];
}

function whoseTest({ challenge, reproducer, suite }) {
  if (challenge) return "A second agent wrote the test and the repair.";
  if (reproducer?.from_answer) return "The agent that made the claim wrote the test.";
  return suite && !reproducer ? "The test is the project's own." : "The sender chose the test.";
}

export function circumstances({ trial, plan, challenges }) {
  const isGuarded = ["passed", "broken"].includes(trial?.suite) || trial?.steps.some(({ command }) => ["verification", "control"].includes(command));
  return [
    trial && whoseTest(plan),
    trial && !isGuarded && trial.suite !== "partial" && "The project's own tests were not run.",
    trial?.suite === "partial" && "Some of the project's own tests already fail or do not run.",
    trial?.test_edits?.length && "The repair also changes a test.",
    trial?.isolation.sandbox === "none" && "No sandbox was used.",
    `Challenges by a second agent: ${challenges.map((it) => it?.result ?? "no answer").join(", ") || "none"}.`,
  ].filter(Boolean);
}

export function notEstablished({ trial, tried, run }) {
  const gaps = [...run.record.not_established.filter(({ finding }) => !finding), ...(tried?.record.not_established ?? [])];
  return [
    "that the claim is true, or matters",
    trial && "that the trial ran as recorded, until you run it",
    ...Object.keys(GAPS).filter((code) => gaps.some((gap) => gap.code === code)).map((code) => GAPS[code]),
    "who sent this",
    "what other runs and later records say",
  ].filter(Boolean);
}

export function attemptLines({ index: { attempts }, run, reviews }) {
  const counts = VERDICTS.map((verdict) => [reviews.filter((review) => review.verdict === verdict).length, verdict]);
  const verdicts = counts.filter(([count]) => count).map((pair) => pair.join(" "));
  return [
    `Runs on this code and prompt: ${attempts.runs}, of ${attempts.ledger_runs} in the ledger.`,
    `Trials of this finding: ${attempts.trials}, of which demonstrated: ${attempts.demonstrated}.`,
    run.record.outcome === "rejected" && "Another part of the agent's answer broke a rule, so its run was rejected.",
    verdicts.length && `Reviews, which anyone can sign: ${verdicts.join(", ")}.`,
  ].filter(Boolean);
}

function inlined([name, bytes]) {
  const lines = decodeLossy(bytes).replaceAll("\r\n", "\n").replace(/\n$/, "").split("\n");
  return block("text", [`==> ${name} <==`, ...lines.slice(0, 200).map((line) => cut(line, 400)), ...(lines.length > 200 ? ["..."] : [])]);
}

export function readmeOf(subject) {
  const { index, source, finding, folder, trial, patch } = subject;
  const { claim } = finding;
  const since2 = (...paragraphs) => (index.bundle > 1 ? paragraphs.flat() : []);
  const fields = [
    ["Project", source?.origin || "not recorded"],
    ["Commit", commitText(source)],
    ["Place", `${joinPaths(folder, finding.path)}, line ${finding.line}`],
    ["Claim", claim.condition],
    ["Effect", claim.why_it_matters],
    ["Unsure", claim.not_established.join(" ")],
    ...since2([
      ["Expected", claim.expected ? `${claim.expected.path}: ${claim.expected.exact_bytes}` : "no source was named"],
      ["Found by", agentText(subject)],
    ]),
    ["Tests", fixedTests(subject)],
  ].filter(([, text]) => text !== null);
  const [steps, [word, meaning]] = [stepsOf(subject), evidenceOf(subject)];
  const against = [...disputesOf(subject).flatMap(({ text, because }) => [text, field(["Because", because])]), ...otherDisputes(subject)];
  const result = trial
    ? `**Trial: ${trial.result}.** ${trialSentence(subject)}`
    : "**No trial is included.** Nothing here shows that the claim is true, or that a repair works.";
  const paragraphs = [
    ["# A finding that an agent reported", ...since2(word)].join(": "),
    ...since2(`**Evidence: ${word}.** ${meaning}`, against.length && block("text", against)),
    block("text", [...fields.map(field), "", ...quoteLines(claim.exact_bytes)]),
    [result, ...since2(circumstances(subject))].join("\n"),
    steps.length &&
      "Save this file as `finding.zip` at the top of a checkout. These steps bring in a stranger's code: read it first.",
    steps.length && block("sh", steps),
    ...since2(
      trial && "To run the trial in a sandbox instead, use `ledger verify finding.zip --against . --replay`.",
      [...filesOf(subject), ...(patch.length ? [["repair.patch", patch]] : [])].map(inlined),
    ),
    `**Attempts, by the sender's count.** ${attemptLines(subject).join("\n")}`,
    `**Not established:** ${notEstablished(subject).join("; ")}.`,
    "To check the signed records and this page, run `ledger verify finding.zip --against .`\n" +
      "with your own copy of evidence-ledger, or drop the file on your own copy of its checker page.",
    ...since2(
      "To answer, reply in words, or sign a verdict and send back the `reply.json` that this writes:\n" +
        "`ledger review finding.zip --verdict refuted --because TEXT --key ~/.ssh/id_ed25519`. You may also say `upheld`.",
    ),
  ];
  return utf8(`${paragraphs.filter(Boolean).join("\n\n")}\n`);
}
