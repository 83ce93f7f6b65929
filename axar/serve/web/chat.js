// The page. The thread's id is in the address, so a reload comes back to it.

const randomId = () => Array.from(crypto.getRandomValues(new Uint32Array(3)), part => part.toString(36)).join("");
if (!location.hash) history.replaceState(null, "", `#${randomId()}`);
const thread = decodeURIComponent(location.hash.slice(1));
const address = `ai-sdk/${encodeURIComponent(thread)}`;
const box = one("textarea");
const picker = one("input[type=file]");
let messages = [];

function draw({ onlyLast = false } = {}) {
  const main = one("main");
  const isAtEnd = main.scrollHeight - main.scrollTop - main.clientHeight < 60;
  if (onlyLast) one("#messages").lastChild.replaceWith(drawMessage(messages.at(-1)));
  else one("#messages").replaceChildren(...messages.map(drawMessage));
  if (isAtEnd || !onlyLast) main.scrollTop = main.scrollHeight;
}

const isBusy = () => document.body.ariaBusy === "true";

function showBusy(busy) {
  document.body.ariaBusy = busy;
  one("#send").hidden = busy;
  one("#stop").hidden = !busy;
  one("#again").hidden = busy || !messages.length;
}

async function whileBusy(work) {
  if (isBusy()) return;
  showBusy(true);
  one("#problem").textContent = "";
  await work().catch(error => (one("#problem").textContent = error.message));
  showBusy(false);
}

async function request(path, body) {
  const post = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(path, body && post);
  if (response.ok) return response;
  const said = jsonOrText(await response.text());
  throw Object.assign(new Error(said.message ?? said), { isRefusal: true });
}

async function follow(response) {
  if (response.status === 204) return;
  for await (const chunks of chunksOf(response)) {
    for (const chunk of chunks) {
      if (chunk.messageId) {
        messages = [...messages.filter(({ id }) => id !== chunk.messageId), { id: chunk.messageId, role: "assistant", parts: [] }];
        draw();
      }
      takeChunk(messages.at(-1), chunk);
    }
    draw({ onlyLast: true });
  }
}

async function load() {
  messages = await (await request(`${address}/messages`)).json();
  draw();
}

// The server has the history, so only the last turn is sent.
async function send(trigger = "submit-message") {
  draw();
  const lastTurn = messages.slice(messages.findLastIndex(({ role }) => role === "user"));
  try {
    await follow(await request("ai-sdk", { id: thread, messages: lastTurn, trigger }));
  } catch (error) {
    if (error.isRefusal) await load();
    throw error;
  }
}

function answerCall(part, answer) {
  whileBusy(async () => {
    Object.assign(part, answer);
    if (messages.at(-1).parts.some(waits)) return draw();
    await send();
  });
}

function filePart(file) {
  return new Promise((resolve, reject) => {
    const reader = Object.assign(new FileReader(), { onerror: () => reject(reader.error) });
    reader.onload = () => resolve({ type: "file", filename: file.name, mediaType: file.type, url: reader.result });
    reader.readAsDataURL(file);
  });
}

async function say() {
  const text = box.value;
  const parts = [...(await Promise.all([...picker.files].map(filePart))), { type: "text", text }];
  // A new message denies the calls that wait.
  messages.at(-1)?.parts.filter(waits).forEach(part => (part.state = "output-denied"));
  messages.push({ id: randomId(), role: "user", parts });
  box.form.reset();
  picker.onchange();
  await send().catch(error => {
    if (error.isRefusal) box.value ||= text;
    throw error;
  });
}

box.form.onsubmit = event => {
  event.preventDefault();
  if (box.value.trim() || picker.files.length) whileBusy(say);
};
box.onkeydown = event => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  box.form.requestSubmit();
};
picker.onchange = () => (one("#attach").textContent = picker.files.length ? `Attached: ${picker.files.length}` : "Attach");
one("#attach").onclick = () => picker.click();
one("#stop").onclick = () => request(`${address}/stop`, {});
one("#new").onclick = () => (location.hash = randomId());
one("#again").onclick = () =>
  whileBusy(() => {
    messages = messages.slice(0, messages.findLastIndex(({ role }) => role === "user") + 1);
    return send("regenerate-message");
  });
addEventListener("hashchange", () => location.reload());

whileBusy(async () => {
  await load();
  await follow(await request(`${address}/stream`));
});
