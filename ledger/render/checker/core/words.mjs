// Characters, ratings and placeholders (rules-1.md, rules-2.md), and withheld words (prompt-1.md).

import { asciiLower, escapePattern, firstCharacters, longerThan } from "./bytes.mjs";
import { DATA } from "./data.mjs";
import { isString } from "./json.mjs";

const CHARACTERS = DATA["characters-1.json"];
const [LISTS_1, LISTS_2] = [DATA["words-1.json"], DATA["words-2.json"]];

const ranges = (name) => CHARACTERS[name].map((ends) => ends.map((end) => `\\u{${end.toString(16)}}`).join("-")).join("");
const UNSPACED = ranges("unspaced");
const [DROPPED, SPACE] = ["dropped", "space"].map((name) => new RegExp(`[${ranges(name)}]`, "u"));
const NOT_BLANK = new RegExp(`[^${ranges("blank")}]`, "u");
const ASSIGNED = new RegExp(`[^${ranges("unassigned")}]+`, "gu");
const WORD = new RegExp(`[^ ${UNSPACED}]+`, "gu");
const LETTER = new RegExp(`[${UNSPACED}]`, "gu");
const CORRECTED = new Map([
  ["\u{2F868}", "\u{2136A}"],
  ["\u{2F874}", "\u5F33"],
  ["\u{2F91F}", "\u43AB"],
  ["\u{2F95F}", "\u7AAE"],
  ["\u{2F9BF}", "\u4D57"],
]);

export const isText = (value) => isString(value) && NOT_BLANK.test(value);

/** NFD as of Unicode 3.2. */
export const decomposed = (text) =>
  text.replace(ASSIGNED, (run) => Array.from(run, (one) => CORRECTED.get(one) ?? one).join("").normalize("NFD"));

function fold(text, digits = {}) {
  const folded = (one) => (DROPPED.test(one) ? "" : SPACE.test(one) ? " " : (CHARACTERS.mapped[one] ?? one));
  return Array.from(text, (one) => digits[one] ?? folded(one)).join("");
}

const parts = (folded) => folded.split(" ").filter(Boolean);
const foldStart = (text) => fold(firstCharacters(text, 1000));
const plainForm = (text) => parts(foldStart(text)).join(" ");
const listed = (...lists) => lists.flat().flatMap((entry) => parts(fold(entry)));
const longestOf = (phrases) => `(?:${phrases.toSorted((a, b) => b.length - a.length).map(escapePattern).join("|")})`;
const standingAlone = (phrases) => new RegExp(`(?<![^ ])${longestOf(phrases.map(plainForm))}(?![^ ])`, "g");

function vocabulary(name, added = []) {
  return {
    words: new Set(listed(LISTS_1.FILLER, LISTS_1[name], added)),
    phrases: new RegExp(longestOf(listed(LISTS_1.UNSPACED_FILLER, LISTS_1[`UNSPACED_${name}`])), "g"),
  };
}

const RATINGS = vocabulary("RATINGS");
const PLACEHOLDERS = { 1: vocabulary("PLACEHOLDERS"), 2: vocabulary("PLACEHOLDERS", LISTS_2.PLACEHOLDERS) };
const [NEGATIONS, CHECKED, CHECKING] = ["NEGATIONS", "CHECKED", "CHECKING"].map((name) => new Set(listed(LISTS_2[name])));
const IDIOMS = standingAlone(LISTS_2.IDIOMS);
const TURNS = standingAlone([...LISTS_2.TURNS, ...LISTS_2.TURN_PHRASES]);
const DOTS = /^[ \t\r\n<[("']*(?:\.\.|\u2026)[ \t\r\n.\u2026>\])"']*$/;
const ECHO = new RegExp(
  "^(?:(?:condition|why it matters|evidence|confidence basis|not established) )?" +
    `${longestOf(LISTS_2.TEMPLATE.map(plainForm))}(?: goes here| here)?$`,
);
const DENIAL = {
  1: /^ *(?:none|nothing|n\/a)(?:[.,;:] | ?[(\u2013\u2014]| -)/,
  2: /^ *[*_]{0,2}(?:none|nothing|n\/a)[*_]{0,2}(?:[.,;:][*_]{0,2} | ?[(\u2013\u2014]| -)/,
};

function weigh(folded, known) {
  return {
    words: folded.match(WORD) ?? [],
    letters: folded.replace(known.phrases, "").match(LETTER)?.length ?? 0,
    saysMore: (word) => longerThan(word, 1) && !known.words.has(word),
  };
}

export const isEcho = (text) => !longerThan(text, 200) && (DOTS.test(text) || ECHO.test(plainForm(text)));

export function givesReasons(text, version) {
  if (version === 2 && isEcho(text)) return false;
  const { words, letters, saysMore } = weigh(foldStart(text), RATINGS);
  return letters >= 3 || (words.some(saysMore) && (words.length > 1 || letters > 0));
}

function concedes(text) {
  const plain = plainForm(text);
  const words = parts(plain);
  const deniesCheck = (word, at) => NEGATIONS.has(word) && words.slice(at + 1, at + 5).some((next) => CHECKING.has(next));
  return plain.search(TURNS) >= 0 || words.some(deniesCheck);
}

export function isPlaceholder(text, version) {
  if (version === 2 && isEcho(text)) return true;
  const denial = DENIAL[version].exec(asciiLower(text));
  const rest = text.slice(denial?.[0].length ?? 0);
  if (denial && (version === 1 || !concedes(rest))) return true;
  const folded = (version === 1 ? foldStart : plainForm)(rest).replace(/this (?:time|case|point|stage)(?![^ ])/g, "this");
  const { words, letters, saysMore } = weigh(version === 1 ? folded : folded.replace(IDIOMS, ""), PLACEHOLDERS[version]);
  const keepsAll = version === 1 || words.some((word) => NEGATIONS.has(word));
  return letters < 2 && !words.some((word) => saysMore(word) && (keepsAll || !CHECKED.has(word)));
}

/** The first of `words` that a text holds. */
export function heldWord(text, words) {
  const searched = fold(`${text} ${text.replace(/([a-z])(?=[A-Z])/g, "$1 ")}`, CHARACTERS.digits);
  return words.find((word) => {
    const pieces = parts(fold(word, CHARACTERS.digits));
    if (!pieces.length) return text.includes(word);
    const stem = pieces.map(escapePattern).join(" +");
    const pattern = stem.endsWith("y") ? `${stem.slice(0, -1)}(?:y(?:e?s)?|ies)` : `${stem}(?:e?s)?`;
    const inWord = `[^ 0-9${UNSPACED}]`;
    const anywhere = pieces.join("").search(LETTER) >= 0;
    return new RegExp(anywhere ? pattern : `(?<!${inWord})${pattern}(?!${inWord})`, "u").test(searched);
  });
}
