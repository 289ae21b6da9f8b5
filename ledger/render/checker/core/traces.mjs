// "Values", "Events" and "Exchanges" in decoders-1.md: how a runtime's output is read.

import { binary, binaryUtf8, decode, firstCharacters, fromBinary, longerThan, strip } from "./bytes.mjs";
import { isNumber, isObject, isString, oneLineJson, readJson } from "./json.mjs";

const OPENING = /^(?:\{|\[[ \t\n\r\f\v]*\{)/;
const SEQUENCE =
  /[\xc2-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}|[\xf0-\xf4][\x80-\xbf]{3}|[\x80-\xff]/g;

/** The value at a path of keys, such as `message.id`, or null. */
export const at = (value, path) =>
  path.split(".").reduce((inner, key) => (isObject(inner) ? (inner.get(key) ?? null) : null), value);
export const isSet = (value) => Boolean(isObject(value) ? value.size : Array.isArray(value) ? value.length : value);
export const textAt = (value, path) => (isString(at(value, path)) ? at(value, path) : null);
export const objectAt = (value, path) => (isObject(at(value, path)) ? at(value, path) : new Map());
const asObjects = (list) => (Array.isArray(list) ? list.map((item) => (isObject(item) ? item : new Map())) : []);
export const objectsAt = (value, path) => asObjects(at(value, path));

export function amountAt(value, path) {
  const number = at(value, path);
  return isNumber(number) && number >= 0 && number < 2 ** 53 ? Number(number) : null;
}

export const countAt = (value, path) => (amountAt(value, path) === null ? null : Math.floor(amountAt(value, path)));
export const total = (counts) => (counts.every((count) => count === null) ? null : counts.reduce((sum, n) => sum + n, 0));

export function brief(value, most = 300) {
  const text = isString(value) ? value : oneLineJson(value);
  return (longerThan(text, most) ? `${firstCharacters(text, most - 1)}…` : text).replace(/\p{Surrogate}/gu, "?");
}

/** UTF-8, with half a pair as three bytes. */
export function encodeAnswer(text) {
  const half = (unit) => String.fromCharCode(0xed, 0x80 | ((unit >> 6) & 63), 0x80 | (unit & 63));
  const pieces = text.split(/(\p{Surrogate})/u);
  return fromBinary(pieces.map((piece, index) => (index % 2 ? half(piece.charCodeAt(0)) : binaryUtf8(piece))).join(""));
}

/** The value of a binary string, or undefined. */
function parseLeniently(bytes) {
  const escaped = (run) => Array.from(run, (byte) => String.fromCharCode(0xdc00 + byte.charCodeAt(0))).join("");
  const text = decode(fromBinary(bytes)) ?? bytes.replace(SEQUENCE, (run) => decode(fromBinary(run)) ?? escaped(run));
  const read = readJson(text, 100);
  return read && !(read.faults.size && read.longestInteger >= 600) ? read.value : undefined;
}

/** The `events` of a program's output, and whether a line was `unreadable`. */
export function readEvents(output) {
  const text = binary(output).replace(/^\xef\xbb\xbf/, "");
  const eventsOf = (value) => asObjects(isObject(value) ? [value] : value);
  const start = text.search(/(?<![^\n])(?:\{|\[[ \t\n\r\f\v]*\{)/);
  const whole = start >= 0 && !text.slice(0, start).includes('{"type":') && parseLeniently(text.slice(start));
  if (whole) return { events: eventsOf(whole), unreadable: false };
  let [events, unreadable] = [[], 0];
  for (const line of text.split("\n")) {
    const bare = strip(line, " \t\r\f\v", "");
    const value = OPENING.test(bare) && parseLeniently(bare);
    if (value) events.push(eventsOf(value));
    else if ((value === undefined || line.includes('{"type":')) && ++unreadable > 100) break;
  }
  return { events: events.flat(), unreadable: unreadable > 0 };
}

export function readExchanges(output) {
  const exchanges = [];
  for (const line of binary(output).split("\n")) {
    const value = parseLeniently(line);
    if (value === undefined) break;
    exchanges.push(value);
  }
  return exchanges;
}

/** What a kind reads from its output. */
export class Reading {
  answer = null;
  failure = null;
  model = null;
  usage = null;
  turns = null;
  longestTurn = null;
  counted = null;
  retries = null;
  traced = false;
  sessions = [];
  calls = [];
  responses = [];
  countedNames = [];
  builtinTools = [];
  gaps = [];

  /** The party is the code's first word unless it is given. */
  replace(code, party = code.split(".")[0]) {
    this.failure = { code, party };
  }

  note(code, party) {
    if (!this.failure) this.replace(code, party);
  }

  untrace(code = "runtime.incomplete") {
    this.note(code);
    this.traced = false;
  }

  spend(input_tokens, output_tokens, cost_usd = null) {
    const usage = { input_tokens, output_tokens, cost_usd };
    this.usage = Object.values(usage).some((value) => value !== null) ? usage : null;
  }

  call(value, id, name, given) {
    this.calls.push({ id: textAt(value, id), name: textAt(value, name) ?? "", arguments: at(value, given) });
  }
}
