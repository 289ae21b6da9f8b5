// "Well-formed" in checks.md. A value that fits its schema becomes plain objects, with every default filled in.
// What a schema leaves free, such as a claim, stays as json.mjs read it.

import { hasPlainParts, hasRepeats, isCorpusPath, longerThan, nameOf } from "./bytes.mjs";
import { DATA } from "./data.mjs";
import { equal, hasKeys, isInteger, isNumber, isObject, isString } from "./json.mjs";
import { demand } from "./problems.mjs";
import { isKey } from "./signatures.mjs";

const FORMAT_1 = "Genesis KeyChange Prior Start Receipt Review Approval Reveal Withdrawal Timestamp".split(" ");
const SCHEMAS = new Map(
  Object.values(DATA)
    .filter((schema) => schema.properties?.signer)
    .map((schema) => [schema.properties.type.const, schema]),
);

export const RECORD_NAMES = [...SCHEMAS.keys()].map((type) => `${type.toLowerCase()}.json`);
export const isKnown = (format, type) => (format === 1n ? FORMAT_1.includes(type) : [2n, 3n].includes(format) && SCHEMAS.has(type));

export const JSON_TYPES = new Map([
  ["null", (value) => value === null],
  ["boolean", (value) => typeof value === "boolean"],
  ["string", isString],
  ["integer", isInteger],
  ["number", isNumber],
  ["array", Array.isArray],
  ["object", isObject],
]);

const formed = (condition, message) => demand(condition, "record.malformed", message);

const KEYWORDS = {
  type: (value, type) => JSON_TYPES.get(type)(value),
  const: (value, only) => value === only,
  enum: (value, choices) => choices.includes(value),
  pattern: (value, pattern) => new RegExp(pattern, "u").test(value),
  minLength: (value, bound) => longerThan(value, bound - 1),
  maxLength: (value, bound) => !longerThan(value, bound),
  minItems: (value, bound) => value.length >= bound,
  maxItems: (value, bound) => value.length <= bound,
  minimum: (value, bound) => value >= bound,
  maximum: (value, bound) => value <= bound,
  exclusiveMinimum: (value, bound) => value > bound,
};

function fit(value, schema, context, where) {
  if (schema.$ref) return fit(value, context.root.$defs[nameOf(schema.$ref)], context, where);
  if (schema.anyOf) {
    // In these schemas the last choice of a type is the widest.
    const choices = schema.anyOf.filter((choice) => (choice.type === "null") === (value === null));
    formed(choices.length, `${where} may not be null.`);
    return fit(value, choices.at(-1), context, where);
  }
  for (const [keyword, holds] of Object.entries(KEYWORDS)) {
    formed(!(keyword in schema) || holds(value, schema[keyword]), `${where} does not fit its schema (${keyword}).`);
  }
  if (schema.items) return value.map((item, at) => fit(item, schema.items, context, `${where}[${at}]`));
  if (schema.properties) return fitObject(value, schema, context, where);
  if (schema.additionalProperties?.type) {
    for (const item of value.values()) fit(item, schema.additionalProperties, context, where);
  }
  return schema.type && isInteger(value) && Number.isSafeInteger(Number(value)) ? Number(value) : value;
}

function fitObject(value, schema, context, where) {
  formed(hasKeys(value, schema.required ?? [], Object.keys(schema.properties)), `${where} lacks a field, or has another.`);
  const fields = Object.entries(schema.properties).map(([key, field]) => {
    if (!value.has(key) && "default" in field) {
      return [key, field.type === "object" ? new Map() : field.default];
    }
    formed(!value.has(key) || (field["x-format"] ?? 1) <= context.format, `${where}.${key} is not of this format.`);
    return [key, fit(value.has(key) ? value.get(key) : new Map(), field, context, `${where}.${key}`)];
  });
  return Object.fromEntries(fields);
}

const isArgv = (words) => /\S/.test(words[0] ?? "") && !words.some((word) => word.includes("\0"));
const isVariable = (name) => /^[A-Za-z_][A-Za-z0-9_]*$/.test(name);
const isInside = (path) => !/^~|[\\\0]/.test(path) && hasPlainParts(path);

function isVerification({ argv, control, setup, toolchain, report, cwd, env }) {
  return (
    [argv, control, setup].every((words) => words === null || isArgv(words)) &&
    !equal(argv, control) &&
    toolchain.every((entry) => (entry[0] === "$" ? isVariable(entry.slice(1)) : isInside(entry) && !entry.includes(":"))) &&
    (report === null || isInside(report)) &&
    (cwd === null || cwd === "." || isInside(cwd)) &&
    [...env].every(([name, value]) => isVariable(name) && !value.includes("\0"))
  );
}

function checkPriorFields({ known_conditions, source, settings }) {
  for (const { sites, probe } of known_conditions ?? []) {
    formed(sites.every(({ path }) => isCorpusPath(path)), "A site's path leaves the corpus.");
    const usesScript = probe?.argv.some((word) => word.includes("{script}"));
    formed(!probe || (isArgv(probe.argv) && usesScript === (probe.script !== null)), "A probe is not sound.");
  }
  formed(!source || source.folder === "." || isCorpusPath(source.folder), "The source's folder leaves the project.");
  formed(!settings?.verification || isVerification(settings.verification), "The verification is not sound.");
}

function hasValueOfFormat2(record, keys) {
  const { result, reason, copies } = record.trial ?? {};
  return (
    keys.some((key) => !key.startsWith("ssh-ed25519 ")) ||
    ["fixed", "still_fails"].includes(result) ||
    ["setup_failed", "not_collected", "no_report", "flaky", "test_missing"].includes(reason) ||
    copies?.sabotaged === null
  );
}

/** The record in `value`, whose type is known. */
export async function wellFormed(value) {
  const root = SCHEMAS.get(value.get("type"));
  const record = fit(value, root, { root, format: value.get("format") }, value.get("type"));
  const day = record.created.slice(0, 10);
  formed(day >= "0001" && new Date(day).toJSON()?.startsWith(day), "Its date does not exist.");
  formed(!hasRepeats(record.evidence.map(({ name }) => name)), "It lists one file twice.");
  const keys = [
    record.signer,
    record.root_keys ?? [],
    record.run_keys ?? [],
    record.removed?.map(({ key }) => key) ?? [],
    record.settings?.reviewers ?? [],
  ].flat();
  for (const key of keys) formed(await isKey(key), "It lists something that is no key.");
  formed(record.format >= 2 || !hasValueOfFormat2(record, keys), "It has a value that format 1 lacks.");
  if (record.type === "Prior") checkPriorFields(record);
  formed(!record.trial?.reproducer || isArgv(record.trial.reproducer.argv), "Its reproducer is no command.");
  return record;
}

export function wellFormedManifest(value) {
  const root = DATA["manifest.schema.json"];
  const manifest = fit(value, root, { root, format: 2 }, "The manifest");
  const paths = manifest.files.map(({ path }) => path);
  const folders = Object.values(manifest.layout ?? {}).filter(Boolean);
  const all = [...paths, ...manifest.support.map(({ path }) => path), ...manifest.crlf, ...folders];
  formed(all.every(isCorpusPath), "A path in the manifest leaves the corpus.");
  formed(!hasRepeats(paths), "The manifest lists one file twice.");
  return manifest;
}

/** A prior's `settings` or one of its conditions by itself, as the vectors of answers give them. */
export function wellFormedPart(value, name) {
  const root = SCHEMAS.get("Prior");
  return fit(value, root.$defs[name], { root, format: 2 }, name);
}
