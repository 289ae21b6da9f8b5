// Bytes, text and hashes. A "binary" string has one character for each byte, so that patterns can work on bytes.

export const utf8 = (text) => new TextEncoder().encode(text);

/** The text of these bytes, or null if they are not in that encoding. A byte-order mark is kept. */
export function decode(bytes, encoding = "utf-8") {
  try {
    return new TextDecoder(encoding, { fatal: true, ignoreBOM: true }).decode(bytes);
  } catch {
    return null;
  }
}

export const decodeLossy = (bytes) => new TextDecoder("utf-8", { ignoreBOM: true }).decode(bytes);

export function binary(bytes) {
  const pieces = [];
  for (let at = 0; at < bytes.length; at += 8192) {
    pieces.push(String.fromCharCode.apply(null, bytes.subarray(at, at + 8192)));
  }
  return pieces.join("");
}

export function fromBinary(text) {
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return bytes;
}

export const binaryUtf8 = (text) => binary(utf8(text));
export const hex = (bytes) => Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
export const digest = async (name, bytes) => new Uint8Array(await crypto.subtle.digest(name, bytes));
export const sha256 = async (bytes) => hex(await digest("SHA-256", bytes));
export const sameBytes = (one, other) => one.length === other.length && one.every((byte, at) => byte === other[at]);

/** JavaScript sorts by UTF-16 units, which is another order above U+FFFF. */
export function byCodePoint(one, other) {
  let at = 0;
  while (at < one.length && one[at] === other[at]) at++;
  return (one.codePointAt(at) ?? -1) - (other.codePointAt(at) ?? -1);
}

export const firstCharacters = (text, count) => [...text.slice(0, 2 * count)].slice(0, count).join("");
export const longerThan = (text, count) => firstCharacters(text, count).length < text.length;
export const asciiLower = (text) => text.replace(/[A-Z]/g, (capital) => capital.toLowerCase());
export const hasRepeats = (items) => new Set(items).size !== items.length;

/** Take the characters of `start` off the start of a text, and those of `end` off its end. */
export function strip(text, start = " \t\r\n", end = start) {
  let [from, to] = [0, text.length];
  while (from < to && start.includes(text[from])) from++;
  while (from < to && end.includes(text[to - 1])) to--;
  return text.slice(from, to);
}

export const joinPaths = (...paths) => paths.filter(Boolean).join("/");
export const folderOf = (path) => path.slice(0, Math.max(0, path.lastIndexOf("/")));
export const nameOf = (path) => path.slice(path.lastIndexOf("/") + 1);
export const withoutDot = (path) => path.replace(/^\.\//, "");
export const hasPlainParts = (path) => path.split("/").every((part) => !["", ".", ".."].includes(part));
export const isCorpusPath = (path) =>
  !path.includes("\0") && hasPlainParts(path) && !asciiLower(path).split("/").includes(".git");
export const equal = (one, other) => JSON.stringify(one) === JSON.stringify(other);

/** The JSON value of these bytes, or undefined. */
export function parse(bytes) {
  try {
    return JSON.parse(decode(bytes));
  } catch {
    return undefined;
  }
}

export const storePath = (hash) => `receipts/corpus/${hash.slice(0, 2)}/${hash}`;
