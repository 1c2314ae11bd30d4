// The skill's graph, with the path that the run has taken.

import { get, Refusal, runPath } from "./api.js";
import { el, svg } from "./dom.js";
import { clipped, counted, number, phaseName, POST } from "./format.js";
import { layOut, NODE } from "./layout.js";
import { ENDING, INPUT } from "./outline.js";
import { go, route } from "./route.js";

// No phase can have these names.
const [START, END] = ["/input", "/output"];

const edgeName = (from, to) => `${from}/${to}`;

export class Graph {
  #canvas = el("div.graph", { tabindex: 0, role: "group", "aria-label": "The skill's graph" });
  #count = el("span.count");
  #fit = el("button.quiet", { "aria-pressed": false, click: () => this.#toggleFit() }, "Fit");
  #nodes = new Map();
  #edges = new Map();
  #isLoaded = false;
  #last;
  #rows;
  #chosen;
  element = el("section", {}, el("header.bar", {}, el("h2", {}, "Graph"), this.#count, this.#fit), this.#canvas);

  constructor() {
    new ResizeObserver(() => this.#reveal()).observe(this.#canvas);
  }

  async load(id, signal) {
    if (this.#isLoaded) return;
    try {
      this.#draw(await get(runPath(id, "graph"), signal));
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      this.#canvas.replaceChildren(el("p.empty", {}, error.message)); // the visits can still be read
    }
    this.#isLoaded = true;
  }

  #draw({ entry, phases, postprocessor }) {
    this.#last = postprocessor ? POST : END;
    const notes = new Map([[POST, counted(postprocessor?.length ?? 0, "step")]]);
    const targets = new Map([[START, [entry]]]);
    for (const { name, role, steps, next_phases, can_finish } of phases) {
      targets.set(name, can_finish ? [...next_phases, this.#last] : next_phases);
      notes.set(name, [role, steps.length && counted(steps.length, "step")].filter(Boolean).join(" · "));
    }
    if (postprocessor) targets.set(POST, [END]);
    const { nodes, edges, left, width, height } = layOut(targets.set(END, []));
    for (const [name, at] of nodes)
      this.#nodes.set(
        name,
        node(name, notes.get(name), at, () => this.#open(name)),
      );
    for (const { from, to, path } of edges) {
      this.#edges.set(edgeName(from, to), svg("path.edge", { d: path, "data-from": from, "data-to": to }));
    }
    const parts = [arrowhead("arrow"), arrowhead("arrow-taken"), svg("g", {}, [...this.#edges.values()])];
    const size = { viewBox: `${left} 0 ${width} ${height}`, width, height };
    const picture = svg("svg", size, parts, [...this.#nodes.values()]);
    picture.style.setProperty("--width", `${width}px`);
    this.#canvas.replaceChildren(picture);
    this.#count.textContent = counted(phases.length, "phase");
  }

  show(rows, chosen) {
    if (!this.#nodes.size) return;
    if (rows !== this.#rows) this.#markPath((this.#rows = rows).filter((row) => !row.depth));
    const top = rows.slice(0, rows.indexOf(chosen) + 1).findLast((row) => !row.depth);
    const element = this.#nodes.get(nodeOf(top));
    if (element === this.#chosen) return;
    this.#chosen?.classList.remove("chosen");
    (this.#chosen = element)?.classList.add("chosen");
    this.#reveal();
  }

  #markPath(rows) {
    const visits = Map.groupBy(rows, nodeOf);
    for (const [name, element] of this.#nodes) {
      const own = visits.get(name) ?? [];
      element.dataset.status = own.at(-1)?.status ?? "unvisited";
      element.querySelector(".times").textContent = own.length > 1 ? `×${number(own.length)}` : "";
    }
    const next = (row) => row.next_phase ?? (row.phase === POST ? END : this.#last);
    const taken = new Set(rows.filter((row) => row.completed).map((row) => edgeName(row.phase, next(row))));
    taken.add(edgeName(START, rows[1]?.phase));
    for (const edge of [...taken].map((name) => this.#edges.get(name))) {
      if (edge && !edge.classList.contains("taken")) {
        edge.classList.add("taken");
        edge.parentNode.append(edge); // over those that share its lane
      }
    }
  }

  #reveal() {
    if (!this.#chosen) return;
    const [box, view] = [this.#chosen.getBoundingClientRect(), this.#canvas.getBoundingClientRect()];
    if (box.top >= view.top && box.bottom <= view.bottom && box.left >= view.left && box.right <= view.right) return;
    const offset = (near, far) => (box[near] + box[far] - view[near] - view[far]) / 2;
    this.#canvas.scrollBy(offset("left", "right"), offset("top", "bottom"));
  }

  /** Its latest visit, or on a second click the one before. */
  #open(name) {
    const own = this.#rows.filter((row) => !row.depth && nodeOf(row) === name);
    const index = own.findIndex((row) => row.key === route().visit);
    if (own.length) go({ visit: own.at(Math.max(index, 0) - 1).key });
  }

  #toggleFit() {
    this.#fit.ariaPressed = this.#canvas.classList.toggle("fitted");
    this.#reveal();
  }
}

function nodeOf(row) {
  if (row.key === ENDING) return row.status === "finished" ? END : undefined;
  return row.key === INPUT ? START : row.phase;
}

function node(name, note, { x, y }, click) {
  const { width, height } = NODE;
  const isTerminal = name === START || name === END;
  const label = isTerminal ? name.slice(1) : phaseName(name);
  return svg(
    isTerminal ? "g.node.terminal" : "g.node",
    { transform: `translate(${x} ${y})`, "data-name": name, click },
    svg("title", {}, note ? `${label}: ${note}` : label),
    svg("rect", { x: -width / 2, y: -height / 2, width, height, rx: isTerminal ? height / 2 : 8 }),
    svg("text", { y: note ? -2 : 4.5 }, clipped(label, 18)),
    svg("text.note", { y: 12 }, clipped(note ?? "", 25)),
    svg("text.times", { x: width / 2, y: -height / 2 - 5 }),
  );
}

function arrowhead(id) {
  const size = { markerWidth: 8, markerHeight: 8, markerUnits: "userSpaceOnUse" };
  return svg("marker", { id, refX: 7, refY: 4, orient: "auto", ...size }, svg("path", { d: "M0,0L8,4L0,8Z" }));
}
