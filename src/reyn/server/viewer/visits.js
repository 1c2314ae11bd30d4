// The list of a run's visits. Only the rows in sight are elements, so its length costs nothing.

import { el, keyed } from "./dom.js";
import * as format from "./format.js";
import { rowAfterKey } from "./keys.js";
import { go } from "./route.js";

const ROW_PX = 34;
const SPARE_ROWS = 10;
const FILTERS = {
  All: () => true,
  "Top level": (row) => !row.depth,
  "With trouble": (row) => row.rejected || !["finished", "running"].includes(row.status),
};

export class VisitList {
  #count = el("span.count");
  #filter = el(
    "select",
    { "aria-label": "Which visits", change: () => this.#refilter(true) },
    Object.keys(FILTERS).map((name) => el("option", {}, name)),
  );
  #sheet = el("div");
  #showRows = keyed(this.#sheet);
  #list = el("div.visits", { role: "listbox", tabindex: 0, "aria-label": "Visits" }, this.#sheet);
  #all = [];
  #rows = [];
  #longest = 0;
  #chosen;
  element = el("section", {}, el("header.bar", {}, el("h2", {}, "Visits"), this.#count, this.#filter), this.#list);

  constructor() {
    this.#list.addEventListener("scroll", () => this.#draw());
    this.#list.addEventListener("keydown", (event) => {
      const row = this.#rows[rowAfterKey(event, this.#chosenIndex(), this.#rows.length)];
      if (row) this.#choose(row);
    });
    new ResizeObserver(() => this.#refilter(true)).observe(this.#list);
  }

  show(rows, chosen) {
    const hasMoved = chosen.key !== this.#chosen;
    this.#chosen = chosen.key;
    if (rows !== this.#all) {
      this.#all = rows;
      this.#longest = rows.reduce((most, row) => Math.max(most, row.seconds ?? 0), 0.001);
      this.#count.textContent = format.number(rows.filter((row) => row.phase).length);
    }
    this.#refilter(hasMoved);
  }

  focus() {
    this.#list.focus({ preventScroll: true });
  }

  /** To choose the visit under way is to follow the run again. */
  #choose(row) {
    go({ visit: row === this.#all.at(-1) && !row.depth ? null : row.key });
  }

  #chosenIndex() {
    return this.#rows.findIndex((row) => row.key === this.#chosen);
  }

  #refilter(revealsChosen) {
    this.#rows = this.#all.filter(FILTERS[this.#filter.value]);
    this.#sheet.style.height = `${this.#rows.length * ROW_PX}px`;
    if (revealsChosen) {
      const [list, top] = [this.#list, this.#chosenIndex() * ROW_PX];
      list.scrollTop = Math.min(top, Math.max(list.scrollTop, top + ROW_PX - list.clientHeight));
    }
    this.#draw();
  }

  #draw() {
    const first = Math.max(0, Math.floor(this.#list.scrollTop / ROW_PX) - SPARE_ROWS);
    const rows = this.#rows.slice(first, first + Math.ceil(this.#list.clientHeight / ROW_PX) + 2 * SPARE_ROWS);
    this.#showRows(rows.map((row) => [JSON.stringify(row), () => this.#option(row)]));
    this.#list.removeAttribute("aria-activedescendant");
    rows.forEach((row, offset) => {
      const option = this.#sheet.children[offset];
      option.id = `visit-${first + offset}`;
      option.style.top = `${(first + offset) * ROW_PX}px`;
      option.style.setProperty("--share", (row.seconds ?? 0) / this.#longest);
      option.ariaSelected = row.key === this.#chosen;
      option.ariaPosInSet = first + offset + 1;
      option.ariaSetSize = this.#rows.length;
      if (row.key === this.#chosen) this.#list.setAttribute("aria-activedescendant", option.id);
    });
  }

  #option(row) {
    // Not on a click: a live row may be replaced before the button comes up.
    const choose = () => this.#choose(this.#all.find(({ key }) => key === row.key));
    const mark = el("span.mark", { "data-status": row.status, role: "img", "aria-label": row.status });
    const name = el(
      "span.name",
      {},
      row.label ?? format.phaseName(row.phase),
      row.phase && el("small", {}, place(row)),
    );
    const option = el("div.visit", { role: "option", title: row.key, mousedown: choose }, mark, name);
    option.style.height = `${ROW_PX}px`;
    option.style.setProperty("--depth", Math.min(row.depth, 6));
    if (row.rejected) option.append(el("span.badge", { "data-status": "rejected" }, `${row.rejected} rejected`));
    if (row.phase) option.append(el("span.share"), el("span.time", {}, format.duration(row.seconds)));
    return option;
  }
}

/** Its number in the run or, for a sub-skill's visit, the skill and the item. */
function place(row) {
  if (!row.depth) return row.phase === format.POST ? "" : `#${row.key.split(".").at(-1)}`;
  const item = row.key
    .split("/")
    .at(-2)
    .match(/(?:\.pre|^__post__)\.\d+\.([\d.]+)$/);
  return item ? `${row.skill} [${item[1]}]` : row.skill;
}
