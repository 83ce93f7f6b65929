// The review page shows one card. The server holds all that matters, and says what to show after each change.

const page = {
  stop: JSON.parse(remembered("stop") ?? "null"),
  version: null,
  // How many requests and changes are under way.
  busy: 0,
  looks: 0,
  // Each step has a stop, a path, and the versions before and after. They outlast a reload of this tab.
  steps: JSON.parse(sessionStorage.getItem(location.pathname) ?? '{"done": [], "undone": []}'),
};

const shownCard = () => one("#card article");
const currentRow = () => one(".row.on");
const pathOf = row => JSON.parse(row.dataset.path);
const rowAt = path => all(".row[data-path]").find(row => `${pathOf(row)}` === `${path}`);

class Failure extends Error {
  constructor(status, { message, choices }) {
    super(message);
    Object.assign(this, { status, choices });
  }
}

async function post(name, data) {
  const request = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(data) };
  const response = await fetch(name, request).catch(() => {
    throw new Failure(0, { message: "Not saved: axar review is no longer running. Start it again, and open its new address." });
  });
  const isJson = response.headers.get("Content-Type")?.includes("json");
  const body = isJson ? await response.json() : { message: await response.text() };
  if (!response.ok) throw new Failure(response.status, body);
  return body;
}

// An error stays until there is something else to say.
function say(text, isError = false) {
  const said = one("#said");
  said.textContent = text;
  said.className = isError ? "error" : "";
  clearTimeout(say.timer);
  if (!isError) say.timer = setTimeout(() => (said.textContent = ""), 1500 + 40 * text.length);
}

addEventListener("unhandledrejection", ({ reason }) => say(reason.message, true));

// Show a stop, or one that is reached from it. The focus goes to `path`, or else to what needs a person first.
async function look({ path, keepsFocus, ...asked } = {}) {
  const number = ++page.looks;
  const wasFiltering = document.activeElement === filter.box;
  const seen = await whileBusy(post("look", { view: filter.view, words: filter.words, stop: page.stop, ...asked }));
  if (number !== page.looks) return; // A later one has been asked for.
  const isSameRow = seen.stop?.[0] === page.stop?.[0];
  page.stop = seen.stop;
  page.version = seen.version;
  remember("stop", seen.stop && JSON.stringify(seen.stop));

  filter.show(seen.counts, seen.hits);
  one("#progress").innerHTML = seen.progress;
  one("#list").innerHTML = seen.list;
  one("#list [aria-current]")?.scrollIntoView({ block: "nearest" });
  showCard(seen.card, isSameRow);
  const row = (path && rowAt(path)) || waitingRows()[0] || one(".row[data-path]");
  // What a person has begun to type into the filter must not go on in a value.
  const hasBegunFiltering = !wasFiltering && document.activeElement === filter.box;
  if (!keepsFocus && !hasBegunFiltering) row?.focus();
  else if (row) showEvidence(row);
  if (seen.notices.length) say(seen.notices.join(" "));
  if (seen.upcoming) new Image().src = seen.upcoming;
}

// After a change the pictures stay, and each part keeps how far it is scrolled.
function showCard(html, isSameRow) {
  const old = shownCard();
  const fresh = element("template", { innerHTML: html }).content.firstElementChild;
  const pictures = card => `${all("img", card).map(picture => picture.getAttribute("src"))}`;
  if (!old || !isSameRow || !fresh.matches("article") || pictures(old) !== pictures(fresh)) {
    one("#card").replaceChildren(fresh);
    return;
  }
  old.className = fresh.className;
  const parts = ".head, .values, .text, svg";
  const replacements = all(parts, fresh);
  all(parts, old).forEach((part, at) => {
    const top = part.scrollTop;
    part.replaceChildren(...replacements[at].childNodes);
    part.scrollTop = top;
  });
}

function waitingRows() {
  return all(".row[data-turn]").sort((first, second) => first.dataset.turn - second.dataset.turn);
}

async function whileBusy(work) {
  document.body.ariaBusy = ++page.busy > 0;
  try {
    return await work;
  } finally {
    document.body.ariaBusy = --page.busy > 0;
  }
}

// One thing at a time: a key that is pressed before the next value is shown must not accept it unseen.
async function alone(work) {
  if (page.busy) return;
  try {
    await whileBusy(work());
  } catch (failure) {
    if (failure.status === 409) await look();
    say(failure.message, true);
  }
}

async function change(action, more = {}) {
  const step = { stop: page.stop, path: more.path, before: page.version };
  const { version } = await post("change", { stop: page.stop, version: page.version, action, ...more });
  page.version = version;
  if (version === step.before) return;
  page.steps = { done: [...page.steps.done.slice(-999), { ...step, after: version }], undone: [] };
  keepSteps();
}

function keepSteps() {
  sessionStorage.setItem(location.pathname, JSON.stringify(page.steps));
}

// Make a change to the current value, and go on to the next that needs a person.
async function settle(action, more, message) {
  const path = pathOf(currentRow());
  const wasWaiting = waitingRows().length > 0;
  await change(action, { path, ...more });
  say(message);
  await look({ path });
  const rows = all(".row[data-path]:not(.heading, .spare)");
  const following = rows[rows.indexOf(currentRow()) + 1];
  if (waitingRows().length) waitingRows()[0].focus();
  else if (wasWaiting || page.stop[1] || !following) await look({ move: "open" });
  else following.focus();
}

async function retrace(from, to, word) {
  const step = page.steps[from].pop();
  if (!step) return say(`There is nothing to ${word}.`);
  keepSteps();
  await post("change", { stop: step.stop, version: step.after, action: "restore", to: step.before });
  page.steps[to].push({ ...step, before: step.after, after: step.before });
  keepSteps();
  await look({ stop: step.stop, path: step.path });
  say(word === "undo" ? "Undone." : "Done again.");
}

async function add(path) {
  await change("add", { path });
  await look({ path });
  const heading = currentRow();
  one(":scope > .parts .row", heading.parentElement)?.focus();
}

async function remove(path) {
  await change("remove", { path });
  await look({ path: rowAt(path.slice(0, -1)) ? path.slice(0, -1) : path });
  say("Removed. Ctrl Z brings it back.");
}

// The button for adding or removing that is nearest around the current value.
function buttonAround(selector) {
  const own = one(selector, currentRow());
  const groups = all(".list, .object").filter(group => group.contains(currentRow()));
  return own ?? groups.map(group => one(`:scope > .heading ${selector}`, group)).findLast(Boolean);
}

const commands = {
  accept: () => alone(() => (editor.isOpen ? editor.save() : acceptCurrent())),
  edit: () => editor.open(),
  acceptAll: () => alone(acceptAll),
  undo: () => alone(() => retrace("done", "undone", "undo")),
  redo: () => alone(() => retrace("undone", "done", "do again")),
  next: () => look({ move: "next" }),
  previous: () => look({ move: "previous" }),
  drawMore: () => look({ move: "open", draws_more: true }),
  help: () => (one("#help").open ? one("#help").close() : one("#help").showModal()),
  addItem: () => alone(addAfterCurrent),
  removeItem: () => buttonAround("[data-removes]")?.click(),
  reset: () => alone(reset),
};

async function acceptCurrent() {
  const row = currentRow();
  if (!row?.dataset.path) return;
  if (row.matches(".spare")) return editor.open();
  await settle("accept", {}, `Saved: ${row.dataset.title} is right.`);
}

async function acceptAll() {
  if (!page.stop) return;
  await change("accept_all");
  say("Saved: all of its values are right.");
  await look({ move: "open" });
}

async function addAfterCurrent() {
  const button = buttonAround("[data-adds]");
  if (!button) return one(".spare", currentRow().closest(".list") ?? shownCard())?.focus();
  const last = JSON.parse(button.dataset.adds);
  const index = pathOf(currentRow())[last.length - 1];
  await add(typeof index === "number" ? [...last.slice(0, -1), index + 1] : last);
}

async function reset() {
  one("#help").close();
  if (!page.stop) return;
  await change("reset");
  await look();
  say("This is the model's answer again.");
}

addEventListener("click", ({ target }) => {
  const { does, stop, adds, removes } = target.closest("button")?.dataset ?? {};
  if (does) commands[does]();
  if (stop) look({ stop: JSON.parse(stop) });
  if (adds) alone(() => add(JSON.parse(adds)));
  if (removes) alone(() => remove(JSON.parse(removes)));
});

// A button of the footer acts on the current value, so it must leave the focus there.
addEventListener("mousedown", event => {
  if (event.target.closest("footer > button")) event.preventDefault();
});

// Another tab, or another run of the job, may have changed it meanwhile.
addEventListener("focus", () => {
  const row = currentRow();
  if (!editor.isOpen && !page.busy && row?.dataset.path) look({ path: pathOf(row), keepsFocus: true });
});

filter.start(() => look({ stop: null, keepsFocus: document.activeElement === filter.box }));
look();
