// Runs the checker's core in Node. It reads one job from each line of standard input, and prints one result for each.

import { createInterface } from "node:readline";

import { checkBundle } from "../../../ledger/render/checker/core/bundle.mjs";
import { binaryUtf8, utf8 } from "../../../ledger/render/checker/core/bytes.mjs";
import { parse } from "../../../ledger/render/checker/core/json.mjs";
import { judge } from "../../../ledger/render/checker/core/rules.mjs";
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

for await (const line of createInterface({ input: process.stdin })) {
  const job = JSON.parse(line);
  const { subject, records, ...result } = "archive" in job ? await checkBundle(bytesOf(job.archive)) : judgeAnswer(job);
  console.log(JSON.stringify(result));
}
