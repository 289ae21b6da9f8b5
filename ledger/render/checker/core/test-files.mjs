// "Test files" in trials-2.md.

import { byCodePoint, longerThan, strip } from "./bytes.mjs";

const USUAL = `test/ tests/ __tests__/ __snapshots__/ spec/ testdata/ test.* tests.* test_* test-* *_test.* *_tests.*
*.test.* *.spec.* *_spec.* *Test.* *Tests.* conftest.py pytest.ini jest.config.* vitest.config.* .mocharc*`.split(/\s/);

/** Whether `items` match `tokens`, of which `star` stands for any number of items. */
function wildcard(tokens, items, star, fits) {
  let [token, item, retry] = [0, 0, null];
  while (item < items.length) {
    if (tokens[token] === star) retry = [++token, item];
    else if (token < tokens.length && fits(tokens[token], items[item])) [token, item] = [token + 1, item + 1];
    else if (retry) [token, item] = [retry[0], ++retry[1]];
    else return false;
  }
  return tokens.slice(token).every((left) => left === star);
}

function characterFits(token, character) {
  if (!longerThan(token, 1)) return token === "?" || token === character;
  const isNegated = token[1] === "!";
  const ranges = [...token.slice(isNegated ? 2 : 1, -1).matchAll(/(.)(?:-(.))?/gsu)];
  const holds = ([, low, high = low]) => byCodePoint(low, character) <= 0 && byCodePoint(character, high) <= 0;
  return ranges.some(holds) !== isNegated;
}

const nameFits = (name, part) => wildcard(name.match(/\[(?:!.|[^!])[^\]]*\]|./gsu), [...part], "*", characterFits);

function patternFits(pattern, path) {
  const names = pattern.split("/").filter((name) => name && name !== ".");
  const parts = path.split("/").slice(0, pattern.endsWith("/") ? -1 : undefined);
  if (strip(pattern, "", "/").includes("/")) return wildcard([...names, "**"], parts, "**", nameFits);
  return names.length > 0 && parts.some((part) => nameFits(names[0], part));
}

function listMatches(patterns, paths) {
  const last = patterns.findLast((pattern) => paths.some((path) => patternFits(pattern.replace(/^!/, ""), path)));
  return last !== undefined && !last.startsWith("!");
}

/** Whether the file at `path` in a copy is a test. `patterns` are the prior's, or null. */
export function isTestFile(path, corpus, patterns) {
  const [from, to] = [corpus ? corpus.split("/") : [], path.split("/")];
  while (from.length && to.length > 1 && from[0] === to[0]) [from, to].forEach((parts) => parts.shift());
  const relative = [...from.map(() => ".."), ...to].join("/");
  return patterns ? listMatches(patterns, [path, relative]) : listMatches(USUAL, [from.length ? path : relative]);
}
