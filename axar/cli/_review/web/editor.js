// The box in which a value is corrected. It opens inside the value's row.

const editor = {
  // What was picked or chosen. As long as the box holds its text, it is read exactly and keeps its place.
  chosen: null,

  get isOpen() {
    return Boolean(one(".editor"));
  },

  // With `text`, that replaces the value. Without, the value is there to be changed.
  open(text) {
    const row = currentRow();
    if (row?.dataset.text === undefined) return false;
    if (!this.isOpen) {
      const box = element("textarea", { rows: 1, dir: "auto", spellcheck: false, ariaLabel: row.dataset.title });
      box.value = row.dataset.text;
      row.append(element("div", { className: "editor" }, box, element("div"), element("p", { role: "status" })));
      this.chosen = null;
      this.offer(JSON.parse(row.dataset.choices ?? "[]").map(([choice, why]) => ({ text: choice, why })));
      this.tell("Enter saves, Esc cancels. You can also click or drag over the document.");
    }
    const box = one(".editor textarea");
    box.value = text ?? box.value;
    box.focus();
    box.setSelectionRange(box.value.length, box.value.length);
    one(".editor").scrollIntoView({ block: "nearest" });
    return true;
  },

  close() {
    one(".editor")?.remove();
    showPicked([]);
  },

  cancel() {
    this.close();
    currentRow().focus();
  },

  tell(text, isProblem = false) {
    Object.assign(one(".editor p"), { textContent: text, className: isProblem ? "problem" : "" });
  },

  offer(choices) {
    const buttons = choices.map(choice => {
      const button = element("button", { tabIndex: -1, dir: "auto" }, choice.text || "none");
      if (choice.why) button.append(element("small", {}, choice.why));
      button.onclick = () => this.choose(choice, button);
      return button;
    });
    one(".editor div").replaceChildren(...buttons);
  },

  choose(choice, button) {
    this.open(choice.text);
    this.chosen = choice;
    all(".editor button").forEach(each => each.setAttribute("aria-pressed", each === button));
    showPicked(choice.boxes ?? []);
  },

  // Says whether there was anything to choose from.
  stepChoice(step) {
    const buttons = all(".editor button");
    const at = buttons.findIndex(button => button.ariaPressed === "true");
    buttons.at(at < 0 ? Math.min(step, 0) : (at + step) % buttons.length)?.click();
    return buttons.length > 0;
  },

  async save() {
    const row = currentRow();
    const text = one(".editor textarea").value;
    const chosen = this.chosen?.text === text ? this.chosen : null;
    const isUnchanged = text === row.dataset.text && !row.matches(".spare, .heading");
    try {
      if (isUnchanged) return await acceptCurrent();
      const entered = { text, is_exact: Boolean(chosen), place: chosen?.place };
      await settle("type", entered, `Saved: ${row.dataset.title} is ${text.slice(0, 80) || "empty"}.`);
    } catch (failure) {
      await this.recover(failure, pathOf(row), text);
    }
  },

  // What was typed is never lost, whatever went wrong.
  async recover(failure, path, text) {
    if (failure.status === 409) await look({ path });
    const isStillThere = `${pathOf(currentRow())}` === `${path}`;
    if (!isStillThere || !this.open(text)) throw failure;
    this.tell(failure.message, true);
    if (failure.choices?.length) this.offer(failure.choices.map(choice => ({ text: choice })));
  },
};

addEventListener("focusin", ({ target }) => {
  if (target.matches(".row") && !one(".editor", target)) editor.close();
});

addEventListener("dblclick", ({ target }) => {
  if (target.closest(".row") && !target.closest("button, .editor")) editor.open();
});
