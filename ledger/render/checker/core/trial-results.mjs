// "The result" in trials-1.md and trials-2.md: what the recorded steps show. Probes are left out here.

import { byCodePoint, decodeLossy } from "./bytes.mjs";
import { equal } from "./json.mjs";

const NOT_COLLECTED = [
  "No module named ", "ImportError while ", " during collection", "Failed to import test module", "no tests ran",
  "Ran 0 tests", "file or directory not found", "can't open file ", "Cannot find module ", "Cannot find package ",
  "Could not find '", "Could not read package.json", "Missing script: ", "No tests found", "No test files found",
  "No rule to make target ", "no makefile found", "] Error 127", ": cannot open ",
];

export const passes = (step) => step.ended === "exit" && step.exit_code === 0;
const inconclusive = (reason) => ({ result: "inconclusive", reason });

function unusable({ ended, exit_code: code }) {
  if (ended !== "exit") return ended;
  if ([null, 126, 127].includes(code)) return "not_started";
  return code < 0 || (code >= 129 && code <= 192) ? "signal" : null;
}

export function resultByExits(steps, commands) {
  const passed = (command, on) => passes(steps.find((step) => step.command === command && step.on === on));
  const [deciding] = commands;
  const reason = steps.filter(({ on }) => on !== "sabotaged").map(unusable).find(Boolean);
  if (reason) return inconclusive(reason);
  if (commands.some((command) => passed(command, "original") && !passed(command, "repaired"))) return { result: "breaks" };
  if (!passed(deciding, "repaired")) return { result: "not_fixed" };
  if (passed(deciding, "original")) return { result: passed(deciding, "sabotaged") ? "blind" : "no_effect" };
  if (commands.includes("control") && !passed("control", "original")) return inconclusive("control_failed");
  return { result: "demonstrated", sabotage_passes: passed(deciding, "sabotaged") };
}

/** A Map from each test's name to its status. */
export function readTests(bytes) {
  const [tests, counts] = [new Map(), new Map()];
  for (const line of decodeLossy(bytes).split("\n").slice(0, -1)) {
    const [, status, given] = /^([^ ]*) ?(.*)$/s.exec(line);
    let name = given;
    while (tests.has(name)) name = `${given} #${counts.set(given, (counts.get(given) ?? 1) + 1).get(given)}`;
    tests.set(name, status);
  }
  return tests;
}

/** What the one or two runs of a command on a copy show together. Each has its `list` and its `printed` output. */
function summarise(runs) {
  const reported = runs.every(({ list }) => list);
  const shared = reported ? [...runs[0].list].filter(([name]) => runs.at(-1).list.has(name)) : [];
  const isStable = ([name, status]) => runs.at(-1).list.get(name) === status;
  const names = (tests) => new Set(tests.map(([name]) => name));
  const having = (...statuses) => names(shared.filter((test) => isStable(test) && statuses.includes(test[1])));
  const [passing, failing] = [having("passed"), having("failed", "error", "uncollected")];
  const unstable = names(shared.filter((test) => !isStable(test)));
  const passed = runs.every((run) => passes(run) && !run.in_setup);
  const manner = (run) => [passes(run), run.in_setup, Boolean(run.list)];
  const saysSo = runs.some(({ printed }) => NOT_COLLECTED.some((text) => printed.includes(text)));
  return {
    runs, reported, passed, passing, failing, unstable,
    isWhole: reported && !having("uncollected").size,
    inSetup: runs.some((run) => run.in_setup),
    flaky: unstable.size > 0 || !equal(manner(runs[0]), manner(runs.at(-1))),
    notCollected:
      having("uncollected").size > 0 ||
      (reported && !unstable.size && !having("passed", "failed").size) ||
      (!passing.size && (failing.size > 0 || !passed) && saysSo),
  };
}

function controlFails({ reported, passed, passing, failing, notCollected }) {
  return reported ? !passing.size || notCollected || (!passed && !failing.size) : !passed;
}

/** `trial` says whether the prior `hasReport`, whether a test is edited (`editsTests`), and another file (`editsCode`). */
export function resultByTests(steps, commands, trial) {
  const outcome = (command, on) => summarise(steps.filter((step) => step.command === command && step.on === on));
  const pairs = new Map(commands.map((command) => [command, [outcome(command, "original"), outcome(command, "repaired")]]));
  const any = (holds) => [...pairs.values()].some(([original, repaired]) => holds(original, repaired));
  const [before, after] = pairs.get(commands[0]);
  const [control, verification] = [pairs.get("control"), pairs.get("verification")];

  if (any((original) => original.inSetup)) return inconclusive("setup_failed");
  const reason = [...pairs.values()].flat().flatMap(({ runs }) => runs).map(unusable).find(Boolean);
  if (reason) return inconclusive(reason);
  if (control && controlFails(control[0])) return inconclusive("control_failed");
  if (trial.hasReport && !verification[0].runs.some(({ list }) => list)) {
    return inconclusive(verification[0].notCollected ? "not_collected" : "no_report");
  }

  const both = (one, other) => [...one].filter((name) => other.has(name));
  const first = (names) => [...new Set(names)].sort(byCodePoint).slice(0, 1000);
  const isExcused = (name) => after.failing.has(name) && trial.editsTests && control?.[1].passing.has(name);
  const broken = [...pairs.values()].flatMap(([original, repaired]) => {
    const lost = [...original.passing].filter((name) => !repaired.passing.has(name) && !repaired.unstable.has(name));
    const failsOnlyNow = (name) => original.isWhole && !original.failing.has(name) && !original.unstable.has(name);
    return [...lost, ...[...repaired.failing].filter(failsOnlyNow)].filter((name) => !(original === before && isExcused(name)));
  });
  const fixed = first(both(before.failing, after.passing));
  const isClean = after.passed && !after.failing.size && !after.notCollected;
  const mended = before.reported ? fixed.length && (after.passed || after.failing.size) : isClean && !before.passed;
  const sabotaged = outcome(commands[0], "sabotaged");
  const noticed = (names) => (names.length ? names.some((name) => !sabotaged.passing.has(name)) : !sabotaged.passed);

  function decide() {
    if (before.flaky || after.flaky) return inconclusive("flaky");
    if (broken.length || any((original, repaired) => (original.passed && !repaired.passed) || repaired.inSetup)) {
      return { result: "breaks" };
    }
    if (any((original, repaired) => original.reported && !repaired.reported)) return inconclusive("no_report");
    if (mended) return trial.editsCode ? { result: "demonstrated", sabotage_passes: !noticed(fixed) } : inconclusive("flaky");
    if (before.notCollected && (before.reported || after.notCollected)) return inconclusive("not_collected");
    if (before.failing.size || !before.passed) return { result: "not_fixed" };
    return { result: noticed([...before.passing]) ? "no_effect" : "blind" };
  }

  const tests = {
    fixed,
    broken: first(broken),
    still_failing: first(both(before.failing, after.failing)),
    unstable: first([...before.unstable, ...after.unstable]),
    still_passing: both(before.passing, after.passing).length,
  };
  return { ...decide(), tests: any((original) => original.reported) ? tests : null };
}
