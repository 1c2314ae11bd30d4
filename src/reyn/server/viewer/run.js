// One run, kept current: its heading, what it waits for, its graph, its visits and the chosen one in full.

import { get, Refusal, runPath } from "./api.js";
import { Detail } from "./detail.js";
import { el, keyed } from "./dom.js";
import * as format from "./format.js";
import { Graph } from "./graph.js";
import { Outline } from "./outline.js";
import { poll } from "./poll.js";
import { link } from "./route.js";
import { VisitList } from "./visits.js";
import { cancelButton, waitForms } from "./waits.js";

// A run that has ended is not asked for again.
const REFRESH_MS = { running: 250, paused: 1000, interrupted: 1000 };

export class RunPane {
  #stop = new AbortController();
  #heading = el("header.heading");
  #notices = el("div.waits");
  #showHeading = keyed(this.#heading);
  #showNotices = keyed(this.#notices);
  #back = el("a.back", {}, "← Runs");
  #graph = new Graph();
  #visits = new VisitList();
  #outline;
  #detail;
  #run;
  #chosen;
  #wake;

  constructor(id, onStatus) {
    const { signal } = this.#stop;
    this.id = id;
    this.#outline = new Outline(id);
    this.#detail = new Detail(id);
    const route = el("div.route", {}, this.#graph.element, this.#visits.element);
    const panes = el("div.panes", { hidden: "" }, route, this.#detail.element);
    this.element = el("article", {}, this.#back, this.#heading, this.#notices, panes);

    const step = async () => {
      const [before, run] = [this.#run, await get(runPath(id), signal)];
      // The run is read first, so that the visits of one that has ended are complete.
      if (run.status === "running" || run.status !== before?.status || run.updated !== before.updated) {
        await Promise.all([this.#graph.load(id, signal), this.#outline.catchUp(run, signal)]);
      }
      if (before && run.status !== before.status) onStatus();
      this.#run = run;
      panes.hidden = false;
      this.#draw();
      return REFRESH_MS[run.status] ?? null;
    };
    const fail = (error) => {
      if (error instanceof Refusal) this.#showNotices([[error.message, () => el("p.failure", {}, error.message)]]);
    };
    this.#wake = poll(step, fail, signal);
  }

  close() {
    this.#stop.abort();
    this.#detail.close();
  }

  show(route) {
    this.#back.href = link({ run: null, visit: null });
    this.#chosen = route.visit;
    if (this.#run) this.#drawChoice();
  }

  #onSent = () => {
    this.#wake();
    this.#visits.focus(); // the form that has the focus is about to go
  };

  #draw() {
    const run = this.#run;
    const seconds = ((run.status === "running" ? Date.now() : new Date(run.updated)) - new Date(run.started)) / 1000;
    const shownSeconds = Math.max(0, run.status === "running" ? Math.floor(seconds) : seconds);
    document.title = `${run.skill} · ${run.status} · Reyn`;
    this.#showHeading([
      [run.status, () => title(run)],
      [`${shownSeconds} ${run.calls}`, () => format.figures(shownSeconds, run)],
      run.status in REFRESH_MS && ["cancel", () => cancelButton(run, this.#onSent)],
    ]);
    this.#showNotices(waitForms(run, this.#onSent));
    this.#drawChoice();
  }

  /** With no visit chosen, it follows the latest. */
  #drawChoice() {
    const { rows } = this.#outline;
    const row = rows.find(({ key }) => key === this.#chosen) ?? this.#outline.latest;
    this.#graph.show(rows, row);
    this.#visits.show(rows, row);
    this.#detail.show(row, this.#run);
  }
}

function title(run) {
  const batch = run.batch_id && el("a", { href: link({ batch: run.batch_id, before: null }) }, `batch ${run.batch_id}`);
  return el(
    "div.title",
    {},
    el("h1", {}, run.skill),
    el("span", { role: "status" }, format.badge(run.status)),
    el("p", {}, el("code", {}, run.run_id), el("time", {}, format.moment(run.started)), batch),
  );
}
