// The list of runs, a page at a time, with its filters.

import { get, Refusal } from "./api.js";
import { el, find, keyed } from "./dom.js";
import * as format from "./format.js";
import { rowAfterKey } from "./keys.js";
import { poll } from "./poll.js";
import { go, link } from "./route.js";

const FILTERS = ["skill", "status", "batch"];
const REFRESH_MS = 1500;

export class RunList {
  #list = find("#runs");
  #form = find("#filters");
  #showRows = keyed(this.#list);
  #page = { runs: [], next: null };
  #route;
  #query;
  #stop;
  refresh;

  constructor() {
    const filter = () => go({ ...Object.fromEntries(new FormData(this.#form)), before: null });
    this.#form.addEventListener("input", filter);
    this.#form.addEventListener("submit", (event) => event.preventDefault());
    find("#newest").addEventListener("click", () => go({ before: null }));
    find("#older").addEventListener("click", () => go({ before: this.#page.next }));
    this.#list.addEventListener("keydown", (event) => {
      const rows = [...this.#list.querySelectorAll("a")];
      rows[rowAfterKey(event, rows.indexOf(event.target), rows.length)]?.focus();
    });
    this.#form.elements.skill.addEventListener("focus", suggestSkills, { once: true });
  }

  show(route) {
    this.#route = route;
    for (const name of FILTERS) this.#form.elements[name].value = route[name] ?? "";
    const given = [...FILTERS, "before"].filter((name) => route[name]);
    const query = String(new URLSearchParams(given.map((name) => [name, route[name].trim()])));
    if (query === this.#query) return this.#markCurrent();
    this.#query = query;
    this.#stop?.abort();
    const { signal } = (this.#stop = new AbortController());
    const step = async () => {
      this.#page = await get(`runs?${query}`, signal);
      this.#draw(query ? "No run fits these filters." : "No runs yet. `reyn run SKILL INPUT` starts one.");
      return REFRESH_MS;
    };
    this.#list.scrollTop = 0;
    this.refresh = poll(step, (error) => this.#fail(error), signal);
  }

  #fail(error) {
    if (!(error instanceof Refusal)) return;
    this.#page = { runs: [], next: null };
    this.#draw(error.message);
  }

  #draw(whenEmpty) {
    const { runs, next } = this.#page;
    const rows = runs.map((run) => [run.run_id, () => el("a.run", { "data-id": run.run_id })]);
    this.#showRows(runs.length ? rows : [[` ${whenEmpty}`, () => el("p.empty", {}, whenEmpty)]]);
    runs.forEach((run, index) => fill(this.#list.children[index], run));
    find("#pages").hidden = !next && !this.#route.before;
    find("#newest").disabled = !this.#route.before;
    find("#older").disabled = !next;
    this.#markCurrent();
  }

  #markCurrent() {
    const rows = [...this.#list.querySelectorAll("a")];
    const current = rows.find((row) => row.dataset.id === this.#route.run);
    for (const row of rows) {
      row.href = link({ run: row.dataset.id, visit: null });
      row.ariaCurrent = row === current ? "page" : null;
      row.tabIndex = row === (current ?? rows[0]) ? 0 : -1; // the list is one stop of the Tab key
    }
  }
}

function fill(row, run) {
  const spent = run.cost === null ? format.counted(run.calls, "call") : format.cost(run.cost);
  const note = `${format.ago(run.started)} · ${spent}`;
  if (row.dataset.shown === run.status + note) return;
  row.dataset.shown = run.status + note;
  row.replaceChildren(
    el("strong", {}, run.skill),
    format.badge(run.status),
    el("code", { title: run.run_id }, run.run_id),
    el("small", {}, note),
  );
}

async function suggestSkills() {
  const { skills } = await get("skills").catch(() => ({ skills: [] })); // the filter works without them
  find("#skills").replaceChildren(...skills.map(({ name }) => el("option", { value: name })));
}
