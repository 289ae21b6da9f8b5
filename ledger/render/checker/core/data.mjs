// The files of schemas/, by name. The page carries them itself, so only Node runs this module.

import { readFileSync, readdirSync } from "node:fs";

const folder = new URL("../../../../schemas/", import.meta.url);

export const DATA = Object.fromEntries(
  readdirSync(folder).map((name) => [name, JSON.parse(readFileSync(new URL(name, folder), "utf8"))]),
);
