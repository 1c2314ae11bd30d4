// A run as rows: its input, each visit, and its end. Only visits that may have changed are read again.

import { get, runPath } from "./api.js";

// No visit has these keys, since a visit's holds a dot or is the postprocessor's.
export const INPUT = "input";
export const ENDING = "end";

export class Outline {
  #id;
  #settled = [];
  #settledSeq = 0;
  rows = [];

  constructor(id) {
    this.#id = id;
  }

  async catchUp(run, signal) {
    let page;
    do {
      page = await get(`${runPath(this.#id, "visits")}?after=${this.#settledSeq}`, signal);
      // Within a settled visit, one that is unfinished is of a sub-skill that failed.
      this.#settled = this.#settled.concat(withStatus(page.visits.slice(0, page.settled), "aborted"));
      this.#settledSeq = page.settled_seq;
    } while (page.more);
    const hasEnded = run.status === "finished" || run.status === "aborted";
    this.rows = [{ key: INPUT, label: "Input", status: "finished", depth: 0 }].concat(
      this.#settled,
      withStatus(page.visits.slice(page.settled), hasEnded ? "aborted" : run.status),
      hasEnded ? { key: ENDING, label: run.output ? "Output" : "Error", status: run.status, depth: 0 } : [],
    );
  }

  get latest() {
    return this.rows.findLast((row) => !row.depth);
  }
}

function withStatus(visits, ifUnfinished) {
  for (const visit of visits) visit.status = visit.completed ? "finished" : ifUnfinished;
  return visits;
}
