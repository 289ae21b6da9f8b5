// The kinds claude, codex and gemini (decoders-1.md), each with what version 2 changes (decoders-2.md).

import { indentedJson, isString } from "./json.mjs";
import { amountAt, at, brief, countAt, isSet, objectAt, objectsAt, readEvents, textAt, total } from "./traces.mjs";

const ofType = (events, type) => events.filter((event) => at(event, "type") === type);
const isSystem = (event, subtype) => at(event, "type") === "system" && at(event, "subtype") === subtype;
const isMainTurn = (event) => at(event, "type") === "assistant" && at(event, "parent_tool_use_id") === null;
const isSynthetic = (event) => at(event, "message.model") === "<synthetic>";
const countTurns = (events) => new Set(events.filter(isMainTurn).map((event) => textAt(event, "message.id") || event)).size;
const keysAt = (value, path) => [...objectAt(value, path).keys()];
const failedWith = (reading, code) => reading.failure?.code === code;

function claudeResult(reading, result, delivered) {
  reading.model ||= keysAt(result, "modelUsage").join(", ");
  const inputs = ["input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"];
  const input = total(inputs.map((name) => countAt(result, `usage.${name}`)));
  reading.spend(input, countAt(result, "usage.output_tokens"), amountAt(result, "total_cost_usd"));
  for (const denial of reading.traced ? [] : objectsAt(result, "permission_denials")) {
    reading.call(denial, "tool_use_id", "tool_name", "tool_input");
  }
  const [subtype, reason] = [at(result, "subtype"), at(result, "stop_reason")];
  const structured = at(result, "structured_output") ?? delivered;
  if (subtype === "error_max_turns") reading.note("agent.turn_limit");
  else if (subtype === "error_max_structured_output_retries") reading.note("agent.no_answer");
  else if (reason === "refusal") reading.note("agent.refusal");
  else if (["max_tokens", "model_context_window_exceeded"].includes(reason)) reading.note("agent.truncated");
  else if (subtype !== "success" || isSet(at(result, "is_error"))) reading.note("runtime.error");
  else reading.answer = structured === null ? textAt(result, "result") : indentedJson(structured);
}

function claude(reading, events) {
  const offered = new Map();
  let [result, delivered] = [null, null];
  for (const event of events) {
    reading.sessions.push(textAt(event, "session_id"));
    if (isSystem(event, "init")) {
      reading.model = textAt(event, "model");
      reading.retries ??= [];
    } else if (isSystem(event, "api_retry")) {
      const retry = { status: countAt(event, "error_status"), waited_milliseconds: countAt(event, "retry_delay_ms") ?? 0 };
      (reading.retries ??= []).push(retry);
    } else if (at(event, "type") === "result") {
      result = event;
    } else if (isMainTurn(event)) {
      result = null;
      if (!isSynthetic(event)) reading.model = textAt(event, "message.model") || reading.model;
    }
    for (const part of ["assistant", "user"].includes(at(event, "type")) ? objectsAt(event, "message.content") : []) {
      const [type, answers] = [textAt(part, "type") ?? "", textAt(part, "tool_use_id")];
      if (type === "tool_use" && at(part, "name") === "StructuredOutput" && at(event, "parent_tool_use_id") === null) {
        offered.set(textAt(part, "id"), at(part, "input"));
      } else if (type.endsWith("tool_use")) {
        reading.call(part, "id", "name", "input");
      } else if (type.endsWith("tool_result")) {
        if (!offered.has(answers)) reading.responses.push(answers);
        else if (!isSet(at(part, "is_error"))) delivered = offered.get(answers);
      }
    }
  }
  reading.turns = countTurns(events) || null;
  reading.traced = reading.turns !== null;
  if (result) claudeResult(reading, result, delivered);
  else reading.untrace();
}

function claude2(reading, events, { isWorkspace }) {
  if (reading.turns !== null) reading.turns = countTurns(events.filter((event) => !isSynthetic(event)));
  if (failedWith(reading, "runtime.error")) {
    const result = ofType(events, "result").at(-1);
    if (at(result, "api_error") === "max_output_tokens") reading.replace("agent.truncated");
    else if (at(result, "terminal_reason") === "prompt_too_long") reading.replace("runtime.context_exceeded");
  }
  const isReader = (tool) => isString(tool) && /^(?:(?:Read|Grep|Bash|PowerShell|Agent|Task)$|mcp__)/.test(tool);
  const lists = events.filter((event) => isSystem(event, "init")).map((event) => at(event, "tools"));
  if (isWorkspace && lists.some((tools) => Array.isArray(tools) && !tools.some(isReader))) {
    reading.note("agent.cannot_read", "operator");
  }
}

function codexCall(item) {
  const [id, name] = [textAt(item, "id"), textAt(item, "type") ?? ""];
  if (name === "mcp_tool_call") {
    const [server, tool] = ["server", "tool"].map((key) => textAt(item, key) ?? "None");
    return { id, name: `mcp__${server}__${tool}`, arguments: at(item, "arguments") };
  }
  const dropped = ["id", "type", "status", "aggregated_output", "exit_code", "result", "error", "agents_states"];
  return { id, name, arguments: new Map([...item].filter(([key]) => !dropped.includes(key))) };
}

function codex(reading, events) {
  const unfinished = new Map();
  let [isCompleted, hasError] = [false, false];
  reading.traced = true;
  for (const event of events) {
    const [type, item] = [at(event, "type"), objectAt(event, "item")];
    if (type === "thread.started") reading.sessions.push(textAt(event, "thread_id"));
    else if (type === "turn.started") [isCompleted, reading.answer] = [false, null];
    else if (type === "turn.completed") [isCompleted, hasError] = [true, false];
    else if (type === "turn.failed") reading.note("runtime.error");
    else if (type === "error") hasError = true;
    else if (type === "item.completed" && at(item, "type") === "agent_message") reading.answer = textAt(item, "text");
    else if (
      ["item.started", "item.updated", "item.completed"].includes(type) &&
      !["agent_message", "reasoning", "todo_list", "plan", "error"].includes(at(item, "type"))
    ) {
      const call = codexCall(item);
      if (!unfinished.has(call.id)) unfinished.set(call.id, reading.calls.length);
      reading.calls[unfinished.get(call.id)] = call;
      if (type === "item.completed") {
        unfinished.delete(call.id);
        reading.responses.push(call.id);
      }
    }
  }
  const spent = (name) => total(ofType(events, "turn.completed").map((event) => countAt(event, `usage.${name}`)));
  reading.spend(spent("input_tokens"), spent("output_tokens"));
  if (hasError) reading.note("runtime.error");
  if (!isCompleted) reading.untrace();
}

function codex2(reading, events, { exit }) {
  reading.traced = false;
  const message = textAt(ofType(events, "turn.failed")[0], "error.message") ?? "";
  const row = [
    ["reason: content_filter", "agent.refusal"],
    ["reason: max_output_tokens", "agent.truncated"],
    ["ran out of room in the model's context window", "runtime.context_exceeded"],
  ].find(([words]) => message.includes(words));
  if (row) reading.replace(row[1]);
  if (exit && events.length === 1 && at(events[0], "type") === "thread.started") reading.replace("runtime.error");
}

const modelTokens = (event, ...names) =>
  total([...objectAt(event, "stats.models").values()].flatMap((model) => names.map((name) => countAt(model, `tokens.${name}`))));

function geminiSummary(reading, summary) {
  if (at(summary, "error") !== null) reading.note("runtime.error");
  reading.answer = textAt(summary, "response");
  reading.model = keysAt(summary, "stats.models").join(", ");
  reading.spend(modelTokens(summary, "prompt"), modelTokens(summary, "candidates"));
  reading.counted = countAt(summary, "stats.tools.totalCalls");
  reading.countedNames = keysAt(summary, "stats.tools.byName");
}

function gemini(reading, events) {
  reading.sessions = events.map((event) => textAt(event, "session_id"));
  const [first] = events;
  if (events.length === 1 && !first.has("type") && (first.has("response") || first.has("error"))) {
    return geminiSummary(reading, first);
  }
  let [said, result] = ["", null];
  for (const event of events) {
    const type = at(event, "type");
    if (type === "init") {
      [reading.model, reading.traced] = [textAt(event, "model"), true];
    } else if (type === "message" && at(event, "role") === "assistant") {
      [said, result] = [(isSet(at(event, "delta")) ? said : "") + (textAt(event, "content") ?? ""), null];
    } else if (type === "tool_use") {
      reading.call(event, "tool_id", "tool_name", "parameters");
      [said, result] = ["", null];
    } else if (type === "tool_result") reading.responses.push(textAt(event, "tool_id"));
    else if (type === "error" && at(event, "severity") !== "warning") reading.note("runtime.error");
    else if (type === "result") result = event;
  }
  if (!result) return reading.untrace();
  if (at(result, "status") !== "success" || isSet(at(result, "error"))) reading.note("runtime.error");
  reading.answer = said;
  reading.model = keysAt(result, "stats.models").join(", ") || reading.model;
  reading.spend(countAt(result, "stats.input_tokens"), countAt(result, "stats.output_tokens"));
  const counted = countAt(result, "stats.tool_calls");
  if (counted > reading.calls.length) [reading.counted, reading.traced] = [counted, false];
}

function geminiError(event) {
  if (!isSet(at(event, "error")) && at(event, "type") !== "error") return null;
  const message = brief(["error.message", "error", "message", "detail"].map((path) => at(event, path)).find(isSet) ?? event);
  return [
    ["Reached max session turns", "agent.turn_limit"],
    ["Maximum session turns exceeded", "agent.turn_limit"],
    ["Model response was truncated", "agent.truncated"],
    ["The model response was blocked", "agent.refusal"],
  ].find(([start]) => message.startsWith(start))?.[1];
}

function gemini2(reading, events, { exit }) {
  reading.builtinTools = ["update_topic"];
  if (reading.usage) {
    const last = events.at(-1);
    const [all, input] = [countAt(last, "stats.total_tokens"), countAt(last, "stats.input_tokens")];
    const generated = all !== null && input !== null ? all - input : modelTokens(last, "candidates", "thoughts");
    if (generated !== null) reading.usage.output_tokens = Math.max(generated, reading.usage.output_tokens ?? 0);
  }
  if (failedWith(reading, "runtime.error")) {
    reading.replace(events.map(geminiError).find(Boolean) ?? "runtime.error");
  } else if (exit === 0) {
    const [first, second, third] = events.filter((event) => at(event, "type") !== "message" || at(event, "role") !== "user");
    const readNothing = !second || (at(second, "type") === "result" && countAt(second, "stats.input_tokens") === 0);
    if (at(first, "type") === "init" && readNothing && !third) reading.replace("runtime.context_exceeded");
  }
}

const program = (first, second) => (reading, output, run) => {
  const { events, unreadable } = readEvents(output);
  first(reading, events);
  if (unreadable) reading.untrace("runtime.bad_trace");
  if (run.agent.decoder === 1) return;
  second(reading, events, run);
  reading.gaps.push("system_prompt");
  if (run.agent.spec.local_instructions) reading.gaps.push("local_instructions");
  if (!run.agent.standard_command) reading.gaps.push("operator_command");
};

export const PROGRAMS = { claude: program(claude, claude2), codex: program(codex, codex2), gemini: program(gemini, gemini2) };
