// The rules of an answer, versions 1 and 2 (rules-1.md, rules-2.md). A violation is only its code.

import { binaryUtf8, hasRepeats, isCorpusPath, longerThan, utf8, withoutDot } from "./bytes.mjs";
import { extraFits } from "./extra.mjs";
import { countValues, hasKeys, isInteger, isNumber, isObject, isString } from "./json.mjs";
import { unwrap } from "./unwrap.mjs";
import { decomposed, givesReasons, isEcho, isPlaceholder, isText } from "./words.mjs";

const SHAPE = "finding.shape";
const oneOf = (...choices) => (value) => choices.includes(value);
const listOf = (fits, least = 0, most = Infinity) => (value) =>
  Array.isArray(value) && value.length >= least && value.length <= most && value.every((item) => fits(item));
const isStrings = (value, ...keys) => hasKeys(value, keys) && keys.every((key) => isString(value.get(key)));
const size = (text) => utf8(text).length;

const FIELDS = {
  condition: isText,
  path: isText,
  exact_bytes: isText,
  why_it_matters: isText,
  evidence: listOf(isText, 1),
  novelty: oneOf("NEW", "CONFIRMS_KNOWN", "CHANGES_KNOWN"),
  known_condition_id: (value) => value === null || isString(value),
  confidence_basis: (value) => isText(value) || isNumber(value),
  not_established: listOf(isString),
  repair: (value) => value === null || isStrings(value, "before_exact", "after_exact"),
};

const isPlace = (value) =>
  hasKeys(value, ["path", "exact_bytes"], ["after_exact"]) &&
  isText(value.get("path")) &&
  isText(value.get("exact_bytes")) &&
  isString(value.get("after_exact") ?? "");

function isReproducer(value) {
  if (!hasKeys(value, ["command"], ["files"])) return false;
  const [words, files] = [[value.get("command")].flat(), value.get("files") ?? []];
  if (!listOf(isString, 1)(words) || !listOf((file) => isStrings(file, "path", "text"), 0, 20)(files)) return false;
  const [line, paths] = [words.join(" "), files.map((file) => withoutDot(file.get("path")))];
  return (
    isText(words[0]) &&
    !isEcho(words[0]) &&
    !line.includes("\0") &&
    size(line) <= 8192 &&
    size(files.map((file) => file.get("text")).join("")) <= 262144 &&
    paths.every((path) => size(path) <= 255 && !/[\\\x00-\x1f\x7f]/.test(path) && isCorpusPath(path)) &&
    !hasRepeats(paths) &&
    !paths.some((path) => paths.some((other) => path.startsWith(`${other}/`)))
  );
}

const OPTIONAL_FIELDS = {
  severity: oneOf("low", "medium", "high", "critical"),
  related: listOf(isPlace, 0, 20),
  reproducer: isReproducer,
  rule: isText,
  level: oneOf("none", "note", "warning", "error"),
  region: (value) => listOf(isInteger, 2, 2)(value) && value[0] >= 0n && value[0] <= value[1],
  unplaced: isText,
};

function resolver(paths, version) {
  const isAscii = (path) => /^[\x00-\x7f]*$/.test(path);
  const known = new Set(paths);
  const others = paths.filter((path) => !isAscii(path)).map((path) => [decomposed(path), path]);
  return (given) => {
    if (!isString(given)) return null;
    const copy = version === 2 && given[0] === "/" && /\/ledger-\d{8}-\d{6}-[0-9a-f]{10}-[0-9a-f]{8}\/corpus\//.exec(given);
    const path = copy ? given.slice(copy.index + copy[0].length) : given;
    const slashed = withoutDot(path.replaceAll("\\", "/"));
    const exact = [path, withoutDot(path), slashed].find((spelling) => known.has(spelling));
    if (exact || isAscii(slashed) || longerThan(slashed, 1024)) return exact ?? null;
    const form = decomposed(slashed);
    const alike = others.filter(([other]) => other === form);
    return alike.length === 1 ? alike[0][1] : null;
  };
}

/** Where a quote lies in a file, or the `code` for why it has no one place. */
function locate(file, path, text) {
  const quote = binaryUtf8(text);
  const start = file.indexOf(quote);
  if (start < 0) return { code: "quote.absent" };
  if (file.includes(quote, start + 1)) return { code: "quote.repeated" };
  return { path, start, end: start + quote.length, line: file.slice(0, start).split("\n").length };
}

/** The violations of shape, and the names of the fields that fit. */
function judgeShape(item, id, { version, settings, onUnknownExtra }) {
  const optional = version === 2 ? OPTIONAL_FIELDS : {};
  const given = Object.keys(optional).filter((name) => (item.get(name) ?? null) !== null);
  const fitting = new Set([
    ...Object.keys(FIELDS).filter((name) => item.has(name) && FIELDS[name](item.get(name))),
    ...given.filter((name) => optional[name](item.get(name))),
  ]);
  const excused = fitting.has("unplaced") ? ["path", "exact_bytes"] : [];
  const echoes = (name) => fitting.has(name) && [item.get(name)].flat().every(isEcho);
  const [extra, schema] = [item.get("extra"), settings.extra_schema];
  const faults = [
    ...[...Object.keys(FIELDS), ...given].map((name) => !fitting.has(name) && !excused.includes(name)),
    !hasKeys(item, [], [...Object.keys(FIELDS), "extra", ...Object.keys(optional)]),
    ...(version === 2 ? ["condition", "why_it_matters", "evidence"].map(echoes) : []),
    extra === undefined
      ? version === 2 && schema && settings.extra_required
      : !schema || countValues(extra) > 200 || !(extraFits(extra, schema) ?? onUnknownExtra(id)),
  ];
  return [faults.filter(Boolean).map(() => SHAPE), fitting];
}

function judgeFinding(item, id, context) {
  const { version, settings, conditions, resolve, read } = context;
  const finding = (codes, path = null, line = null, related = []) => {
    const claim = codes.includes(SHAPE) && countValues(item) > 200 ? null : item;
    return { id, admitted: !codes.length, codes, path, line, related, claim };
  };
  if (!isObject(item)) return finding([SHAPE]);

  const [codes, fitting] = judgeShape(item, id, context);
  const field = (name) => (fitting.has(name) ? item.get(name) : undefined);
  const note = (condition, code) => condition && codes.push(code);
  const quotes = [];
  function place(path, text) {
    note(path === null, "path.not_in_corpus");
    if (path === null || text === undefined) return null;
    const found = locate(read(path), path, text);
    if (note(found.code, found.code)) return null;
    note(quotes.some((one) => one.path === path && one.start < found.end && found.start < one.end), "quote.overlaps");
    quotes.push(found);
    return found.line;
  }
  function change(before, after) {
    note(after === before, "repair.no_change");
    note(size(after) > settings.limits.repair_bytes, "repair.too_large");
  }

  const [path, quote] = [resolve(item.get("path")), field("exact_bytes")];
  note(field("unplaced"), "finding.unplaced");
  const line = field("path") && !field("unplaced") ? place(path, quote) : null;

  const [novelty, known] = [field("novelty"), field("known_condition_id")];
  if (novelty && known !== undefined) {
    note(novelty === "NEW" && known !== null, "novelty.new_cites_known");
    note(novelty !== "NEW" && !conditions.some((one) => one.id === known), "novelty.unknown_reference");
  }
  const [basis, limits, repair] = ["confidence_basis", "not_established", "repair"].map(field);
  note(isNumber(basis) || (basis && !givesReasons(basis, version)), "confidence.not_prose");
  note(limits && (!limits.length || limits.some((limit) => isPlaceholder(limit, version))), "limits.empty");
  if (repair) {
    note(quote && repair.get("before_exact") !== quote, "repair.out_of_scope");
    change(repair.get("before_exact"), repair.get("after_exact"));
  }

  const related = (field("related") ?? []).map((other) => {
    const resolved = resolve(other.get("path"));
    const located = { path: resolved, line: place(resolved, other.get("exact_bytes")) };
    if (isString(other.get("after_exact"))) change(other.get("exact_bytes"), other.get("after_exact"));
    return located;
  });
  return finding(codes, path, line, related);
}

/**
 * Judge a raw answer. `context` has the rules' `version`, the prior's `settings` and `conditions`, the manifest's
 * `paths`, `read(path)` for a file as a binary string, and `onUnknownExtra(id)` for where extra.mjs cannot tell.
 */
export function judge(answer, context) {
  const { unwrapped, document, code } = unwrap(answer, context.settings, context.version);
  const codes = [];
  let findings = [];
  if (code || !isObject(document)) {
    codes.push(code ?? "answer.shape");
  } else {
    const items = document.get("findings");
    const withPaths = { ...context, resolve: resolver(context.paths, context.version) };
    if (document.get("schema") !== "judgment_response/v1") codes.push("answer.shape");
    if (!Array.isArray(items)) codes.push("answer.shape");
    else if (items.length > context.settings.limits.findings) codes.push("answer.too_large");
    else findings = items.map((item, at) => judgeFinding(item, `F${at + 1}`, withPaths));
    if (!hasKeys(document, [], ["schema", "findings"])) codes.push("answer.shape");
  }
  const violations = [{ id: null, codes }, ...findings].flatMap((one) => one.codes.map((code) => [code, one.id]));
  const outcome = violations.length ? "rejected" : findings.length ? "admitted" : "no_findings";
  return { outcome, unwrapped, violations, findings };
}
