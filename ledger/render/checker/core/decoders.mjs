// "Kinds" and "From a reading to a result" in decoders-1.md. The kinds trueforge and sarif are left out.

import { longerThan, strip } from "./bytes.mjs";
import { openai } from "./openai.mjs";
import { PROGRAMS } from "./programs.mjs";
import { brief, encodeAnswer, Reading } from "./traces.mjs";

const OF_PROGRAMS = ["accept_exit", "allowed_tools", "max_tool_calls"];
const OF_SERVERS = ["allowed_tools", "max_tool_calls", "max_turns", "max_tokens", "temperature"];
const HONOURED = new Map([
  ["command", ["accept_exit"]],
  ["claude", [...OF_PROGRAMS, "max_turns"]],
  ["codex", OF_PROGRAMS],
  ["gemini", OF_PROGRAMS],
  ["openai", OF_SERVERS],
  ["trueforge", [...OF_SERVERS, "allowed_settings"]],
  ["sarif", ["accept_exit"]],
]);
const READERS = { ...PROGRAMS, openai };

export const kindOf = (agent) => agent.spec.kind ?? "command";
export const isKnownAgent = (agent) =>
  HONOURED.has(kindOf(agent)) && (kindOf(agent) === "sarif" ? [2] : [1, 2]).includes(agent.decoder);
export const honours = (kind, decoder, setting) =>
  ["kind", "model", ...HONOURED.get(kind)].includes(setting) ||
  (setting === "local_instructions" && decoder === 2 && kind in PROGRAMS);

/** Give each call its response. Returns whether every response found a call. */
function pairCalls({ calls, responses }) {
  const left = new Map();
  for (const id of responses) left.set(id, (left.get(id) ?? 0) + 1);
  for (const call of calls) {
    call.answered = left.get(call.id) > 0;
    if (call.answered) left.set(call.id, left.get(call.id) - 1);
  }
  return !left.has(null) && [...left.values()].every((count) => count === 0);
}

function noteLimits(reading, spec) {
  const isOwn = (name) => !reading.builtinTools.includes(name);
  const called = reading.calls.map(({ name }) => name).filter(isOwn);
  const allowed = spec.allowed_tools ?? (spec.kind === "openai" ? [] : null);
  const exceeds = (count, limit) => limit !== null && count > limit;
  const names = [...called, ...reading.countedNames.filter(isOwn)];
  if (allowed && names.some((name) => !allowed.includes(name))) reading.note("agent.tool_not_allowed");
  if (exceeds(Math.max(called.length, reading.counted), spec.max_tool_calls)) reading.note("agent.tool_limit");
  if (exceeds(reading.turns, spec.max_turns)) reading.note("agent.turn_limit");
  if (exceeds(reading.longestTurn, spec.max_tokens)) reading.note("runtime.token_limit");
}

function reportOf({ model, usage, turns, builtinTools, calls, counted, traced, retries }) {
  const shown = calls.slice(0, 200).map((call) => ({
    id: call.id && brief(call.id, 200),
    name: brief(call.name, 200),
    arguments: brief(call.arguments, 500),
    answered: call.answered,
  }));
  return {
    model: model ? brief(model, 200) : null,
    usage,
    turns,
    builtin_tools: builtinTools,
    tool_call_count: traced ? calls.length : counted,
    tool_calls: traced || calls.length ? shown : null,
    retries: retries && retries.slice(0, 200),
  };
}

/** What a run's output holds, or null for a kind that is left out. */
export function decodeOutput(output, agent, exit, prior) {
  const { settings } = prior.record;
  const plain = { answer: output, failure: null, runtime: null, sessions: [], traced: false, gaps: [] };
  if (!agent || !output) return plain;
  const exitIsBad = exit !== null && exit !== 0 && !agent.spec.accept_exit?.includes(exit);
  if (kindOf(agent) === "command") {
    const fails = exitIsBad && output.length <= settings.limits.answer_bytes;
    return { ...plain, failure: fails ? { code: "agent.exit", party: "agent" } : null };
  }
  if (!(kindOf(agent) in READERS)) return null;

  const reading = new Reading();
  const isWorkspace = settings.presentation === "workspace";
  READERS[kindOf(agent)](reading, output, { agent, exit, isWorkspace, prompt: prior.prompt });
  if (exitIsBad && (reading.failure?.code ?? "runtime.incomplete") === "runtime.incomplete") reading.replace("agent.exit");
  noteLimits(reading, agent.spec);
  if (!pairCalls(reading)) reading.note("runtime.trace_mismatch");
  if (!reading.answer) reading.note("agent.no_answer");
  const isSession = (id) => id && strip(id) && !longerThan(id, 200) && id.isWellFormed();
  return {
    ...reading,
    answer: reading.answer ? encodeAnswer(reading.answer) : null,
    runtime: reportOf(reading),
    sessions: [...new Set(reading.sessions.filter(isSession))].slice(0, 200),
  };
}
