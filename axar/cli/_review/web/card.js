// A card's values and their evidence: each lights up the other, and brings it into the window.

const ZOOMS = [0.5, 0.75, 1, 1.5, 2.25, 3.5];
// A page is not enlarged further, unless the person zooms.
const WIDEST_PAGE = 900;
const WIDEST_STRIP = 520;

function linkedTo(row) {
  return all(`[data-n~="${row.dataset.n}"]`, row.closest("article"));
}

function rowOf(target) {
  const from = target.closest?.("[data-n]");
  const number = from?.dataset.n.split(" ")[0];
  return from ? one(`.row[data-n="${number}"]`, from.closest("article")) : null;
}

// A value of a list's item that has no evidence most likely stands beside the rest of that item.
function besideIt(row) {
  if (linkedTo(row).some(item => item.matches("mark, rect"))) return [];
  const neighbours = row.matches(".list .object .row") ? all(":scope > .row", row.parentElement) : [];
  return neighbours.flatMap(linkedTo).filter(item => item.matches("mark, rect"));
}

function lightUp(row) {
  all(".on, .beside").forEach(item => item.classList.remove("on", "beside"));
  linkedTo(row).forEach(item => item.classList.add("on"));
  besideIt(row).forEach(item => item.classList.add("beside"));
}

async function showEvidence(row) {
  lightUp(row);
  const card = row.closest("article");
  const linked = [...linkedTo(row), ...all(".beside", card)];
  const reason = linked.find(item => item.matches("li"));
  if (reason) centre(reason, reason.parentElement);

  const box = linked.find(item => item.matches("rect"));
  const mark = linked.find(item => item.matches("mark"));
  // Evidence may have no box, as in the text of a mail, or stand on a page that is not in the report.
  if (mark && one("figure", card) && !one(".document", card).dataset.chosen) showPages(card, Boolean(box));
  const target = one(".shows-pages", card) ? box : mark;
  if (box) await showPage(box.closest("figure"));
  if (!row.matches(".on") || !row.isConnected) return; // The person has gone on while the picture loaded.
  row.dispatchEvent(new Event("evidence", { bubbles: true }));
  if (!target) return;
  centre(target, target.closest(".pane"));
  target.scrollIntoView({ block: "nearest", inline: "nearest" });
}

// What is already well in view stays where it is, so that the page does not jump at each step.
function centre(item, pane) {
  const inner = item.getBoundingClientRect();
  const outer = pane.getBoundingClientRect();
  const margin = pane.matches(".pane") ? outer.height / 8 : 0;
  if (inner.top < outer.top + margin || inner.bottom > outer.bottom - margin) {
    pane.scrollTop += inner.top - outer.top - Math.max(0, outer.height - inner.height) / 2;
  }
  if (inner.left < outer.left || inner.right > outer.right) {
    pane.scrollLeft += inner.left - outer.left - Math.max(0, outer.width - inner.width) / 2;
  }
}

async function showPage(figure) {
  const card = figure.closest("article");
  all("figure", card).forEach(each => (each.hidden = each !== figure));
  const counter = one(".tools output", card);
  if (counter) counter.value = `page ${figure.dataset.page}`;
  const picture = one("img", figure);
  picture.loading = "eager";
  // A picture that fails to load shows its own sign, and the text is still there.
  await picture.decode().catch(() => {});
  fit(picture);
}

function fit(picture) {
  const isStrip = picture.naturalHeight > 1.6 * picture.naturalWidth;
  picture.parentElement.style.setProperty("--fit", `${isStrip ? WIDEST_STRIP : WIDEST_PAGE}px`);
}

function turnPage(card, step) {
  const figures = all("figure", card);
  const figure = figures[figures.findIndex(each => !each.hidden) + step];
  if (!figure) return;
  showPage(figure);
  figure.parentElement.scrollTop = 0;
}

function showPages(card, shows) {
  one(".document", card).classList.toggle("shows-pages", shows);
  one("[data-switches]", card).setAttribute("aria-pressed", !shows);
}

function switchView(card) {
  if (!one("figure", card)) return;
  one(".document", card).dataset.chosen = "yes";
  showPages(card, !one(".shows-pages", card));
  const row = one(".row.on", card);
  if (row) showEvidence(row);
}

// The review page keeps one zoom for all documents, and the report one for each card.
function zoom(card, step) {
  const pane = one(".pages", card);
  if (!pane) return;
  const holder = card.closest("#card") ?? card;
  const before = Number(holder.style.getPropertyValue("--zoom") || 1);
  const after = ZOOMS[ZOOMS.indexOf(before) + step] ?? before;
  const middle = (pane.scrollTop + pane.clientHeight / 2) / pane.scrollHeight;
  holder.style.setProperty("--zoom", after);
  pane.scrollTop = middle * pane.scrollHeight - pane.clientHeight / 2;
  pane.scrollLeft = (pane.scrollWidth - pane.clientWidth) / 2;
  const box = one("figure:not([hidden]) rect.on", card);
  if (box) centre(box, pane);
}

function stepValue(row, step) {
  const rows = all(".row", row.closest("article"));
  rows[rows.indexOf(row) + step]?.focus();
}

addEventListener("focusin", ({ target }) => {
  if (target.matches(".row")) showEvidence(target);
});

document.addEventListener("load", ({ target }) => target.matches?.("figure img") && fit(target), true);

addEventListener("click", ({ target }) => {
  const card = target.closest("article");
  if (!card) return;
  const { turns, zooms, switches } = target.dataset;
  if (turns) turnPage(card, Number(turns));
  if (zooms) zoom(card, Number(zooms));
  if (switches !== undefined) switchView(card);
  if (target.closest(".reasons [data-n]")) rowOf(target).focus();
});

// The tools must not take the focus from the value that the person is at.
addEventListener("mousedown", event => {
  if (event.target.closest(".tools")) event.preventDefault();
});
