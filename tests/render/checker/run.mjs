// Runs the checker's core in Node. It reads one job from each line of standard input, and prints one result for each.

import { createInterface } from "node:readline";

import { checkBundle } from "../../../ledger/render/checker/core/bundle.mjs";
import { binaryUtf8, sha256, utf8 } from "../../../ledger/render/checker/core/bytes.mjs";
import { parse } from "../../../ledger/render/checker/core/json.mjs";
import { Problems } from "../../../ledger/render/checker/core/problems.mjs";
import { Records } from "../../../ledger/render/checker/core/records.mjs";
import { judge } from "../../../ledger/render/checker/core/rules.mjs";
import { checkRuns } from "../../../ledger/render/checker/core/runs.mjs";
import { wellFormedPart } from "../../../ledger/render/checker/core/wellformed.mjs";

const bytesOf = (base64) => new Uint8Array(Buffer.from(base64, "base64"));

function judgeAnswer({ answer, rules, settings, files, known_conditions }) {
  const { outcome, violations, unwrapped } = judge(bytesOf(answer), {
    version: rules,
    settings: wellFormedPart(parse(utf8(settings)), "Settings"),
    conditions: known_conditions,
    paths: Object.keys(files),
    read: (path) => binaryUtf8(files[path]),
    onUnknownExtra: () => true,
  });
  return { outcome, codes: violations.map(([code]) => code), unwrapped };
}

/** Stage 3 alone, which takes any ledger's files. */
async function checkLedger({ ledger }) {
  const files = new Map();
  for (const [path, data] of Object.entries(ledger)) {
    files.set(path, { bytes: bytesOf(data), hash: await sha256(bytesOf(data)) });
  }
  const records = new Records(files, new Problems());
  await records.load();
  await checkRuns(records);
  return { problems: records.problems.list, recomputed: records.ofType("Receipt").map((one) => one.recomputed) };
}

async function checkArchive({ archive }) {
  const { result, problems } = await checkBundle(bytesOf(archive));
  return { result, problems };
}

for await (const line of createInterface({ input: process.stdin })) {
  const job = JSON.parse(line);
  console.log(JSON.stringify(await ("archive" in job ? checkArchive : "ledger" in job ? checkLedger : judgeAnswer)(job)));
}
