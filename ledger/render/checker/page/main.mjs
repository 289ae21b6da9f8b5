// Takes the reader's files, and puts the views on the page.

import { MAX_BYTES } from "../core/archive.mjs";
import { checkBundle, compareFile } from "../core/bundle.mjs";
import { comparisonView, detailViews, element, verdictView } from "./views.mjs";

const byId = (id) => document.getElementById(id);

/** The latest bundle. A slower check of an earlier one must not replace what is shown of it. */
let current = null;

/** One byte past the limit is enough to refuse a file. */
const readFile = async (file) => new Uint8Array(await file.slice(0, MAX_BYTES + 1).arrayBuffer());

async function showBundle(file) {
  const mine = (current = {});
  delete byId("verdict").dataset.result;
  byId("verdict").replaceChildren(element("section", "Checking…"));
  byId("details").replaceChildren();
  let checked, details;
  try {
    checked = await checkBundle(await readFile(file));
    details = await detailViews(checked);
  } catch (error) {
    const message = `The file could not be read or shown. ${error.message}`;
    [checked, details] = [{ result: "incomplete", problems: [{ code: "checker.stopped", message }] }, []];
  }
  if (mine !== current) return;
  mine.subject = checked.subject;
  byId("verdict").replaceChildren(verdictView(file.name, checked));
  byId("verdict").dataset.result = checked.result;
  byId("details").replaceChildren(...details);
}

async function showComparison(file) {
  const [{ subject }, place] = [current, byId("comparison")];
  const bytes = file.size > MAX_BYTES ? null : await readFile(file).catch(() => null);
  place.replaceChildren(comparisonView(file.name, bytes ? compareFile(subject, bytes) : { match: "unread" }));
}

document.addEventListener("change", ({ target }) => {
  const [file] = target.files;
  if (file) (target.id === "own" ? showComparison : showBundle)(file);
  // Otherwise choosing a changed file of the same name would leave the old verdict.
  target.value = "";
});

document.addEventListener("dragover", (event) => event.preventDefault());

document.addEventListener("drop", async (event) => {
  event.preventDefault();
  const files = [...event.dataTransfer.files];
  const isForBundle = event.target.closest?.("label")?.control.id === "bundle";
  const bundle = files.find(({ name }) => /\.zip$/i.test(name)) ?? (isForBundle || !current?.subject ? files[0] : null);
  if (bundle) await showBundle(bundle);
  const own = files.find((file) => file !== bundle);
  if (own && current.subject) await showComparison(own);
});
