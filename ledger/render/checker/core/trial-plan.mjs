// What a trial's start commits it to: its copies, its reproducer and its steps (trials-1.md, trials-2.md).

import { byCodePoint, fromBinary, isCorpusPath, joinPaths, sha256, utf8, withoutDot } from "./bytes.mjs";
import { equal, isString } from "./json.mjs";
import { applyEdits, editOf, editsOf } from "./patch.mjs";
import { Absent } from "./priors.mjs";
import { demand } from "./problems.mjs";
import { isTestFile } from "./test-files.mjs";

const SABOTAGE = "\n)]} sabotaged by evidence-ledger {[(\n";

export const derives = (condition, what) => demand(condition, "trial.mismatch", `The trial misstates its ${what}.`);

/** A Map from each path in the original copy to its hash. */
function copyOf({ files, support }, version, { corpus }) {
  return new Map([
    ...(version === 2 ? support : []).map((file) => [file.path, file.sha256]),
    ...files.map((file) => [joinPaths(corpus, file.path), file.sha256]),
  ]);
}

async function digestOf(original, edits, read, { corpus }) {
  const copy = new Map(original);
  for (const [path, list] of edits) copy.set(joinPaths(corpus, path), await sha256(fromBinary(applyEdits(read(path), list))));
  return sha256(utf8([...copy.keys()].sort(byCodePoint).map((path) => `${copy.get(path)}  ${path}\0`).join("")));
}

/** The reproducer's `argv` as a step has it, and its `files` as pairs of a path in the copy and bytes. */
function reproducerOf(start, claim, verification, { corpus, cwd }, records) {
  const { reproducer, frozen, rules } = start.record.trial;
  derives(frozen === (reproducer === null), "command as frozen or not");
  const attached = (reproducer?.files ?? []).map((file, at) => [`attached-${at + 1}.txt`, file.sha256]);
  derives(equal(start.record.evidence.map((file) => [file.name, file.sha256]), attached), "reproducer's files");
  if (!reproducer) return { argv: null, files: [] };
  if (!reproducer.from_answer) {
    const files = reproducer.files.map(({ name }, at) => [joinPaths(cwd, name), records.evidence(start, attached[at][0])]);
    if (files.some(([, bytes]) => !bytes)) throw new Absent();
    return { argv: reproducer.argv, files };
  }
  const given = claim.get("reproducer");
  derives(rules === 2 && given, "reproducer");
  const argv = isString(given.get("command")) ? ["sh", "-c", given.get("command")] : given.get("command");
  derives(equal([reproducer.argv, reproducer.timeout, attached], [argv, verification?.timeout ?? 60, []]), "reproducer");
  const way = joinPaths(cwd.replace(/[^/]+/g, ".."), corpus);
  return {
    argv: cwd === corpus ? argv : ["sh", "-c", 'cd "./$0" && exec "$@"', way, ...argv],
    files: (given.get("files") ?? []).map((file) => [joinPaths(corpus, withoutDot(file.get("path"))), utf8(file.get("text"))]),
  };
}

function probeSteps(conditions, { claim, path }) {
  const bears = ({ id, probe }) => probe && (claim.get("novelty") === "NEW" || id === claim.get("known_condition_id"));
  return conditions.filter(bears).map(({ id, probe }, at) => {
    const words = probe.argv.some((word) => word.includes("{file}")) ? probe.argv : [...probe.argv, "{file}"];
    const argv = words.map((word) => word.replaceAll("{script}", "./.ledger-probe/script").split("{file}").join(`./${path}`));
    return { name: `probe-${at + 1}`, command: "probe", on: "original", condition: id, argv, round: 1 };
  });
}

function commandSteps(commands, version, hasRepair) {
  const step = ([command, argv], on, round = 1) => {
    return { name: `${command}-${on}${round === 2 ? "-2" : ""}`, command, on, condition: null, argv, round };
  };
  const [deciding, ...others] = commands;
  if (!deciding) return [];
  const all = (on) => [
    ...(version === 2 ? [1, 2] : [1]).map((round) => step(deciding, on, round)),
    ...others.map((command) => step(command, on)),
  ];
  return [...all("original"), step(deciding, "sabotaged"), ...(hasRepair ? all("repaired") : [])];
}

export async function planTrial(start, finding, prior, records) {
  const { rules: version, copies } = start.record.trial;
  const { verification } = prior.record.settings;
  const layout = (version === 2 && prior.manifest.layout) || { corpus: "", cwd: "" };
  const [original, edits] = [copyOf(prior.manifest, version, layout), editsOf(finding, prior.read)];
  const sabotage = [[finding.path, [editOf(prior.read(finding.path), finding.claim.get("exact_bytes"), SABOTAGE)]]];
  const digest = (changes) => digestOf(original, changes, prior.read, layout);
  const repaired = edits.size ? await digest(edits) : null;
  derives(equal(copies, { original: await digest([]), sabotaged: await digest(sabotage), repaired }), "copies");

  const isTest = (path) => isTestFile(path, layout.corpus, verification?.tests);
  const { argv, files } = reproducerOf(start, finding.claim, verification, layout, records);
  const paths = files.map(([path]) => path);
  for (const path of version === 2 ? paths : []) {
    const nests = (other) => path.startsWith(`${other}/`) || other.startsWith(`${path}/`);
    const isFree = ![...original.keys(), ...paths].some(nests) && (!original.has(path) || isTest(path));
    derives(isCorpusPath(path) && isFree, "reproducer's files");
  }

  const given = { reproducer: argv, verification: verification?.argv, control: verification?.control };
  const commands = Object.entries(given).filter(([, words]) => words);
  return {
    version,
    layout,
    files,
    commands: new Map(commands),
    edited: [...edits.keys()],
    editedTests: version === 2 ? [...edits.keys()].filter((path) => isTest(joinPaths(layout.corpus, path))) : [],
    setup: version === 2 ? verification?.setup : null,
    report: version === 2 ? verification?.report : null,
    env: (version === 2 && verification?.env) || new Map(),
    steps: [...probeSteps(prior.record.known_conditions, finding), ...commandSteps(commands, version, edits.size)],
  };
}
