// Search, filters and copy buttons. The pages are whole without this script, which never parses text as markup.
"use strict";

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

function addCopyButton(box) {
  const button = element("button", "", "Copy");
  button.type = "button";
  button.addEventListener("click", async () => {
    const code = box.querySelector("code");
    getSelection().selectAllChildren(code);
    try {
      await navigator.clipboard.writeText(code.textContent);
      button.textContent = "Copied";
    } catch {
      button.textContent = "Selected";
    }
  });
  box.append(button);
}

const fold = (text) => text.toLowerCase().normalize();

// Words, and phrases in quotation marks of any kind.
function readTerms(query) {
  const found = [...fold(query).matchAll(/["“”„]([^"“”„]*)["“”„]?|[^\s"“”„]+/g)];
  return found.map(([word, phrase]) => (phrase ?? word).trim().replace(/\s+/g, " ")).filter(Boolean);
}

function patternOf(terms) {
  const longestFirst = terms.toSorted((one, other) => other.length - one.length);
  const spelled = longestFirst.map((term) => term.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&").replaceAll(" ", "\\s+"));
  return new RegExp(`(${spelled.join("|")})`, "iu");
}

function highlight(box, terms) {
  const pattern = patternOf(terms);
  const walker = document.createTreeWalker(box, NodeFilter.SHOW_TEXT);
  const texts = [];
  while (walker.nextNode()) texts.push(walker.currentNode);
  for (const text of texts) {
    const parts = text.data.normalize().split(pattern);
    if (parts.length > 1) text.replaceWith(...parts.map((part, at) => (at % 2 ? element("mark", "match", part) : part)));
  }
  return box;
}

// An item is a list of the fields of `timeline.Item`, in their order.
function readItem([href, label, shown, name, time, prior, priorHash, summary, listed, outcome, text]) {
  const findings = listed.map(([id, state, place, condition, later, , text, page, standing]) => {
    const searched = fold([id, state, place, later, standing, text].join("\n"));
    return { id, state, place, condition, later, text, page, standing, searched };
  });
  const about = fold([name, time, prior, text].join("\n"));
  const searched = `${fold([label, shown, summary].join("\n"))}\n${about}`;
  return { href, label, shown, name, time, prior, priorHash, summary, findings, outcome, text, about, searched };
}

// A finding matches by its own words and its run's names, and never by another finding's words.
function* search(items, terms) {
  for (const item of items) {
    const rest = terms.filter((term) => !item.about.includes(term));
    const found = rest.length ? item.findings.filter((it) => rest.every((term) => it.searched.includes(term))) : [];
    for (const finding of found) yield { item, finding };
    if (!found.length && terms.every((term) => item.searched.includes(term))) yield { item };
  }
}

function drawClaim({ id, state, place, condition, later, standing }) {
  const claim = element("p", "claim", element("span", `state is-${state}`, `${id} ${state}`), " ");
  if (condition) claim.append(element("q", "", condition), " ");
  claim.append(element("span", "path", place));
  if (standing) claim.append(" ", element("strong", "", `Its case: ${standing}.`));
  if (later) claim.append(" ", element("strong", "", later));
  return claim;
}

// The text around each term that the result does not show already.
function* excerpts(text, terms, shown) {
  for (const term of terms.slice(0, 5)) {
    const at = shown.includes(term) ? -1 : text.search(patternOf([term]));
    if (at < 0) continue;
    const line = text.lastIndexOf("\n", at) + 1;
    const end = `${text}\n`.indexOf("\n", at + term.length);
    const [from, to] = [Math.max(line, at - 70), Math.min(end, at + term.length + 110)];
    const excerpt = `${from > line ? "…" : ""}${text.slice(from, to)}${to < end ? "…" : ""}`;
    shown += fold(excerpt);
    yield element("p", "said", excerpt);
  }
}

// Without terms, this is the same markup as the macro `timeline` in parts.html.
function drawResult({ item, finding }, query) {
  const terms = readTerms(query);
  const link = element("a", "", finding ? `${finding.id} of ${item.name}` : item.name);
  const searched = terms.length ? `?${new URLSearchParams({ q: query })}` : "";
  // The page of a run with many findings only lists them.
  const ofCase = item.findings.length > 20 && finding?.page;
  link.setAttribute("href", ofCase ? ofCase + searched : item.href + searched + (finding ? `#${finding.id}` : ""));
  const body = element("div", "", element("p", "", link, " ", element("span", "", finding ? "" : item.summary)));
  body.append(...(finding ? [finding] : item.findings.slice(0, 3)).map(drawClaim));
  const hidden = finding ? 0 : item.findings.length - 3;
  const more = `and ${hidden.toLocaleString("en")} more finding${hidden > 1 ? "s" : ""}`;
  if (hidden > 0) body.append(element("p", "claim muted", more));
  body.append(...excerpts((finding ?? item).text.normalize(), terms, fold(body.textContent)));
  if (terms.length) highlight(body, terms);
  const when = element("p", "when", element("span", "", item.time), " ", element("span", "", item.prior));
  const chip = element("span", `chip is-${finding?.state ?? item.label}`, finding?.state ?? item.shown);
  return element("li", item.label === "prior" ? "frozen" : "", chip, body, when);
}

async function inflate(text) {
  const bytes = atob(text);
  const data = new Uint8Array(bytes.length).map((_, at) => bytes.charCodeAt(at));
  return new Response(new Blob([data]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
}

const shards = new Map();
window.ledgerShard = (name, text) => shards.set(name, text);

const loadShard = (name) =>
  new Promise((resolve, reject) => {
    const script = element("script");
    script.src = `search/${name}.js`;
    script.onload = () => (shards.has(name) ? resolve(inflate(shards.get(name))) : reject());
    script.onerror = reject;
    document.head.append(script);
  });

async function loadItems(count) {
  return (await Promise.all(Array.from({ length: count }, (_, number) => loadShard(`${number}`)))).flat().map(readItem);
}

// Keep these fields in the address. `state` goes into the history beside it.
function rememberFields(fields, state) {
  const address = new URL(location.href);
  for (const { name, value } of fields) value ? address.searchParams.set(name, value) : address.searchParams.delete(name);
  try {
    history.replaceState(state, "", address);
  } catch {
    // Some browsers refuse this for a page in a folder. The search works without it.
  }
}

function restoreFields(fields) {
  const given = new URLSearchParams(location.search);
  for (const field of fields) {
    const value = given.get(field.name) ?? "";
    // A filter that nothing passes has no option. Dropping it would list everything under its name.
    if (field.options && ![...field.options].some((it) => it.value === value)) field.add(new Option(`${value} (0)`, value));
    field.value = value;
  }
}

function counted(results) {
  const kindOf = ({ item, finding }) => (finding ? "finding" : /^(prior|trial|challenge)/.exec(item.outcome)?.[0] ?? "run");
  const parts = ["finding", "run", "trial", "challenge", "prior"].flatMap((kind) => {
    const number = results.filter((result) => kindOf(result) === kind).length;
    return number ? [`${number.toLocaleString("en")} ${kind}${number > 1 ? "s" : ""}`] : [];
  });
  if (!results.length) return "Nothing matches.";
  return `${new Intl.ListFormat("en").format(parts)} ${results.length > 1 ? "match" : "matches"}.`;
}

function enableSearch(form) {
  const STEP = 100;
  const [list, status, more, pager] = ["items", "status", "more", "pager"].map((id) => document.getElementById(id));
  const fields = ["q", "outcome", "prior"].map((name) => form.elements[name]);
  const unfiltered = [...list.children];
  let loading = null;
  let matches = [];
  let turn = 0;

  const load = () => (loading ??= loadItems(Number(form.dataset.shards)));

  function showMore(number = STEP) {
    const next = matches.slice(list.children.length, list.children.length + number);
    const drawn = next.map((result) => drawResult(result, fields[0].value.trim()));
    list.append(...drawn);
    more.hidden = list.children.length >= matches.length;
    return drawn;
  }

  // `place` is how many results were shown, and where the list stood, when the reader left the page.
  const remember = (place = null) => rememberFields(fields, place);

  async function update(place = null) {
    const mine = ++turn;
    const [query, outcome, prior] = fields.map((field) => field.value.trim());
    const filtered = Boolean(query || outcome || prior);
    remember(place);
    if (pager) pager.hidden = filtered;
    more.hidden = true;
    status.textContent = filtered ? "Searching…" : "";
    if (!filtered) return list.replaceChildren(...unfiltered);
    const items = await load().catch(() => (loading = null));
    if (mine !== turn) return;
    list.replaceChildren();
    if (!items) {
      status.textContent = "The search data did not load, so nothing was searched. Is the folder search/ missing?";
      return;
    }
    const chosen = items.filter((item) => (!outcome || item.outcome === outcome) && (!prior || item.priorHash === prior));
    matches = [...search(chosen, readTerms(query))];
    status.textContent = counted(matches);
    showMore(place?.shown);
    if (place) scrollBy(0, list.getBoundingClientRect().top - place.top);
  }

  form.hidden = false;
  form.addEventListener("input", () => update());
  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("focusin", () => load().catch(() => (loading = null)));
  more.addEventListener("click", () => showMore()[0]?.querySelector("a").focus());
  list.addEventListener("click", () => remember({ shown: list.children.length, top: list.getBoundingClientRect().top }));
  restoreFields(fields);
  if (fields.some((field) => field.value)) update(history.state);
}

document.querySelectorAll(".command").forEach(addCopyButton);
const form = document.getElementById("filters");
const sought = readTerms(new URLSearchParams(location.search).get("q") ?? "");
if (form) enableSearch(form);
else if (sought.length) highlight(document.getElementById(location.hash.slice(1) || "main") ?? document.body, sought);
