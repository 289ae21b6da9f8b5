// The table of cases: filters, order, groups, and the command for a selection. It uses the helpers of report.js.
"use strict";

// A line is a list of the fields of `backlog.CaseLine`, in their order.
const CASE_FIELDS = "id href claim status evidence severity tool rule place folder since note more".split(" ");
const SEVERITIES = ["critical", "high", "medium", "", "low"];
const FILTERS = { status: "Status", evidence: "Evidence", severity: "Severity", tool: "Found by", rule: "Rule", folder: "Folder" };
const ORDERS = {
  "": ["evidence, then severity", () => 0],
  severity: ["severity", (one, other) => SEVERITIES.indexOf(one.severity) - SEVERITIES.indexOf(other.severity)],
  newest: ["newest first", (one, other) => other.since.localeCompare(one.since)],
  oldest: ["oldest first", (one, other) => one.since.localeCompare(other.since)],
  place: ["place", ((collator) => (one, other) => collator.compare(one.place, other.place))(new Intl.Collator("en", { numeric: true }))],
};

const shellWord = (text) => (/^[\w./:@-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`);
const valueOf = (line, name) => line[name] || "none";
const spelled = (name, value) => (name === "status" ? value.replace("wont_fix", "won't fix") : value);
const casesText = (number) => `${number.toLocaleString("en")} case${number === 1 ? "" : "s"}`;

function readLine(values) {
  const line = Object.fromEntries(CASE_FIELDS.map((name, at) => [name, values[at]]));
  return { ...line, searched: fold(values.join("\n")) };
}

function countBy(lines, name) {
  const counts = new Map();
  for (const line of lines) counts.set(valueOf(line, name), (counts.get(valueOf(line, name)) ?? 0) + 1);
  return [...counts].sort(([one, many], [other, more]) => more - many || one.localeCompare(other));
}

function passesFilter(line, name, value) {
  if (name === "status" && !value) return line.status === "open" || line.status === "accepted";
  return !value || (name === "status" && value === "any") || valueOf(line, name) === value;
}

async function enableCases(form) {
  const STEP = 100;
  const ids = ["case-table", "case-status", "case-command", "more-cases", "case-pager"];
  const [table, status, command, more, pager] = ids.map((id) => document.getElementById(id));
  const lines = (await loadShard("cases").catch(() => null))?.map(readLine);
  if (!lines) return void (status.textContent = "The table's data did not load, so it cannot be filtered.");
  const [body, heading] = [table.tBodies[0], [...table.tHead.rows[0].children]];
  const selected = new Set();
  let [listed, shown, counted, draw] = [[], [], "", null];

  function addSelect(name, label, options = []) {
    const select = Object.assign(element("select", "", ...options.map(([value, text]) => new Option(text, value))), { name });
    form.querySelector("details > div").append(element("label", "", label, select));
    return select;
  }
  const filters = Object.entries(FILTERS).map(([name, label]) => addSelect(name, label));
  const order = addSelect("sort", "Sort by", Object.entries(ORDERS).map(([value, [text]]) => [value, text]));
  const group = addSelect("group", "Group by", [["", "nothing"], ...Object.entries(FILTERS).map(([name, text]) => [name, text.toLowerCase()])]);
  const fields = [form.elements.find, ...filters, order, group];

  // It never names a case that the table does not show, and says how many it decides.
  function showCommand() {
    const { rule, folder, status: state } = form.elements;
    const path = folder.value && folder.value !== "." && !folder.value.includes(": ") ? ` --path ${shellWord(folder.value)}` : "";
    const narrowed = form.elements.find.value || filters.some((it) => it.value && ![rule, state, ...(path ? [folder] : [])].includes(it));
    const ofRule = rule.value && rule.value !== "none" && !narrowed ? `--rule ${shellWord(rule.value)}${path}` : "";
    const ticked = shown.filter(({ id }) => selected.has(id)).map(({ id }) => id);
    const says = ticked.length ? `the ${casesText(ticked.length)} that you ticked` : `every case of this rule${path && " in this folder"}, later ones too`;
    command.hidden = !ticked.length && !ofRule;
    status.textContent = counted + (command.hidden ? "" : ` To dismiss ${says}:`);
    command.querySelector("code").textContent = `ledger triage ${ticked.join(" ") || ofRule} --as dismissed --because 'YOUR REASON'`;
    command.querySelector("button").textContent = "Copy";
  }

  function drawCase(line, terms) {
    const box = Object.assign(element("input"), { type: "checkbox", checked: selected.has(line.id) });
    box.setAttribute("aria-label", `Select ${line.id}`);
    box.addEventListener("change", () => showCommand(box.checked ? selected.add(line.id) : selected.delete(line.id)));
    const link = element("a", "", element("bdi", "", line.claim));
    link.setAttribute("href", line.href);
    const claim = element("td", "", box, link, " ", element("span", "path", line.place));
    if (line.note) claim.append(element("small", "", line.note));
    claim.append(...excerpts(line.more.normalize(), terms, fold(claim.textContent)));
    const cells = [element("span", `chip is-${line.evidence}`, line.evidence), spelled("status", line.status), line.severity, line.tool, line.since];
    return element("tr", "", terms.length ? highlight(claim, terms) : claim, ...cells.map((it) => element("td", "", it)));
  }

  function drawGroup([value, number]) {
    const button = Object.assign(element("button", "", spelled(group.value, value)), { type: "button" });
    button.addEventListener("click", () => {
      [form.elements[group.value].value, group.value] = [value, ""];
      update();
      (command.hidden ? body.querySelector("a") : command.querySelector("button"))?.focus();
    });
    return element("tr", "", element("td", "", button), element("td", "", casesText(number)));
  }

  function showMore() {
    const drawn = listed.slice(body.rows.length, body.rows.length + STEP).map(draw);
    body.append(...drawn);
    more.hidden = body.rows.length >= listed.length;
    return drawn;
  }

  // Each option counts what choosing it would leave.
  function fillOptions(select, found) {
    const others = found.filter((line) => filters.every((it) => it === select || passesFilter(line, it.name, it.value)));
    const [chosen, counts] = [select.value, countBy(others, select.name)];
    const first = select.name === "status" ? [["", "open or accepted"], ["any", "any"]] : [["", "any"]];
    if (![...first, ...counts].some(([value]) => value === chosen)) counts.push([chosen, 0]);
    const named = counts.map(([value, number]) => [value, `${spelled(select.name, value)} (${number.toLocaleString("en")})`]);
    select.replaceChildren(...[...first, ...named].map(([value, text]) => new Option(text, value)));
    select.value = chosen;
  }

  function update() {
    const terms = readTerms(form.elements.find.value);
    const found = lines.filter((line) => terms.every((term) => line.searched.includes(term)));
    // A search looks in every status, since what became of a case is often what is asked.
    const passing = found.filter((line) => filters.every(({ name, value }) => (terms.length && !value) || passesFilter(line, name, value)));
    for (const select of filters) fillOptions(select, found);
    const grouped = group.value in FILTERS;
    listed = grouped ? countBy(passing, group.value) : passing.sort((ORDERS[order.value] ?? ORDERS[""])[1]);
    draw = grouped ? drawGroup : (line) => drawCase(line, terms);
    table.tHead.rows[0].replaceChildren(...(grouped ? [FILTERS[group.value], "Cases"].map((it) => element("th", "", it)) : heading));
    shown = passing;
    counted = `${casesText(passing.length)} of ${lines.length.toLocaleString("en")}${grouped ? `, in ${listed.length} groups` : ""}.`;
    body.replaceChildren();
    showMore();
    showCommand();
    rememberFields(fields, history.state);
  }

  for (const select of filters) select.add(new Option("", ""));
  restoreFields(fields);
  form.hidden = false;
  form.querySelector("details").open = matchMedia("(min-width: 45rem)").matches;
  if (pager) pager.hidden = true;
  form.addEventListener("input", update);
  form.addEventListener("submit", (event) => event.preventDefault());
  more.addEventListener("click", () => showMore()[0]?.querySelector("a, button").focus());
  update();
}

if (document.getElementById("case-filters")) enableCases(document.getElementById("case-filters"));
