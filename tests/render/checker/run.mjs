// Runs the checker's core in Node. It reads one archive from each line of standard input, and prints its result.

import { createInterface } from "node:readline";

import { checkBundle } from "../../../ledger/render/checker/core/bundle.mjs";

for await (const line of createInterface({ input: process.stdin })) {
  const { result, problems } = await checkBundle(new Uint8Array(Buffer.from(JSON.parse(line).archive, "base64")));
  console.log(JSON.stringify({ result, problems }));
}
