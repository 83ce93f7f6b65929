// The protocols' own clients behind one set of verbs. Each line of input is a call, and each line of output its result.

import { createInterface } from "node:readline";
import { HttpAgent } from "@ag-ui/client";

const pause = () => new Promise(resolve => setTimeout(resolve, 10));
async function until(condition) {
  const deadline = Date.now() + 30_000;
  while (!condition() && Date.now() < deadline) await pause();
}

// Arguments that are still arriving are not yet JSON.
function compact(text) {
  try {
    return JSON.stringify(JSON.parse(text));
  } catch {
    return text;
  }
}

class AgUi {
  constructor(url, thread) {
    this.agent = new HttpAgent({ url: `${url}/ag-ui`, threadId: thread });
    this.partials = [];
    this.progress = [];
  }

  async run(parameters = {}) {
    this.error = null;
    const subscriber = {
      onRunErrorEvent: ({ event }) => void (this.error = event.message),
      onStateSnapshotEvent: ({ event }) => void this.partials.push(event.snapshot),
      onCustomEvent: ({ event }) => void this.progress.push(event.value.message),
    };
    await this.agent.runAgent(parameters, subscriber).catch(error => (this.error ??= error.message));
  }

  say(text, png) {
    const picture = { type: "image", source: { type: "data", value: png, mimeType: "image/png" } };
    const content = png ? [{ type: "text", text }, picture] : text;
    this.agent.addMessage({ id: crypto.randomUUID(), role: "user", content });
    return this.run();
  }

  decide(approved) {
    const entry = ({ id }) => ({ interruptId: id, status: "resolved", payload: { approved } });
    return this.run({ resume: this.agent.pendingInterrupts.map(entry) });
  }

  supply(value) {
    const toolCallId = this.agent.messages.findLast(message => message.toolCalls).toolCalls.at(-1).id;
    this.agent.addMessage({ id: crypto.randomUUID(), role: "tool", toolCallId, content: JSON.stringify(value) });
    return this.run();
  }

  // After RUN_ERROR this client still holds the interrupts that it has answered, and wants them answered again.
  regenerate() {
    if (this.agent.pendingInterrupts.length) return this.decide(true);
    const { messages } = this.agent;
    this.agent.setMessages(messages.slice(0, messages.findLastIndex(({ role }) => role === "user") + 1));
    return this.run();
  }

  leave = () => this.agent.abortRun();
  comeBack = () => this.run();
  reload = () => this.run();

  shown() {
    const { messages, pendingInterrupts } = this.agent;
    const stateOf = id => {
      const result = messages.find(message => message.toolCallId === id);
      if (result) return result.content.includes("denied") ? "denied" : "done";
      return pendingInterrupts.some(({ toolCallId }) => toolCallId === id) ? "approve?" : "open";
    };
    return messages.flatMap(({ role, content, toolCalls = [] }) => {
      const text = Array.isArray(content) ? content.map(part => part.text ?? "[file]").join(" ") : content;
      const calls = toolCalls.map(({ id, function: call }) => `${call.name} ${compact(call.arguments)} ${stateOf(id)}`);
      return [...(text && role !== "tool" ? [`${role}: ${text}`] : []), ...calls];
    });
  }
}

class AiSdk {
  constructor(url, id, ai) {
    this.address = `${url}/ai-sdk/${id}`;
    this.partials = [];
    this.progress = [];
    this.toolCalls = [];
    this.ai = ai;
    const state = {
      status: "ready",
      messages: [],
      pushMessage: message => (state.messages = [...state.messages, structuredClone(message)]),
      popMessage: () => (state.messages = state.messages.slice(0, -1)),
      replaceMessage: (at, message) => (state.messages = state.messages.with(at, structuredClone(message))),
      snapshot: value => structuredClone(value),
    };
    this.chat = new (class extends ai.AbstractChat {})({
      id,
      state,
      transport: new ai.DefaultChatTransport({ api: `${url}/ai-sdk` }),
      sendAutomaticallyWhen: chat =>
        ai.lastAssistantMessageIsCompleteWithToolCalls(chat) || ai.lastAssistantMessageIsCompleteWithApprovalResponses(chat),
      onToolCall: ({ toolCall }) => void this.toolCalls.push(toolCall),
      onData: ({ type, data }) => (type === "data-output" ? this.partials.push(data) : this.progress.push(data.message)),
      onFinish: () => (this.finished = true),
    });
  }

  get error() {
    return this.chat.error?.message;
  }

  say(text, png) {
    const files = png ? [{ type: "file", mediaType: "image/png", url: `data:image/png;base64,${png}` }] : [];
    return this.chat.sendMessage({ text, files });
  }

  async sentByItself(answer) {
    this.finished = false;
    await answer();
    await until(() => this.finished);
  }

  decide(approved) {
    const waiting = this.chat.lastMessage.parts.filter(({ state }) => state === "approval-requested");
    const answer = ({ approval }) => this.chat.addToolApprovalResponse({ id: approval.id, approved });
    return this.sentByItself(() => Promise.all(waiting.map(answer)));
  }

  supply(output) {
    const [{ toolName, toolCallId }] = this.toolCalls.splice(0);
    return this.sentByItself(() => this.chat.addToolOutput({ tool: toolName, toolCallId, output }));
  }

  regenerate = () => this.chat.regenerate();
  leave = () => this.chat.stop();
  comeBack = () => this.chat.resumeStream();

  async reload() {
    const messages = await (await fetch(`${this.address}/messages`)).json();
    this.chat.messages = await this.ai.validateUIMessages({ messages });
    await this.chat.resumeStream();
  }

  shown() {
    const states = { "output-available": "done", "output-denied": "denied", "approval-requested": "approve?" };
    return this.chat.messages.flatMap(({ role, parts }) => {
      if (role === "user") return `user: ${parts.map(part => part.text ?? "[file]").reverse().join(" ")}`;
      const discarded = at => parts[at + 1]?.type === "data-discarded";
      return parts.flatMap((part, at) => {
        if (part.toolCallId) return `${part.type.slice(5)} ${JSON.stringify(part.input)} ${states[part.state] ?? "open"}`;
        if (part.type === "data-output") return `${role}: ${JSON.stringify(part.data)}`;
        return part.text && !discarded(at) ? `${part.type === "text" ? role : part.type}: ${part.text}` : [];
      });
    });
  }
}

let client;
let running;
const verbs = {
  open: async (kind, url, thread) => {
    client = kind === "ag-ui" ? new AgUi(url, thread) : new AiSdk(url, thread, await import(kind));
  },
  begin: (verb, ...rest) => void (running = client[verb](...rest)),
  finish: () => running,
  waitFor: text => until(() => client.shown().at(-1)?.endsWith(text)),
};

// A client only warns of an event that it cannot place.
const complaints = [];
console.warn = console.error = (...words) => complaints.push(words.join(" "));
for await (const line of createInterface({ input: process.stdin })) {
  const [verb, ...rest] = JSON.parse(line);
  await (verbs[verb] ?? client[verb].bind(client))(...rest);
  const { error = null, partials, progress } = client;
  console.log(JSON.stringify({ shown: client.shown(), error, partials, progress, complaints: complaints.splice(0) }));
}
