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

// An item is a list of the fields of `timeline.Item`, in their order.
function readItem([href, label, name, time, prior, priorHash, summary, findings, more, outcomes, text]) {
  const shown = findings.map((finding) => finding.slice(0, 5).join(" "));
  const words = [href.replace(/^\w+\/|\.html$/g, ""), label, name, time, prior, summary, ...shown, text];
  const searched = words.join(" ").toLowerCase().normalize();
  return { href, label, name, time, prior, priorHash, summary, findings, more, outcomes, searched };
}

// The same markup as the macro `timeline` in parts.html.
function drawItem(item) {
  const link = element("a", "", item.name);
  link.setAttribute("href", item.href);
  const body = element("div", "", element("p", "", link, " ", element("span", "", item.summary)));
  for (const [id, state, place, condition, later, open] of item.findings) {
    const claim = element("p", "claim", element("span", `state is-${state}`, `${id} ${state}`), " ");
    if (condition) claim.append(element("q", "", condition), " ");
    claim.append(element("span", "path", place));
    if (later) claim.append(" ", element("strong", "", later));
    claim.append(" ", element("small", "", `Not established: ${open}`));
    body.append(claim);
  }
  if (item.more) body.append(element("p", "claim muted", item.more));
  const when = element("p", "when", element("span", "", item.time), " ", element("span", "", item.prior));
  const chip = element("span", `chip is-${item.label}`, item.label);
  return element("li", item.label === "prior" ? "frozen" : "", chip, body, when);
}

function loadItems(count) {
  const shards = [];
  window.ledgerShard = (number, items) => (shards[number] = items.map(readItem));
  const load = (_, number) =>
    new Promise((resolve, reject) => {
      const script = element("script");
      script.src = `search/${number}.js`;
      script.onload = () => (shards[number] ? resolve() : reject());
      script.onerror = reject;
      document.head.append(script);
    });
  return Promise.all(Array.from({ length: count }, load)).then(() => shards.flat());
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

  function showMore() {
    const drawn = matches.slice(list.children.length, list.children.length + STEP).map(drawItem);
    list.append(...drawn);
    more.hidden = list.children.length >= matches.length;
    return drawn;
  }

  function remember() {
    const query = new URLSearchParams(fields.filter((field) => field.value).map((field) => [field.name, field.value]));
    const address = new URL(location.href);
    address.search = query;
    try {
      history.replaceState(null, "", address);
    } catch {
      // Some browsers refuse this for a page in a folder. The search works without it.
    }
  }

  async function update() {
    const mine = ++turn;
    const [query, outcome, prior] = fields.map((field) => field.value.trim());
    const filtered = Boolean(query || outcome || prior);
    remember();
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
    const words = query.toLowerCase().normalize().split(/\s+/);
    matches = items.filter(
      (item) =>
        (!outcome || item.outcomes.includes(outcome)) &&
        (!prior || item.priorHash === prior) &&
        words.every((word) => item.searched.includes(word)),
    );
    status.textContent = `${matches.length.toLocaleString("en")} of ${items.length.toLocaleString("en")} entries match.`;
    showMore();
  }

  form.hidden = false;
  form.addEventListener("input", update);
  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("focusin", () => load().catch(() => (loading = null)));
  more.addEventListener("click", () => showMore()[0]?.querySelector("a").focus());
  const given = new URLSearchParams(location.search);
  for (const field of fields) field.value = given.get(field.name) ?? "";
  if (fields.some((field) => field.value)) update();
}

document.querySelectorAll(".command").forEach(addCopyButton);
document.querySelectorAll("#filters").forEach(enableSearch);
