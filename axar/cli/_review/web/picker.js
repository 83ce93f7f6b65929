// Taking a value from the document: by a click on a word, a drag over a page, or a selection of the text.

// Up to this many pixels, a drag is a click with an unsteady hand.
const WOBBLE = 4;

function drawBox(figure, [left, top, right, bottom]) {
  const box = document.createElementNS("http://www.w3.org/2000/svg", "rect");
  const attributes = { class: "picked", x: left, y: top, width: right - left, height: bottom - top };
  Object.entries(attributes).forEach(([name, value]) => box.setAttribute(name, value));
  one("svg", figure).append(box);
}

function showPicked(boxes) {
  all("rect.picked").forEach(box => box.remove());
  for (const [number, ...edges] of boxes) {
    const figure = one(`figure[data-page="${number}"]`);
    if (figure) drawBox(figure, edges);
  }
  drawLoupe();
}

// The value goes into the editor, and Enter saves it. A stray click thus changes nothing.
async function pick(pointing) {
  const row = currentRow();
  showPicked([]);
  if (row?.dataset.text === undefined) return say("First choose the value that you want to correct.");
  const picks = await post("pick", { stop: page.stop, path: pathOf(row), ...pointing });
  if (row !== currentRow()) return;
  if (!picks.length) {
    (one(".editor textarea") ?? row).focus({ preventScroll: true });
    return say("No text was read there. Type the value instead.");
  }
  editor.open();
  editor.offer(picks.length > 1 ? picks : []);
  editor.choose(picks[0], one(".editor button"));
  editor.tell(picks.length > 1 ? "↑ and ↓ choose, Enter saves, Esc cancels." : "Enter saves, Esc cancels.");
}

function areaBetween(figure, start, end) {
  const frame = figure.getBoundingClientRect();
  const isClick = Math.hypot(end.clientX - start.clientX, end.clientY - start.clientY) <= WOBBLE;
  const points = isClick ? [start] : [start, end];
  const across = points.map(point => (point.clientX - frame.left) / frame.width);
  const down = points.map(point => (point.clientY - frame.top) / frame.height);
  return [Math.min(...across), Math.min(...down), Math.max(...across), Math.max(...down)];
}

// A finger that moves scrolls the page, and the browser then cancels the pointer.
addEventListener("pointerdown", start => {
  const figure = start.target.closest("figure");
  if (!figure || start.button) return;
  const dragging = new AbortController();
  const listen = (type, listener) => addEventListener(type, listener, { signal: dragging.signal });
  listen("pointermove", now => showPicked([[figure.dataset.page, ...areaBetween(figure, start, now)]]));
  listen("pointercancel", () => {
    dragging.abort();
    showPicked([]);
  });
  listen("pointerup", end => {
    dragging.abort();
    pick({ area: [Number(figure.dataset.page), ...areaBetween(figure, start, end)] });
  });
});

function wordAround(text, offset) {
  const start = offset - text.slice(0, offset).match(/\S{0,200}$/)[0].length;
  return [start, text.slice(start).match(/^\S*/)[0]];
}

addEventListener("click", ({ target }) => {
  if (!target.closest(".text") || target.matches("summary") || !getSelection().rangeCount) return;
  const range = getSelection().getRangeAt(0);
  const excerpt = range.startContainer.parentElement.closest("[data-start]");
  if (!excerpt) return;
  const text = excerpt.textContent;
  const [start, selection] = range.collapsed ? wordAround(text, range.startOffset) : [range.startOffset, `${range}`];
  // The server counts characters, and JavaScript counts some of them twice.
  pick({ selection, near: Number(excerpt.dataset.start) + [...text.slice(0, start)].length });
});
