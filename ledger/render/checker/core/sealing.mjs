// "Sealed records" in format.md.

import { sha256, utf8 } from "./bytes.mjs";
import { equal, isObject, isString, parse } from "./json.mjs";
import { demand, Problems } from "./problems.mjs";
import { wellFormed } from "./wellformed.mjs";

const HASH_FIELDS = ["draft_sha256", "corpus_sha256", "prompt_sha256", "response_sha256", "patch_sha256"];

const hideSessions = (sessions) =>
  sessions.map((one) => (["session_file", "runtime"].includes(one.source) ? { ...one, id: "sealed" } : one));
const hideViolations = (violations) => violations.map((one) => ({ ...one, message: "sealed", field: null }));

const CHANGES = {
  Prior: () => ({
    known_conditions: null,
    settings: null,
    source_manifest: null,
    source: null,
    extra: new Map(),
    manifest_parts: [],
  }),
  Start: ({ sessions, trial }) => ({
    agent: null,
    named_model: null,
    sessions: hideSessions(sessions),
    trial: trial && { ...trial, reproducer: null, copies: null },
  }),
  Receipt: ({ sessions, failure, violations, findings, not_retained, trial }) => ({
    runtime: null,
    named_model: null,
    sessions: hideSessions(sessions),
    failure: failure && { ...failure, message: "sealed" },
    violations: hideViolations(violations),
    findings: findings.map((one) => ({
      ...one,
      violations: hideViolations(one.violations),
      path: null,
      line: null,
      claim: null,
      related: [],
    })),
    not_retained: not_retained.map((one) => ({ ...one, name: "sealed", sha256: null })),
    trial: trial && {
      ...trial,
      steps: [],
      probes: [],
      test_edits: [],
      patch_sha256: null,
      tests: null,
      isolation: { ...trial.isolation, runtime: null },
    },
  }),
  Triage: () => ({ because: "sealed" }),
  Study: ({ arms }) => ({ arms: arms.map((arm) => ({ ...arm, agent: null })) }),
  StudyClose: () => ({}),
  Disclosure: () => ({}),
  Approval: () => ({}),
};

const hidden = (record) => ({ ...record, evidence: [], corpus_files: [], ...CHANGES[record.type](record) });

export const isConcealed = (record) => record.type in CHANGES && equal(hidden(record), record);

/** The whole record in the opening of a `published` one. */
export async function openSealed(published, opening) {
  const matches = (condition) => demand(condition, "reveal.mismatch", "Its opening is not the one that was sealed.");
  const value = parse(opening.bytes, 81);
  matches(opening.hash === published.sealed && isObject(value));
  const [salt, inner] = [value.get("salt"), value.get("record")];
  matches(isString(salt) && isObject(inner) && inner.get("type") === published.type);
  let whole;
  matches(await new Problems().attempt(null, async () => (whole = await wellFormed(inner))));
  const concealed = { ...hidden(whole), sealed: opening.hash };
  for (const field of HASH_FIELDS) if (whole[field]) concealed[field] = await sha256(utf8(salt + whole[field]));
  matches(whole.sealed === null && equal(concealed, published));
  return whole;
}
