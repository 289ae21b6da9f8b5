// "The README" in bundle.md.

import { byCodePoint, firstCharacters, joinPaths, longerThan, strip, utf8 } from "./bytes.mjs";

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

function runLine({ commands, setup, env, layout }, top) {
  const variables = [...env.keys()].sort(byCodePoint).map((name) => `${name}=${env.get(name)}`);
  const [argv] = commands.values();
  const run = [setup, argv].filter(Boolean).map((words) => shellCommand(env.size ? ["env", ...variables, ...words] : words));
  const folder = joinPaths(top, layout.cwd);
  return folder ? `(${[shellCommand(["cd", `./${folder}`]), ...run].join(" && ")})` : run.join(" && ");
}

/** The commands that reproduce the finding, if there are any. */
export function stepsOf({ source, plan, patch, top }) {
  const run = plan?.commands.size && runLine(plan, top);
  if (!run && !patch.length) return [];
  const names = (plan?.files ?? []).map(([name]) => name).sort(byCodePoint).map((name) => name.replace(/[[*?]|^-/g, "\\$&"));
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

export function notEstablished({ trial, trialGaps, runGaps }) {
  return [
    "that the claim is true, or matters",
    trial && "that the trial ran as recorded, until you run it",
    trialGaps.includes("frozen_command") && "that the command is impartial, since it was chosen after the finding was known",
    trialGaps.includes("tests_ran") && "that any test ran, since only an exit status was seen",
    trialGaps.includes("control") && "that the repair keeps what worked before",
    trialGaps.includes("test_untouched") && "that the repair mends the code and not a test",
    trialGaps.includes("sabotage_noticed") && "that the repair does more than remove the quoted code",
    runGaps.includes("blind_run") && "that the agent would report this unprompted",
    "who sent this",
    "what other runs and later records say",
  ].filter(Boolean);
}

export function attemptLines({ attempts, outcome, reviews }) {
  const counts = VERDICTS.map((verdict) => [reviews.filter((review) => review.verdict === verdict).length, verdict]);
  const verdicts = counts.filter(([count]) => count).map((pair) => pair.join(" "));
  return [
    `Runs on this code and prompt: ${attempts.runs}, of ${attempts.ledger_runs} in the ledger.`,
    `Trials of this finding: ${attempts.trials}, of which demonstrated: ${attempts.demonstrated}.`,
    outcome === "rejected" && "Another part of the agent's answer broke a rule, so its run was rejected.",
    verdicts.length && `Reviews, which anyone can sign: ${verdicts.join(", ")}.`,
  ].filter(Boolean);
}

export function readmeOf(subject) {
  const { source, finding, folder, trial } = subject;
  const fields = Object.entries({
    Project: source?.origin ?? "not recorded",
    Commit: commitText(source),
    Place: `${joinPaths(folder, finding.path)}, line ${finding.line}`,
    Claim: finding.claim.get("condition"),
    Effect: finding.claim.get("why_it_matters"),
    Unsure: finding.claim.get("not_established").join(" "),
    Tests: fixedTests(subject),
  }).filter(([, text]) => text !== null);
  const steps = stepsOf(subject);
  const paragraphs = [
    "# A finding that an agent reported",
    block("text", [...fields.map(field), "", ...quoteLines(finding.claim.get("exact_bytes"))]),
    trial
      ? `**Trial: ${trial.result}.** ${trialSentence(subject)}`
      : "**No trial is included.** Nothing here shows that the claim is true, or that a repair works.",
    steps.length &&
      "Save this file as `finding.zip` at the top of a checkout. These steps bring in a stranger's code: read it first.",
    steps.length && block("sh", steps),
    `**Attempts, by the sender's count.** ${attemptLines(subject).join("\n")}`,
    `**Not established:** ${notEstablished(subject).join("; ")}.`,
    "To check the signed records and this page, run `ledger verify finding.zip --against .`\n" +
      "with your own copy of evidence-ledger, or drop the file on your own copy of its checker page.",
  ];
  return utf8(`${paragraphs.filter(Boolean).join("\n\n")}\n`);
}
