// The review page's keys. As in a spreadsheet, to type is to replace the value, so no letter is a command.

const SCROLL_STEP = 120;

function keyName(event) {
  const hasControl = (event.ctrlKey || event.metaKey) && !event.getModifierState("AltGraph");
  const isCharacter = [...event.key].length === 1;
  const hasShift = event.shiftKey && (hasControl || !isCharacter);
  const key = hasControl && isCharacter ? event.key.toLowerCase() : event.key;
  return `${hasControl ? "Control+" : ""}${hasShift ? "Shift+" : ""}${key}`;
}

function scrollDocument(across, down) {
  const pane = one(".shows-pages .pages") ?? one(".text");
  pane.scrollBy(across * SCROLL_STEP, down * SCROLL_STEP);
}

// An action that gives `false` leaves the key to the browser.
const KEYS_ANYWHERE = {
  "Control+z": commands.undo,
  "Control+Shift+z": commands.redo,
  "Control+y": commands.redo,
  ArrowRight: commands.next,
  ArrowLeft: commands.previous,
  "/": () => filter.box.select(),
  "?": commands.help,
};

const KEYS_AT_A_VALUE = {
  Enter: commands.accept,
  "Shift+Enter": commands.acceptAll,
  "Control+Enter": commands.addItem,
  "Control+Delete": commands.removeItem,
  "Control+Backspace": commands.removeItem,
  " ": commands.edit,
  F2: commands.edit,
  Delete: () => editor.open(""),
  Backspace: () => editor.open(""),
  ArrowDown: () => stepValue(currentRow(), 1),
  ArrowUp: () => stepValue(currentRow(), -1),
  PageDown: () => turnPage(shownCard(), 1),
  PageUp: () => turnPage(shownCard(), -1),
  "Shift+ArrowDown": () => scrollDocument(0, 1),
  "Shift+ArrowUp": () => scrollDocument(0, -1),
  "Shift+ArrowRight": () => scrollDocument(1, 0),
  "Shift+ArrowLeft": () => scrollDocument(-1, 0),
  ">": () => zoom(shownCard(), 1),
  "<": () => zoom(shownCard(), -1),
  "Control+ ": () => switchView(shownCard()),
};

const KEYS_IN_THE_EDITOR = {
  Enter: commands.accept,
  Tab: commands.accept,
  Escape: () => editor.cancel(),
  ArrowDown: () => editor.stepChoice(1),
  ArrowUp: () => editor.stepChoice(-1),
};

const KEYS_IN_THE_FILTER = {
  Enter: () => currentRow()?.focus(),
  ArrowDown: () => currentRow()?.focus(),
};

function actionFor(event) {
  const name = keyName(event);
  if (event.target === filter.box) return KEYS_IN_THE_FILTER[name];
  if (event.target.closest(".editor")) return KEYS_IN_THE_EDITOR[name];
  const pressesAButton = event.target.matches("button, summary") && ["Enter", " "].includes(name);
  if (pressesAButton || !currentRow()) return KEYS_ANYWHERE[name];
  return KEYS_ANYWHERE[name] ?? KEYS_AT_A_VALUE[name] ?? startTyping(name);
}

// The key is left to the browser, which types it into the box that now has the focus. So do dead keys and pasting.
function startTyping(name) {
  const types = [...name].length === 1 || ["Dead", "Process", "Control+v"].includes(name);
  return () => {
    if (types) editor.open("");
    return false;
  };
}

addEventListener("keydown", event => {
  if (event.isComposing || one("#help").open) return;
  if (event.altKey && event.key.startsWith("Arrow")) return; // The browser's own back and forward.
  // A key that is held down must not accept what nobody has seen.
  if (event.repeat && event.key === "Enter") return event.preventDefault();
  const action = actionFor(event);
  if (action && action() !== false) event.preventDefault();
});
