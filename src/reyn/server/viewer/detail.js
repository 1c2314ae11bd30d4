// The chosen row in full: the run's input, one visit, or the run's end.

import { get, runPath } from "./api.js";
import { el, keyed } from "./dom.js";
import * as format from "./format.js";
import { ENDING, INPUT } from "./outline.js";
import { link } from "./route.js";
import { Timeline } from "./timeline.js";
import { longText, valueView } from "./value.js";

// A key that is held down must not send a request for every row that it passes.
const SETTLE_MS = 60;

export class Detail {
  element = el("section.detail", { tabindex: -1, "aria-label": "Details" });
  #showParts = keyed(this.element);
  #stop = new AbortController();
  #id;
  #wanted;
  #shown;
  #isReading = false;
  #timeline;

  constructor(id) {
    this.#id = id;
  }

  close() {
    this.#stop.abort();
  }

  show(row, run) {
    this.#wanted = { row, run, version: JSON.stringify(row) };
    if (!this.#isReading) this.#catchUp();
  }

  /** One request at a time, and always for the latest wish. */
  async #catchUp() {
    this.#isReading = true;
    while (this.#wanted.version !== this.#shown?.version && !this.#stop.signal.aborted) {
      const wanted = this.#wanted;
      const isNew = wanted.row.key !== this.#shown?.row.key;
      if (isNew) this.#timeline = new Timeline(this.#id, wanted.row.key);
      this.element.ariaBusy = isNew;
      const parts = await this.#read(wanted).catch((error) => [[error, () => this.#failure(error)]]);
      if (isNew) {
        this.#showParts([]);
        this.element.scrollTop = 0;
      }
      this.#showParts(parts);
      this.#shown = wanted;
      this.element.ariaBusy = false;
      await new Promise((resolve) => setTimeout(resolve, SETTLE_MS));
    }
    this.#isReading = false;
  }

  #failure(error) {
    const click = () => {
      this.#shown = undefined;
      this.show(this.#wanted.row, this.#wanted.run);
    };
    return el("p.failure", {}, error.message, " ", el("button", { click }, "Try again"));
  }

  async #read({ row, run }) {
    const { signal } = this.#stop;
    if (row.key === ENDING) return endingParts(run);
    if (row.key === INPUT) return inputParts((await get(`${runPath(this.#id, "events")}?limit=1`, signal)).events[0]);
    const visit = await get(runPath(this.#id, "visits", row.key), signal);
    this.#timeline.show(visit);
    const status = visit.completed ? "finished" : row.status;
    return [
      [status, () => heading(format.phaseName(visit.phase), format.badge(status), el("code", {}, visit.key))],
      [`${visit.seconds} ${visit.spend.calls}`, () => format.figures(visit.seconds, visit.spend)],
      visit.artifact && ["decision", () => decision(visit)],
      visit.artifact && ["artifact", () => artifact("Artifact", visit.artifact)],
      ["timeline", () => this.#timeline.element],
    ];
  }
}

const heading = (text, ...rest) => el("header", {}, el("h2", {}, text), rest);

function artifact(name, { type, data }) {
  return el("section", {}, el("h3", {}, name, el("code", {}, type)), valueView(data, name.toLowerCase()));
}

function decision({ next_phase, confidence, reason }) {
  const route = el("strong", {}, next_phase ? `Go on to ${next_phase}` : "Finish");
  const sureness = el("span", {}, `confidence ${confidence}`);
  return el("section.decision", {}, el("div", {}, route, sureness), longText("p.text", reason));
}

function inputParts({ input, options, forked_from }) {
  const origin = () => el("a", { href: link({ run: forked_from, visit: null }) }, `forked from ${forked_from}`);
  return [
    ["heading", () => heading("Input", forked_from && origin())],
    ["input", () => artifact("Artifact", input)],
    ["options", () => el("section", {}, el("h3", {}, "Options"), valueView(options, "options"))],
  ];
}

function endingParts({ output, error }) {
  return [
    ["heading", () => heading(output ? "Output" : "Error")],
    ["ending", () => (output ? artifact("Artifact", output) : longText("p.failure", error ?? ""))],
  ];
}
