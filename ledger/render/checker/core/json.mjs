// Strict JSON (signatures.md). An object is a Map, an integer is a BigInt, and any other number is a Number.

import { decode } from "./bytes.mjs";

export const isObject = (value) => value instanceof Map;
export const isString = (value) => typeof value === "string";
export const isInteger = (value) => typeof value === "bigint";
export const isNumber = (value) => isInteger(value) || typeof value === "number";

const SCALAR = /(-?)(0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]+)?|true|false|null/y;

/**
 * Read a text by the grammar of RFC 8259, or return null. `faults` names what strict JSON would refuse in it.
 * An object that repeats a key also has all of its `pairs`.
 */
export function readJson(text, levels) {
  const faults = new Set();
  let [at, longestInteger] = [0, 0];

  function peek() {
    while (at < text.length && " \t\r\n".includes(text[at])) at++;
    return text[at];
  }
  const take = (mark) => peek() === mark && ++at > 0;
  function expect(condition) {
    if (!condition) throw new SyntaxError();
  }

  function string() {
    expect(peek() === '"');
    const start = at++;
    while (at < text.length && text[at] !== '"') at += text[at] === "\\" ? 2 : 1;
    const read = JSON.parse(text.slice(start, ++at));
    if (!read.isWellFormed()) faults.add("half a pair");
    return read;
  }

  function scalar() {
    SCALAR.lastIndex = at;
    const match = SCALAR.exec(text);
    expect(match);
    at = SCALAR.lastIndex;
    const [whole, , digits, fraction, exponent] = match;
    if (!digits) return JSON.parse(whole);
    expect(digits.length <= 4300);
    if (!fraction && !exponent) {
      longestInteger = Math.max(longestInteger, whole.length);
      return BigInt(whole);
    }
    if (!Number.isFinite(Number(whole))) faults.add("overflow");
    return Number(whole);
  }

  function items(close, item) {
    const read = [];
    if (take(close)) return read;
    do read.push(item());
    while (take(","));
    expect(take(close));
    return read;
  }

  function value(depth) {
    if (peek() === '"') return string();
    if (peek() !== "[" && peek() !== "{") return scalar();
    expect(depth < levels);
    if (text[at++] === "[") return items("]", () => value(depth + 1));
    const pairs = items("}", () => {
      const key = string();
      expect(take(":"));
      return [key, value(depth + 1)];
    });
    const object = new Map(pairs);
    if (object.size === pairs.length) return object;
    faults.add("repeated key");
    return Object.assign(object, { pairs });
  }

  try {
    const read = value(0);
    expect(peek() === undefined);
    return { value: read, faults, longestInteger };
  } catch (error) {
    if (error instanceof SyntaxError) return null;
    throw error;
  }
}

/** The value of these bytes, or undefined unless they are strict JSON. */
export function parse(bytes, levels = 64) {
  const read = readJson(decode(bytes) ?? "", levels);
  return read && !read.faults.size ? read.value : undefined;
}

function writeDouble(number) {
  if (!Number.isFinite(number)) return String(number);
  if (number === 0) return Object.is(number, -0) ? "-0.0" : "0.0";
  if (Math.abs(number) < 1e-4 || Math.abs(number) >= 1e16) {
    return number.toExponential().replace(/e([+-])([0-9])$/, "e$10$2");
  }
  return Number.isInteger(number) ? `${number}.0` : String(number);
}

const writeString = (text) => `"${text.replace(/["\\\x00-\x1f]/g, (mark) => JSON.stringify(mark).slice(1, -1))}"`;

/** One-line JSON or, with a `margin`, indented JSON. */
function write(value, margin) {
  if (isString(value)) return writeString(value);
  if (typeof value === "number") return writeDouble(value);
  if (value === null || typeof value !== "object") return String(value);
  const inner = margin && `${margin}  `;
  const [open, close] = isObject(value) ? "{}" : "[]";
  const items = isObject(value)
    ? (value.pairs ?? [...value]).map(([key, item]) => `${writeString(key)}: ${write(item, inner)}`)
    : value.map((item) => write(item, inner));
  return items.length ? open + inner + items.join(`,${inner || " "}`) + margin + close : open + close;
}

export const oneLineJson = (value) => write(value, "");
export const indentedJson = (value) => write(value, "\n");

/** Whether two values are equal, whatever the order of their keys. Numbers are compared by value. */
export function equal(one, other, sameScalar = (a, b) => (isNumber(a) && isNumber(b) ? a == b : a === b)) {
  if ([one, other].some((value) => value === null || typeof value !== "object")) return sameScalar(one, other);
  if (Array.isArray(one) !== Array.isArray(other)) return false;
  const [left, right] = [one, other].map((value) => (isObject(value) ? value : new Map(Object.entries(value))));
  return (
    left.size === right.size &&
    [...left].every(([key, item]) => right.has(key) && equal(item, right.get(key), sameScalar))
  );
}

export function countValues(value) {
  const inside = isObject(value) || Array.isArray(value) ? [...value.values()] : [];
  return inside.reduce((sum, item) => sum + countValues(item), 1);
}

/** Whether this is an object with all the keys `required`, and no other but those `optional`. */
export const hasKeys = (value, required, optional = []) =>
  isObject(value) &&
  required.every((key) => value.has(key)) &&
  [...value.keys()].every((key) => required.includes(key) || optional.includes(key));

export const hasAll = (items, needed) => needed.every((one) => items.some((other) => equal(one, other)));
