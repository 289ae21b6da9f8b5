// "Extra" in rules-1.md, for the common keywords. A schema with any other, such as `pattern` or `$ref`, is left out.

import { hasRepeats } from "./bytes.mjs";
import { countValues, equal, isInteger, isNumber, isObject, isString } from "./json.mjs";
import { JSON_TYPES } from "./wellformed.mjs";

const isCount = (value) => isInteger(value) && value >= 0n;
const isNames = (value) => Array.isArray(value) && value.every(isString) && !hasRepeats(value);
const isSchemas = (value, depth) => value.every((schema) => isSupported(schema, depth + 1));
const isOne = (value, depth) => isSupported(value, depth + 1);
const isSome = (value, depth) => Array.isArray(value) && value.length > 0 && isSchemas(value, depth);
const hasType = (value, type) => JSON_TYPES.get(type)(value) || (type === "integer" && Number.isInteger(value));
const only = (type, holds) => (value, ...rest) => !hasType(value, type) || holds(value, ...rest);
const always = () => true;

// For each keyword: whether its argument is valid, and whether a value meets it.
const KEYWORDS = new Map(
  Object.entries({
    title: [isString, always],
    description: [isString, always],
    format: [isString, always],
    $comment: [isString, always],
    default: [always, always],
    examples: [Array.isArray, always],
    type: [
      (types) => isNames([types].flat()) && [types].flat().length && [types].flat().every((one) => JSON_TYPES.has(one)),
      (value, types) => [types].flat().some((type) => hasType(value, type)),
    ],
    const: [always, (value, other) => equal(value, other)],
    enum: [Array.isArray, (value, choices) => choices.some((choice) => equal(value, choice))],
    minimum: [isNumber, only("number", (value, bound) => value >= bound)],
    maximum: [isNumber, only("number", (value, bound) => value <= bound)],
    exclusiveMinimum: [isNumber, only("number", (value, bound) => value > bound)],
    exclusiveMaximum: [isNumber, only("number", (value, bound) => value < bound)],
    minLength: [isCount, only("string", (value, bound) => [...value].length >= bound)],
    maxLength: [isCount, only("string", (value, bound) => [...value].length <= bound)],
    minItems: [isCount, only("array", (value, bound) => value.length >= bound)],
    maxItems: [isCount, only("array", (value, bound) => value.length <= bound)],
    items: [isOne, only("array", (value, schema) => value.every((item) => fits(item, schema)))],
    required: [isNames, only("object", (value, names) => names.every((name) => value.has(name)))],
    properties: [
      (schemas, depth) => isObject(schemas) && isSchemas([...schemas.values()], depth),
      only("object", (value, schemas) => [...value].every(([key, item]) => fits(item, schemas.get(key) ?? true))),
    ],
    additionalProperties: [
      isOne,
      only("object", (value, schema, outer) =>
        [...value].every(([key, item]) => outer.get("properties")?.has(key) || fits(item, schema)),
      ),
    ],
    allOf: [isSome, (value, schemas) => schemas.every((schema) => fits(value, schema))],
    anyOf: [isSome, (value, schemas) => schemas.some((schema) => fits(value, schema))],
    oneOf: [isSome, (value, schemas) => schemas.filter((schema) => fits(value, schema)).length === 1],
    not: [isOne, (value, schema) => !fits(value, schema)],
  }),
);

function isSupported(schema, depth) {
  if (depth > 32) return false;
  if (!isObject(schema)) return typeof schema === "boolean";
  return [...schema].every(([keyword, argument]) => KEYWORDS.get(keyword)?.[0](argument, depth));
}

function fits(value, schema) {
  if (!isObject(schema)) return schema;
  return [...schema].every(([keyword, argument]) => KEYWORDS.get(keyword)[1](value, argument, schema));
}

/** Whether `extra` fits the prior's schema, or null if this checker cannot tell. */
export const extraFits = (extra, schema) =>
  countValues(schema) <= 1000 && isSupported(schema, 1) ? fits(extra, schema) : null;
