// Takes the reader's files, and puts the views on the page.

import { MAX_BYTES } from "../core/archive.mjs";
import { checkBundle, compareFile } from "../core/bundle.mjs";
import { comparisonView, detailViews, element, leadView, verdictView } from "./views.mjs";

const byId = (id) => document.getElementById(id);

/** The latest bundle. A slower check of an earlier one must not replace what is shown of it. */
let current = null;
/** The reader's own file, if it came before any bundle. */
let waiting = null;

/** One byte past the limit is enough to refuse a file. */
const readFile = async (file) => new Uint8Array(await file.slice(0, MAX_BYTES + 1).arrayBuffer());

async function showBundle(file) {
  const mine = (current = {});
  delete byId("verdict").dataset.result;
  byId("verdict").replaceChildren(element("section", "Checking…"));
  byId("details").replaceChildren();
  let checked, details, lead;
  try {
    checked = await checkBundle(await readFile(file));
    [details, lead] = [await detailViews(checked), checked.subject ? [leadView(checked.subject)] : []];
  } catch (error) {
    const message = `The file could not be read or shown. ${error.message}`;
    [checked, details, lead] = [{ result: "incomplete", problems: [{ code: "checker.stopped", message }] }, [], []];
  }
  if (mine !== current) return;
  mine.subject = checked.subject;
  byId("verdict").replaceChildren(...lead, verdictView(file.name, checked));
  byId("verdict").dataset.result = checked.result;
  byId("details").replaceChildren(...details);
}

async function showComparison(file) {
  const [{ subject }, place] = [current, byId("comparison")];
  const bytes = file.size > MAX_BYTES ? null : await readFile(file).catch(() => null);
  place.replaceChildren(comparisonView(file.name, bytes ? compareFile(subject, bytes) : { match: "unread" }));
  place.scrollIntoView({ block: "nearest" });
}

async function isArchive(file) {
  return /\.zip$/i.test(file.name) || (await file.slice(0, 4).text().catch(() => "")) === "PK\x03\x04";
}

async function take(files) {
  const areArchives = await Promise.all(files.map(isArchive));
  const bundle = files[areArchives.indexOf(true)];
  waiting = files.find((file) => file !== bundle) ?? waiting;
  if (bundle) await showBundle(bundle);
  if (waiting && current?.subject) {
    const own = waiting;
    waiting = null;
    await showComparison(own);
  } else if (waiting && !current) {
    byId("verdict").replaceChildren(element("section", `${waiting.name} is not a bundle. Add the bundle, and it will be compared.`));
  }
}

document.addEventListener("change", ({ target }) => {
  take([...target.files]);
  // Otherwise choosing a changed file of the same name would leave the old verdict.
  target.value = "";
});

document.addEventListener("dragover", (event) => event.preventDefault());

document.addEventListener("drop", (event) => {
  event.preventDefault();
  take([...event.dataTransfer.files]);
});
