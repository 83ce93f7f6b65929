// From the server's events to a message.

async function* chunksOf(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let piece = await reader.read(); !piece.done; piece = await reader.read()) {
    const frames = (rest + piece.value).split("\n\n");
    rest = frames.pop();
    if (frames.includes("data: [DONE]")) rest = null;
    yield frames.filter(frame => frame.startsWith("data: {")).map(frame => JSON.parse(frame.slice(6)));
    if (rest === null) return;
  }
  throw new Error("The connection was lost. The answer is not: reload the page.");
}

function takeChunk(message, { type, ...chunk }) {
  const { parts } = message;
  const id = chunk.toolCallId ?? chunk.data?.toolCallId;
  const call = parts.findLast(part => id && part.toolCallId === id);
  const actions = {
    "start-step": () => parts.push({ type: "step-start" }),
    "text-start": () => parts.push({ type: "text", text: "" }),
    "reasoning-start": () => parts.push({ type: "reasoning", text: "" }),
    "text-delta": () => (parts.findLast(part => part.type === "text").text += chunk.delta),
    "reasoning-delta": () => (parts.findLast(part => part.type === "reasoning").text += chunk.delta),
    "tool-input-start": () => parts.push({ type: `tool-${chunk.toolName}`, toolCallId: id, state: "input-streaming" }),
    "tool-input-available": () => Object.assign(call, chunk, { state: "input-available" }),
    "tool-input-error": () => Object.assign(call, chunk, { state: "output-error" }),
    "tool-approval-request": () => Object.assign(call, { state: "approval-requested", approval: { id: chunk.approvalId } }),
    "tool-output-available": () => Object.assign(call, chunk, { state: "output-available" }),
    "tool-output-error": () => Object.assign(call, chunk, { state: "output-error" }),
    "tool-output-denied": () => (call.state = "output-denied"),
    "data-progress": () => (call.progress = chunk.data.message),
    "data-discarded": () => parts.splice(parts.findLastIndex(part => part.type === "step-start") + 1),
    "data-output": () => (message.parts = [...parts.filter(part => part.type !== type), { type, ...chunk }]),
    finish: () => (message.metadata = chunk.messageMetadata),
    error: () => {
      throw new Error(chunk.errorText);
    },
  };
  actions[type]?.();
}
