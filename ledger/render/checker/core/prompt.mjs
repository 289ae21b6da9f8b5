// The prompt, versions 1 and 2 (prompt-1.md, prompt-2.md), as a binary string.

import { binaryUtf8, byCodePoint, decode, fromBinary, sha256, strip, utf8 } from "./bytes.mjs";
import { isObject, isString, oneLineJson } from "./json.mjs";
import { TEXTS } from "./prompt-texts.mjs";
import { heldWord } from "./words.mjs";

const LISTED = "Their paths, as JSON strings:\n";
const TOO_MANY = "They are too many to list. The largest folders at the top, each with its number of files:\n";
const WITHHELD = ["bug", "defect", "vulnerability"];

/** Put binary strings into a fixed text. A part in capitals takes its line's end with it. */
const fill = (text, values) => text.replace(/«([A-Z]+)»\n|«([a-z_]+)»/g, (_, part, name) => values[part ?? name] ?? "");
const json = (value) => binaryUtf8(oneLineJson(value));

async function findTag(seed, texts) {
  for (let number = 0; ; number++) {
    const tag = (await sha256(utf8(number + seed))).slice(0, 16);
    if (!texts.some((text) => text.includes(tag))) return tag;
  }
}

function conditionLine(condition, version) {
  const keys = ["id", "name", "description", "superseded_by", ...(version === 2 ? ["status", "because"] : [])];
  const shown = new Map(keys.filter((key) => condition[key] !== null).map((key) => [key, condition[key]]));
  if (shown.has("status") && condition.sites.length) {
    const site = ({ path, exact_bytes }) => new Map(Object.entries({ path, exact_bytes }));
    shown.set("sites", condition.sites.slice(-10).map(site));
  }
  return `${json(shown)}\n`;
}

async function inlineCorpus({ files, diff }, version, read) {
  const shown = files.map(({ path }) => ({ name: json(path), text: read(path) }));
  const texts = [...shown.flatMap(({ name, text }) => [name, text]), version === 2 ? diff : ""];
  const tag = await findTag(files.map((file) => file.sha256).join(""), texts);
  const mark = ({ text }) => (version === 2 && text.includes("\r\n") ? " CRLF" : "");
  const body = shown.map((file) => `\n=== BEGIN ${tag} ${file.name}${mark(file)}\n${file.text}\n=== END ${tag}\n`);
  return fill(TEXTS.inline, { tag }) + (shown.some(mark) ? TEXTS.crlf : "") + body.join("");
}

function folderLines(paths, marked) {
  const folders = new Map(paths.map((path) => [topFolder(path), { files: 0, marked: 0 }]));
  for (const path of paths) folders.get(topFolder(path)).files++;
  for (const path of marked) if (folders.has(topFolder(path))) folders.get(topFolder(path)).marked++;
  return [...folders]
    .sort(([one, a], [other, b]) => b.files - a.files || byCodePoint(one, other))
    .slice(0, 200)
    .map(([name, has]) => `${json(`${name}/`)} ${has.files}${has.marked ? ` CRLF in ${has.marked}` : ""}\n`)
    .join("");
}

const topFolder = (path) => (path.includes("/") ? path.split("/")[0] : ".");

/** The line that introduces a workspace's list, and that list. */
function workspaceList({ files, crlf }, version) {
  const [paths, marked] = [files.map(({ path }) => path), new Set(version === 2 ? crlf : [])];
  const listing = paths.map((path) => `${json(path)}${marked.has(path) ? " CRLF" : ""}\n`).join("");
  return listing.length <= 65536 ? [LISTED, listing] : [TOO_MANY, folderLines(paths, marked)];
}

function answerPart({ wrapping, limits, extra_schema, extra_required }, version) {
  const others = version === 2 ? " but those named below" : extra_schema ? " but extra" : "";
  const text = TEXTS.answer + (extra_schema ? TEXTS[`extra${version}`] : "");
  return fill(version === 2 ? `${text}\n${TEXTS.optionalFields}` : text, {
    ...limits,
    wrapping:
      wrapping === "strict"
        ? "Anything before or after it, even a code fence, is rejected."
        : "Write nothing before or after it.",
    others: `no others${others}`,
    demand: extra_required ? "a finding without this field is rejected" : "give this field too",
    schema: json(extra_schema),
  });
}

function assemble({ settings, known_conditions, prompt_builder: version }, conditionLines, corpus) {
  const instructions = binaryUtf8(strip(settings.instructions));
  const statuses = version === 2 && known_conditions.some(({ status }) => status) ? TEXTS.statuses : "";
  return fill(TEXTS.task, {
    INSTRUCTIONS: instructions && `\n${instructions}\n`,
    CONDITIONS: known_conditions.length ? TEXTS.conditions + statuses + conditionLines : "There are none.\n",
    CORPUS: corpus,
    ANSWER: answerPart(settings, version),
  });
}

/** `read(path)` gives a file of an inline corpus as a binary string. */
export async function buildPrompt(prior, manifest, read) {
  const version = prior.prompt_builder;
  let corpus;
  if (prior.settings.presentation === "inline") {
    corpus = await inlineCorpus(manifest, version, read);
  } else {
    const marks = version === 2 && manifest.crlf.length ? TEXTS.crlf : "";
    corpus = fill(TEXTS.workspace, { count: manifest.files.length }) + marks + workspaceList(manifest, version).join("\n");
  }
  if (version === 2 && manifest.diff) {
    const tag = await findTag(await sha256(utf8(manifest.diff)), [manifest.diff]);
    corpus += `\n${fill(TEXTS.change, { tag, diff: binaryUtf8(manifest.diff) })}`;
  }
  return assemble(prior, `\n${prior.known_conditions.map((one) => conditionLine(one, version)).join("")}`, corpus);
}

function stringsIn(value) {
  if (isObject(value)) return [...value.keys(), ...stringsIn([...value.values()])];
  return Array.isArray(value) ? value.flatMap(stringsIn) : [value].filter(isString);
}

/** The withheld word that a prior's framing holds, if any. */
export function withheldWord(prior, manifest) {
  const { settings, prompt_builder: version } = prior;
  if (version === 2 && settings.framing === "directed") return undefined;
  let corpus = fill(TEXTS[settings.presentation], {});
  if (settings.presentation === "workspace") corpus += version === 2 ? LISTED + TOO_MANY : workspaceList(manifest, 1)[0];
  if (version === 2) corpus += TEXTS.crlf + (manifest.diff && `\n${fill(TEXTS.change.split("===")[0], {})}`);
  const correction = version === 2 && settings.limits.corrections ? `\n${fill(TEXTS.correction, {})}` : "";
  const framing = decode(fromBinary(assemble(prior, "", corpus) + correction));
  return [settings.instructions, stringsIn(settings.extra_schema).join("\n"), framing]
    .map((text) => heldWord(text, [...WITHHELD, ...settings.withheld_words]))
    .find(Boolean);
}
