// A finding's edits, and their patch. Files are binary strings.

import { binaryUtf8, byCodePoint, fromBinary, joinPaths, utf8 } from "./bytes.mjs";

const linesOf = (text) => text.match(/[^\n]*\n|[^\n]+/g) ?? [];
const lineAt = (text, offset) => text.slice(0, offset).split("\n").length - 1;

/** The edit that puts `after` in place of a quote. */
function editOf(file, quote, after) {
  const start = file.indexOf(binaryUtf8(quote));
  return { start, end: start + utf8(quote).length, after: binaryUtf8(after) };
}

/** A Map from each edited path to its edits, both in order. */
function editsOf({ path, claim, related }, read) {
  const places = [
    [path, claim.exact_bytes, claim.repair?.after_exact],
    ...(related ?? []).map((place, at) => [place.path, claim.related[at].exact_bytes, claim.related[at].after_exact]),
  ].filter(([, quote, after]) => typeof after === "string" && after !== quote);
  const edits = new Map(places.map(([file]) => file).sort(byCodePoint).map((file) => [file, []]));
  for (const [file, quote, after] of places) edits.get(file).push(editOf(read(file), quote, after));
  for (const list of edits.values()) list.sort((one, other) => one.start - other.start);
  return edits;
}

const applyEdits = (file, edits) =>
  edits.reduceRight((text, { start, end, after }) => text.slice(0, start) + after + text.slice(end), file);

function nameLine(name) {
  const plain = binaryUtf8(name);
  const escaped = plain.replace(/["\\]|[^ -~]/g, (byte) => `\\${byte.charCodeAt(0).toString(8).padStart(3, "0")}`);
  if (escaped !== plain) return `"${escaped}"\n`;
  return plain.includes(" ") ? `${plain}\t\n` : `${plain}\n`;
}

/** Edits that share a hunk, with the line at which they begin and that at which they stop. */
function groupsOf(file, count, edits) {
  const groups = [];
  for (const edit of edits) {
    const [begin, stop] = [lineAt(file, edit.start), edit.end < file.length ? lineAt(file, edit.end) + 1 : count];
    if (!groups.length || begin - groups.at(-1).stop > 6) groups.push({ begin, edits: [] });
    groups.at(-1).stop = stop;
    groups.at(-1).edits.push(edit);
  }
  return groups;
}

function hunksOf(file, edits, version) {
  const lines = linesOf(file);
  const groups = version === 1 ? [{ begin: 0, stop: lines.length, edits }] : groupsOf(file, lines.length, edits);
  const shown = (mark, some) =>
    some.map((line) => mark + line + (line.endsWith("\n") ? "" : "\n\\ No newline at end of file\n")).join("");
  const span = (skipped, count) => `${skipped + (count ? 1 : 0)},${count}`;
  let [text, shift] = ["", 0];
  for (const group of groups) {
    let { begin, stop } = group;
    const edited = applyEdits(file, group.edits);
    const [before, behind] = [lines.slice(0, begin), lines.slice(stop)].map((some) => some.join("").length);
    let added = linesOf(edited.slice(before, edited.length - behind));
    let [head, end] = [0, added.length];
    for (; begin < stop && head < end && lines[begin] === added[head]; begin++) head++;
    for (; begin < stop && head < end && lines[stop - 1] === added[end - 1]; stop--) end--;
    added = added.slice(head, end);
    if (begin === stop && !added.length) continue;
    const [from, to] = [Math.max(0, begin - 3), Math.min(lines.length, stop + 3)];
    const growth = added.length - (stop - begin);
    text += `@@ -${span(from, to - from)} +${span(from + shift, to - from + growth)} @@\n`;
    text += shown(" ", lines.slice(from, begin)) + shown("-", lines.slice(begin, stop));
    text += shown("+", added) + shown(" ", lines.slice(stop, to));
    shift += growth;
  }
  return text;
}

/** The bytes of a finding's patch, with each path joined to `folder`. */
export function patchOf(finding, read, version, folder = "") {
  const parts = [...editsOf(finding, read)].map(([path, edits]) => {
    const [hunks, name] = [hunksOf(read(path), edits, version), joinPaths(folder, path)];
    return hunks && `--- ${nameLine(`a/${name}`)}+++ ${nameLine(`b/${name}`)}${hunks}`;
  });
  return fromBinary(parts.join(""));
}

/** The cited file with the repair. */
export const repaired = (finding, read) => applyEdits(read(finding.path), editsOf(finding, read).get(finding.path) ?? []);
