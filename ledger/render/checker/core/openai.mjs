// The kind openai (decoders-1.md, decoders-2.md).

import { Absent } from "./priors.mjs";
import { at, countAt, isSet, objectAt, objectsAt, readExchanges, textAt } from "./traces.mjs";

function takeMessage(reading, message, reason) {
  const items = objectsAt(message, "content");
  const texts = items.filter((item) => at(item, "type") === "text").map((item) => textAt(item, "text") ?? "");
  reading.answer = items.length ? texts.join("") : textAt(message, "content");
  if (reason === "content_filter" || [message, ...items].some((one) => isSet(at(one, "refusal")))) {
    reading.note("agent.refusal");
  } else if (["length", "model_length"].includes(reason)) {
    reading.note("agent.truncated");
  }
}

function readResponse(reading, response) {
  reading.sessions = [textAt(response, "id")];
  reading.model = textAt(response, "model");
  reading.longestTurn = countAt(response, "usage.completion_tokens");
  reading.spend(countAt(response, "usage.prompt_tokens"), reading.longestTurn);
  const choices = objectsAt(response, "choices");
  const hasError = (one) => isSet(at(one, "error")) || ["error", "abort"].includes(at(one, "finish_reason"));
  if ([response, ...choices].some(hasError)) reading.note("runtime.error");
  const message = objectAt(choices[0], "message");
  if (choices.length !== 1 || !message.size) return reading.note("runtime.bad_trace");
  [reading.traced, reading.turns] = [true, 1];
  for (const call of objectsAt(message, "tool_calls")) reading.call(call, "id", "function.name", "function.arguments");
  if (isSet(at(message, "function_call"))) {
    reading.calls.push({ id: null, name: textAt(message, "function_call.name") ?? "", arguments: at(message, "function_call.arguments") });
  }
  takeMessage(reading, message, at(choices[0], "finish_reason"));
  if (reading.calls.length) reading.note("agent.tool_not_allowed");
}

function checkPromptWasRead(reading, response, prompt) {
  if (prompt === undefined) throw new Absent();
  const [stated, cached] = ["prompt_tokens", "prompt_tokens_details.cached_tokens"].map(
    (path) => countAt(response, `usage.${path}`) ?? 0,
  );
  const counted = cached > stated ? stated + cached : stated;
  const fewest = (prompt.match(/[A-Za-z]+|[0-9]+|[\x80-\xff]{32}/g)?.length ?? 0) - 1024;
  if (counted > 0 && counted < fewest) reading.replace("runtime.prompt_truncated");
  if (5 * counted < prompt.length) reading.gaps.push("whole_prompt");
}

export function openai(reading, output, { agent, prompt }) {
  const exchanges = readExchanges(output);
  if (!exchanges.length) return reading.note("runtime.incomplete");
  const last = exchanges.pop();
  reading.retries = exchanges.map((one) => ({
    status: countAt(one, "status"),
    waited_milliseconds: countAt(one, "retry_after_ms") ?? 0,
  }));
  const status = countAt(last, "status");
  if (status === null) return reading.note("runtime.unreachable");
  if (status < 200 || status > 299) {
    const isOperators = status >= 300 && status <= 499 && ![408, 429].includes(status);
    return reading.note("runtime.http_error", isOperators ? "operator" : "runtime");
  }
  readResponse(reading, at(last, "response"));
  if (agent.decoder === 2 && reading.traced) checkPromptWasRead(reading, at(last, "response"), prompt);
}
