// "Unwrapping" in rules-1.md and rules-2.md: from a raw answer to its one document. Texts are binary strings.

import { binaryUtf8, decode, escapePattern, fromBinary, hex, strip, utf8 } from "./bytes.mjs";
import { DATA } from "./data.mjs";
import { isObject, isString, parse, readJson } from "./json.mjs";

const S = String.raw`[ \t\r\n]*`;
const Q = String.raw`(?:\\?["']|\xE2\x80[\x98\x99\x9C\x9D])`;
const MARK = new RegExp(
  String.raw`(?:\{${S}${Q}?|,${S}${Q})(?:findings|exact_bytes)${Q}?${S}:` +
    String.raw`|\{${S}${Q}?schema${Q}?${S}:${S}${Q}?judgment_response`,
);
const PIECE = String.raw`\{${S}"|\[${S}\{${S}"`;
const RUNS_ON = new RegExp(String.raw`"|${S}(?:[\]}]|,${S}["{])`, "y");
const NOT_AFTER = "(?<![\"'`])";
const NOT_BEFORE = "(?![\"'\\\\]|`(?!``))";
const ANALYSIS = String.raw`${NOT_AFTER}<\|channel\|>(?:analysis|commentary)|^analysis(?=[A-Z])`;
const FINAL = String.raw`(?:<\|channel\|>final[a-z <>|]{0,40}?<\|message\|>|assistantfinal)${NOT_BEFORE}`;

function marks(thinking, more) {
  const tags = new Map(Object.entries(thinking).map((pair) => pair.map(binaryUtf8)));
  const [opens, closes] = [tags.keys(), tags.values()].map((some) => [...some].map(escapePattern).join("|"));
  return { tags, any: `${NOT_AFTER}(?<opens>${opens})|(?<closes>${closes})${NOT_BEFORE}|(?<piece>${PIECE})${more}` };
}

const MARKS = {
  1: marks({ "<think>": "</think>", "<thinking>": "</thinking>" }, ""),
  2: marks(DATA["words-2.json"].THINKING, `|(?<analysis>${ANALYSIS})|(?<final>${FINAL})`),
};

/** Thrown by a step that ends with a violation. */
class Ending extends Error {}

function endIf(condition, code) {
  if (condition) throw new Ending(`answer.${code}`);
}

function search(pattern, text, from) {
  pattern.lastIndex = from;
  return pattern.exec(text);
}

const mask = (text) => text.replaceAll("\\\\", "__").replaceAll('\\"', "__");

function extent(masked, start) {
  const quoteOrLine = /["\n]/g;
  for (let at = start, depth = 0; at < masked.length; at++) {
    const byte = masked[at];
    if (byte === '"') {
      const next = search(quoteOrLine, masked, at + 1);
      if (next?.[0] !== '"') return { closed: false, end: next && strip(masked.slice(next.index)) ? at : masked.length };
      at = next.index;
    } else if ("[{".includes(byte)) {
      endIf(++depth === 65, "too_large");
    } else if ("]}".includes(byte)) {
      if (--depth === 0) return { closed: true, end: at + 1 };
    } else if (!" \t\r\n0123456789,:+-.Eaeflnrstu".includes(byte)) {
      return { closed: false, end: at };
    }
  }
  return { closed: false, end: masked.length };
}

function onlyRepeatsKey(text) {
  const faults = readJson(decode(fromBinary(text)) ?? "", 64)?.faults;
  return faults?.has("repeated key") && !faults.has("half a pair");
}

function ownFault(text) {
  const whole = strip(text);
  if (!new RegExp(String.raw`^(?:\[|${PIECE})`).test(whole)) return "not_json";
  const { closed, end } = extent(mask(whole), 0);
  return closed && end === whole.length && onlyRepeatsKey(whole) ? "duplicate_key" : "not_json";
}

function readPiece(text, masked, start) {
  const { closed, end } = extent(masked, start);
  const bytes = text.slice(start, end);
  const standsAlone = closed && !search(RUNS_ON, text, end);
  const value = standsAlone ? parse(fromBinary(bytes)) : undefined;
  const isAttempt = (isObject(value) && value.has("findings")) || (!closed && end === text.length) || MARK.test(bytes);
  return { end, bytes, standsAlone, value, isAttempt };
}

/** The stretches of prose, as strings, and the attempts between them. */
function scan(text, version, unwrapped) {
  const [masked, { tags, any }] = [mask(text), MARKS[version]];
  const pattern = new RegExp(any, "g");
  let [found, proseStart, at, sawChannel] = [[], 0, 0, false];
  for (let count = 1, match; (match = search(pattern, text, at)); count++) {
    const { opens, closes, piece, analysis, final } = match.groups;
    at = pattern.lastIndex;
    if (piece) {
      const read = readPiece(text, masked, match.index);
      at = read.end;
      if (read.isAttempt) {
        found.push(text.slice(proseStart, match.index), read);
        proseStart = at;
      }
    } else {
      if (!unwrapped.includes("think")) unwrapped.push("think");
      if (opens || analysis) {
        const close = search(new RegExp(opens ? escapePattern(tags.get(opens)) + NOT_BEFORE : FINAL, "g"), text, at);
        endIf(!close, "not_json");
        at = close.index + close[0].length;
      }
      if (closes || (final && !sawChannel)) found = [];
      else found.push(text.slice(proseStart, match.index));
      sawChannel ||= Boolean(analysis || final);
      proseStart = at;
    }
    endIf(count > 1000, "ambiguous");
  }
  return [...found, text.slice(proseStart)];
}

function decide(text, found, unwrapped) {
  const attempts = found.filter((one) => !isString(one));
  endIf(attempts.filter(({ value }) => value !== undefined).length > 1, "ambiguous");
  const broken = attempts.find(({ value }) => value === undefined);
  endIf(broken, broken?.standsAlone && onlyRepeatsKey(broken.bytes) ? "duplicate_key" : "not_json");
  endIf(found.some((one) => isString(one) && MARK.test(one)), "not_json");
  if (!attempts.length) endIf(true, ownFault(text));

  const at = found.indexOf(attempts[0]);
  let [before, after] = [found.slice(0, at), found.slice(at + 1)].map((prose) => strip(prose.join("")));
  endIf(["[", "{", ":", "```json", "~~~json"].some((more) => after.endsWith(more)), "not_json");
  const fence = /(?:```|~~~)[ \t]?[A-Za-z0-9]{0,16}$/.exec(before.slice(-20));
  if (fence) {
    unwrapped.push("fence");
    [before, after] = [strip(before.slice(0, -fence[0].length), "", "`~"), strip(after, "`~", "")];
  }
  if (before || after) unwrapped.push("prose");
  return attempts[0].value;
}

/** The answer's text or null, and the word for its encoding. */
function decodeAnswer(bytes) {
  const start = hex(bytes.subarray(0, 3));
  if (start.startsWith("fffe")) return [decode(bytes.subarray(2), "utf-16le"), "utf16"];
  if (start.startsWith("feff")) return [decode(bytes.subarray(2), "utf-16be"), "utf16"];
  if (bytes.length > 1 && !bytes[0] !== !bytes[1]) return [decode(bytes, bytes[0] ? "utf-16le" : "utf-16be"), "utf16"];
  return start === "efbbbf" ? [decode(bytes.subarray(3)), "bom"] : [decode(bytes), null];
}

function findDocument(bytes, settings, version, unwrapped) {
  endIf(bytes.length > settings.limits.answer_bytes, "too_large");
  const bare = parse(bytes);
  if (bare !== undefined) return bare;
  const [decoded, word] = decodeAnswer(bytes);
  endIf(decoded === null, "not_json");
  const text = binaryUtf8(decoded);
  endIf(!strip(text), "empty");
  if (settings.wrapping === "strict") {
    const fault = ownFault(text);
    endIf(true, word ? "not_json" : fault);
  }
  if (word) unwrapped.push(word);
  const recoded = parse(utf8(decoded));
  return recoded === undefined ? decide(text, scan(text, version, unwrapped), unwrapped) : recoded;
}

/** The words for the wrapping, with the `document` or the `code` of the one violation. */
export function unwrap(bytes, settings, version) {
  const unwrapped = [];
  try {
    return { unwrapped, document: findDocument(bytes, settings, version, unwrapped) };
  } catch (error) {
    if (error instanceof Ending) return { unwrapped, code: error.message };
    throw error;
  }
}
