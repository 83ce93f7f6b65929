// The report: every card is on the page, and the filter hides some.

const cards = all("article");
let searchableCards;

function wordsOf(card) {
  const parts = all("h2 bdi, .value", card).map(part => part.textContent);
  const text = all(".text [data-start]", card).map(part => part.textContent);
  return [...parts, text.join("")].map(searchable).join(" ");
}

function applyFilter() {
  const words = searchable(filter.words);
  if (words) searchableCards ??= cards.map(wordsOf);
  const counts = { all: 0 };
  cards.forEach((card, at) => {
    const isHit = !words || searchableCards[at].includes(words);
    card.hidden = !isHit || !["all", card.className].includes(filter.view);
    if (!isHit) return;
    counts.all += 1;
    counts[card.className] = (counts[card.className] ?? 0) + 1;
  });
  const shown = counts[filter.view] ?? 0;
  filter.show(counts, shown);
  one("#shown").value = shown.toLocaleString("en");
}

function stepCard(step) {
  const shown = cards.filter(card => !card.hidden);
  const at = shown.indexOf(document.activeElement.closest("article"));
  const next = at < 0 ? shown.find(card => card.getBoundingClientRect().top > 0) : shown[at + step];
  if (!next) return;
  next.scrollIntoView();
  (one(".row[tabindex='0']", next) ?? one(".row", next) ?? next).focus({ preventScroll: true });
}

addEventListener("click", ({ target }) => {
  const row = rowOf(target);
  if (!row) return;
  row.focus();
  showEvidence(row);
});

addEventListener("keydown", event => {
  if (event.target === filter.box || event.ctrlKey || event.metaKey || event.altKey) return;
  const row = event.target.closest(".row");
  const card = event.target.closest("article");
  const actions = {
    "/": () => filter.box.focus(),
    j: () => stepCard(1),
    k: () => stepCard(-1),
    ArrowDown: row && (() => stepValue(row, 1)),
    ArrowUp: row && (() => stepValue(row, -1)),
    PageDown: card && one("[data-turns]", card) && (() => turnPage(card, 1)),
    PageUp: card && one("[data-turns]", card) && (() => turnPage(card, -1)),
    ">": card && (() => zoom(card, 1)),
    "<": card && (() => zoom(card, -1)),
  };
  if (!actions[event.key]) return;
  event.preventDefault();
  actions[event.key]();
});

filter.start(() => {
  applyFilter();
  scrollTo(0, 0);
});
applyFilter();
