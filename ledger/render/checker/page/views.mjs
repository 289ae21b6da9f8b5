// What the page shows. Every string becomes a text node, so nothing in a bundle is ever read as markup.

import { decodeLossy, firstCharacters, joinPaths, longerThan, nameOf } from "../core/bytes.mjs";
import { agentText, attemptLines, circumstances, commitText, disputesOf, evidenceOf, filesOf, fixedTests } from "../core/readme.mjs";
import { notEstablished, otherDisputes, stepsOf, trialSentence, visible } from "../core/readme.mjs";
import { fingerprint } from "../core/signatures.mjs";

const MOST_CHARACTERS = 100000;
const MOST_ITEMS = 20;

/** An element. `name` may have classes after dots. */
export function element(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const made = document.createElement(tag);
  made.classList.add(...classes);
  made.append(...children.flat(Infinity).filter(Boolean).map((child) => (typeof child === "string" ? shorten(child) : child)));
  return made;
}

const shorten = (text) =>
  visible(firstCharacters(text, MOST_CHARACTERS)) + (longerThan(text, MOST_CHARACTERS) ? " [cut short here]" : "");
const code = (text) => element("code", text);
const said = (text) => element("p.said", text);
const muted = (...text) => element("p.muted", ...text);
const section = (title, ...children) => element("section", element("h2", title), ...children);
const folded = (title, ...children) => element("details", element("summary", title), ...children);
const some = (items, show) => [
  ...items.slice(0, MOST_ITEMS).map(show),
  items.length > MOST_ITEMS && muted(`${items.length - MOST_ITEMS} more are not shown.`),
];
const facts = (rows) =>
  element("dl", Object.entries(rows).flatMap(([term, value]) => (value ? [element("dt", term), element("dd", value)] : [])));
const listing = (text) => element("pre", text.replaceAll("\r\n", "\n"));

const VERDICTS = {
  verified: [
    "The records are intact",
    "The README and the patch follow from signed records. That does not show that the claim is true, or who sent it.",
  ],
  incomplete: ["Not everything was checked", "No fault was found, but this is not a pass. These parts were not checked:"],
  failed: ["This file fails its checks", "Rely on nothing in it, and run none of it."],
};

export function verdictView(name, { result, problems }) {
  const [title, text] = VERDICTS[result];
  const item = ({ code: label, path, message }) =>
    element("li", path && [code(nameOf(path)), ": "], message, " ", element("span.muted", code(`(${label})`)));
  const shown = problems.filter(({ fails }) => fails || result !== "failed");
  return element(
    result === "verified" ? "section" : `section.banner.${result}`,
    element("h2", title),
    element("p", text),
    shown.length && element("ul", some(shown, item)),
    muted("File: ", code(name), result === "incomplete" && [". ", code("ledger verify"), " may be able to check more."]),
  );
}

/** The first thing on the page: the claim, the word for its evidence, and what speaks against it. */
export function leadView(subject) {
  const [word, meaning] = evidenceOf(subject);
  return element(
    `section.banner.${word}`,
    element("h2.said", subject.finding.claim.condition),
    element("p", element("strong.word", word), " ", meaning),
    some(disputesOf(subject), ({ text, because }) => [element("p", element("strong", text)), said(because)]),
    otherDisputes(subject).map((text) => element("p", text)),
    muted(subject.trial && `Trial: ${subject.trial.result.replace("_", " ")}. `, circumstances(subject).join(" ")),
  );
}

function findingView(subject) {
  const { finding, folder, source } = subject;
  const { claim } = finding;
  const place = ({ path, line }) => [code(joinPaths(folder, path)), `, line ${line}`];
  const quoted = (where, given) => [element("p", place(where)), listing(given.exact_bytes)];
  return section(
    "What the agent claims",
    facts({
      Effect: said(claim.why_it_matters),
      "Found by": agentText(subject),
      Project: code(source?.origin ?? "not recorded"),
      Commit: code(commitText(source)),
      Place: quoted(finding, claim),
      "Also in": finding.related?.length && finding.related.flatMap((one, index) => quoted(one, claim.related[index])),
      Expected: finding.expected ? quoted(finding.expected, claim.expected) : "No source was named.",
      Unsure: some(claim.not_established, said),
    }),
    folded(
      "The agent's reasons",
      facts({
        Evidence: some(claim.evidence, said),
        Reasons: said(claim.confidence_basis),
        Severity: claim.severity && `${claim.severity}, in the agent's view`,
      }),
    ),
  );
}

export function comparisonView(name, { match, line }) {
  const [tone, title, text] = {
    same_file: ["verified", "Same file.", `is byte for byte the file that was examined. The quote is at line ${line}.`],
    line_ends: ["verified", "Same file, but for line ends.", `has the quote at line ${line}.`],
    repaired: ["incomplete", "It has the repair.", "already holds the proposed repair."],
    quote_present: ["verified", "The quote is there.", `differs from the examined file, but has the quote at line ${line}.`],
    quote_absent: ["incomplete", "The quote is not there.", "does not hold it. The code has changed, or this is another file."],
    unread: ["incomplete", "Not checked.", "could not be read, or has more than 64 MiB."],
  }[match];
  return element(`p.banner.${tone}`, element("strong", title), " ", code(name), ` ${text}`);
}

function ownFileView({ finding, folder }) {
  const answer = Object.assign(element("div", muted("Not checked: you have not given a file.")), { id: "comparison" });
  answer.setAttribute("role", "status");
  return section("Is it in your code?", element("p", "Drop your own ", code(joinPaths(folder, finding.path)), " on this page."), answer);
}

function patchView(patch) {
  const text = decodeLossy(patch);
  if (longerThan(text, MOST_CHARACTERS)) return listing(text);
  const kind = (line) => ({ "+": "span.added", "-": "span.removed" })[line[0]] ?? "span";
  return element("pre", text.split(/\r?\n/).slice(0, -1).map((line) => element(kind(line), line)));
}

function trialView(subject) {
  const { trial, patch } = subject;
  const [steps, tests] = [stepsOf(subject), fixedTests(subject)];
  return section(
    trial ? `The sender's trial: ${trial.result.replace("_", " ")}` : "No trial is included",
    tests && facts({ Tests: code(tests) }),
    element("p", trial ? trialSentence(subject) : "Nothing here shows that the claim is true, or that a repair works."),
    patch.length && [element("p", "The proposed repair, ", code("repair.patch"), ":"), patchView(patch)],
    steps.length && [
      element(
        "p",
        "To try it, save the bundle as ",
        code("finding.zip"),
        " at the top of a checkout. These steps bring in a stranger's code: read it first.",
      ),
      listing(steps.join("\n")),
    ],
    filesOf(subject).map(([name, bytes]) => folded(["Read ", code(name)], listing(decodeLossy(bytes)))),
  );
}

function limitsView(subject) {
  const review = ({ verdict, because, key }) => [element("p", `A review says ${verdict}. Its key is `, code(key)), said(because)];
  return section(
    "What is not established",
    element("ul", notEstablished(subject).map((gap) => element("li", `${gap[0].toUpperCase()}${gap.slice(1)}.`))),
    element("p", element("strong", "Attempts, by the sender's count. "), attemptLines(subject).join(" ")),
    some(subject.reviews, review),
  );
}

function checksView({ records, problems }, key) {
  const has = (...codes) => problems.some((problem) => codes.includes(problem.code));
  const rows = [
    [!has("record.unknown_format", "signer.removed"), `The signatures of ${records.entries.length} records, and their keys`],
    [!has("evidence.withdrawn", "evidence.sealed"), "The hash of each file that they list"],
    [!has("run.open", "run.conflict"), "The links from the prior, which froze the code and the question, to the run's receipt"],
    [true, "That each quote is in the examined file exactly once"],
    [true, "The README, the patch and the reproducer, byte for byte"],
    [false, ["That the recorded outcomes follow from the raw output of the agent and the tests. ", code("ledger verify"), " recomputes them."]],
    records.ofType("Timestamp").length && [false, "The timestamps' tokens"],
    [false, "That the examined files are those of the commit. Compare your own file above."],
    [false, ["Whose key signed the run. Ask the sender by another channel whether it is ", code(key)]],
  ];
  const row = ([done, text]) =>
    element("tr", element(done ? "th.verified" : "th.incomplete", done ? "Checked" : "Not checked"), element("td", text));
  return section("What this page checked", element("table", element("tbody", rows.filter(Boolean).map(row))));
}

/** Nothing of a finding is shown unless its records hold. */
export async function detailViews(checked) {
  if (!checked.subject) return [muted("The finding is not shown, since this page could not confirm it.")];
  const withKey = async (review) => ({ ...review, key: await fingerprint(review.signer) });
  const subject = { ...checked.subject, reviews: await Promise.all(checked.subject.reviews.map(withKey)) };
  const views = [findingView, ownFileView, trialView, limitsView].map((view) => view(subject));
  return [...views, checksView(checked, await fingerprint(subject.run.signer))];
}
