"use strict";
// From a message to its elements.

const one = selector => document.querySelector(selector);

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

const STATES = {
  "input-streaming": "being written",
  "input-available": "running",
  "approval-requested": "needs your approval",
  "approval-responded": "decided",
  "output-available": "done",
  "output-denied": "denied",
  "output-error": "failed",
};

const asText = data => (typeof data === "string" ? data : JSON.stringify(data, null, 2));
const needsResult = part => part.state === "input-available" && part.providerExecuted === false;
const waits = part => part.state === "approval-requested" || needsResult(part);

function drawMessage(message) {
  const agent = message.metadata?.agent && element("small", {}, message.metadata.agent);
  return element("article", { className: message.role }, ...message.parts.map(drawPart), agent);
}

function drawPart(part) {
  const text = element("p", { dir: "auto" }, part.text);
  if (part.type === "text") return text;
  if (part.type === "reasoning") return drawFold(part, ["Reasoning"], text);
  if (part.type === "data-output") return element("pre", { className: "output" }, asText(part.data));
  if (part.type === "file") return drawFile(part);
  return part.toolCallId ? drawCall(part) : null;
}

function drawFile({ url, filename, mediaType }) {
  if (url.startsWith("data:image/")) return element("img", { src: url, alt: filename ?? "" });
  return element("p", {}, element("small", {}, filename ?? mediaType));
}

// A message is drawn anew as it grows, and what the person has opened stays open.
function drawFold(part, heading, ...content) {
  const summary = element("summary", { onclick: () => (part.isOpen = !fold.open) }, ...heading);
  const fold = element("details", { open: part.isOpen || waits(part) }, summary, ...content);
  return fold;
}

function drawCall(part) {
  const progress = part.state === "input-available" && part.progress;
  const state = needsResult(part) ? "needs its result from you" : progress || STATES[part.state];
  const heading = [element("b", {}, part.type.slice("tool-".length)), element("span", {}, state)];
  const blocks = [part.input, part.output, part.errorText].filter(data => data !== undefined);
  const fold = drawFold(part, heading, ...blocks.map(data => element("pre", {}, asText(data))));
  if (waits(part)) {
    fold.className = "waits";
    fold.append(element("div", { className: "choices" }, ...drawChoices(part)));
  }
  return fold;
}

function drawChoices(part) {
  const button = (label, className, answer) =>
    element("button", { className, onclick: () => answerCall(part, answer()) }, label);
  if (needsResult(part)) {
    const box = element("input", { placeholder: "The result, as text or JSON", ariaLabel: "Result" });
    return [box, button("Send result", "main", () => ({ state: "output-available", output: jsonOrText(box.value) }))];
  }
  const decision = approved => () => ({ state: "approval-responded", approval: { ...part.approval, approved } });
  return [button("Approve", "main approve", decision(true)), button("Deny", "deny", decision(false))];
}

function jsonOrText(text) {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}
