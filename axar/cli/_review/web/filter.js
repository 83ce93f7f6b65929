"use strict";
// The buttons and the box at the top. What they hold is kept in the address, so that it outlasts a reload.

const one = (selector, within = document) => within.querySelector(selector);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function remembered(name) {
  return new URLSearchParams(location.hash.slice(1)).get(name);
}

function remember(name, value) {
  const kept = new URLSearchParams(location.hash.slice(1));
  if (value) kept.set(name, value);
  else kept.delete(name);
  history.replaceState(null, "", `#${kept}`);
}

// Without case, accents, spacing and punctuation. `job_file.searchable` does the same for the review page.
function searchable(text) {
  const lower = text.toUpperCase().toLowerCase().replaceAll("ς", "σ");
  return lower.normalize("NFKD").replace(/[^\p{L}\p{N}]+/gu, "");
}

const filter = {
  box: one("nav input"),
  buttons: all("nav button"),
  view: "",

  get words() {
    return this.box.value;
  },

  start(onChange) {
    const views = this.buttons.map(button => button.value);
    this.view = views.includes(remembered("view")) ? remembered("view") : views[0];
    this.box.value = remembered("words") ?? "";
    this.box.oninput = () => {
      remember("words", this.words);
      onChange();
    };
    one("body > header").onclick = ({ target }) => {
      const button = target.closest("button[value]");
      if (!button) return;
      this.view = button.value;
      remember("view", this.view);
      onChange();
    };
  },

  // `counts` has the number for each button, and `here` is how many documents the chosen one shows.
  show(counts, here) {
    for (const button of this.buttons) {
      const count = counts[button.value] ?? 0;
      const isChosen = button.value === this.view;
      button.hidden = Boolean(button.className) && !count && !isChosen;
      button.setAttribute("aria-pressed", isChosen);
      one("b", button).textContent = count.toLocaleString("en");
    }
    one("#elsewhere").replaceChildren(...this.hitsElsewhere(counts, here));
  },

  hitsElsewhere(counts, here) {
    if (!searchable(this.words) || here === counts.all) return [];
    const others = this.buttons.filter(({ className, value }) => className && value !== this.view && counts[value]);
    const links = others.map(({ value, dataset }) => element("button", { value }, `${counts[value]} under ${dataset.label}`));
    return [here ? "Not all hits are here:" : "No hits here, but", ...links];
  },
};
