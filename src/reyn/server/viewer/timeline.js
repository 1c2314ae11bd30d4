// What happened within a visit, in order: steps, model calls, ops and questions.

import { get, runPath } from "./api.js";
import { el, fold, keyed } from "./dom.js";
import * as format from "./format.js";
import { longText, valueView } from "./value.js";

const PAGE = 100;
const OP_WORDS = ["kind", "op", "pattern", "path", "cmd", "argv", "url", "server", "tool", "skill", "skill_path"];

const opInWords = ({ op }) => OP_WORDS.flatMap((name) => op[name] ?? []).join(" ");

// For each kind of event: what it is, what it is about, and how it went.
const WORDING = {
  step_completed: (event) => ["Step", event.step, "ok"],
  step_failed: (event) => ["Step", `${event.step}: ${event.error}`, "error"],
  python_called: (event) => ["Python", event.function, event.status ?? ("error" in event ? "error" : "ok")],
  op_completed: (event) => ["Op", opInWords(event), event.result.status],
  op_skipped: (event) => ["Op", opInWords(event), "skipped"],
  skill_aborted: (event) => ["Skill", `${event.skill}: ${event.error}`, "error"],
  question_asked: (event) => ["Question", event.question],
  question_answered: (event) => ["Answer", event.answer],
};

// A step that is one call has been shown as that call.
const repeatsItsCall = (event, before) =>
  event.kind === "step_completed" && event.op_invocation_id === before?.op_invocation_id;

export class Timeline {
  #list = el("ol.timeline");
  #showItems = keyed(this.#list);
  #path;
  #frames;
  #length = PAGE;
  element = el("section", {}, el("h3", {}, "Calls, steps and ops"), this.#list);

  constructor(runId, key) {
    this.#path = runPath(runId, "visits", key, "frames");
  }

  show(visit) {
    // The model's calls come after an iterate's thousands of events, and must not be lost behind them.
    const all = visit.details.filter((event, index) => !repeatsItsCall(event, visit.details[index - 1]));
    const details = all.slice(0, this.#length);
    const left = all.length - details.length;
    const click = () => {
      this.#length += PAGE;
      this.show(visit);
    };
    const more = () => el("li", {}, el("button.more", { click }, `Show more (${format.counted(left, "event")} left)`));
    const items = [
      ...visit.calls.map((call, n) => [call.seq, `${call.seq} ${call.findings.length}`, () => this.#call(call, n + 1)]),
      ...details.map((event) => [event.seq, event.seq, () => eventItem(event)]),
      ...(left ? [[details.at(-1).seq + 0.5, `more ${left}`, more]] : []),
    ].sort(([one], [other]) => one - other);
    const nothing = ["nothing", () => el("li.empty", {}, "Nothing is recorded yet.")];
    this.#showItems(items.length ? items.map(([, ...pair]) => pair) : [nothing]);
  }

  #call(call, ordinal) {
    const findings = call.failure ? [call.failure] : call.findings;
    const status = call.failure ? "error" : findings.length ? "rejected" : "valid";
    const spent = [format.tokens(call.usage), format.duration(call.seconds)];
    if (typeof call.usage.cost === "number") spent.push(format.cost(call.usage.cost));
    return el(
      "li.call",
      { "data-status": status },
      el("div.line", {}, line(`Call ${ordinal}`, call.model, status, el("small", {}, spent.join(" · ")))),
      findings.length > 0 &&
        el(
          "ul.findings",
          {},
          findings.map((finding) => longText("li.text", finding)),
        ),
      fold("details", "Frame", () => this.#frame(call.key)),
      fold("details", "Reply", () => valueView(call.reply, "reply")),
    );
  }

  /** Frames are not stored but rebuilt, so they are asked for only when one is opened. */
  #frame(key) {
    const place = el("div", {}, el("p.empty", {}, "Rebuilding it from the journal…"));
    const read = async () => {
      if (!this.#frames?.[key]) this.#frames = (await get(this.#path)).frames;
      if (!this.#frames[key])
        throw new Error("This frame cannot be rebuilt. Another version of Reyn may have made it.");
      return valueView(this.#frames[key], "frame");
    };
    read()
      .catch((error) => el("p.failure", {}, error.message))
      .then((content) => place.replaceChildren(content));
    return place;
  }
}

function line(kind, subject, status, note) {
  const about = el("code", {}, format.clipped(String(subject), 300));
  return [el("strong", {}, kind), about, note, status && format.badge(status)];
}

function eventItem(event) {
  const { seq, ts, kind, run_id, phase, ...fields } = event;
  const [what, subject, status] = WORDING[kind]?.(event) ?? [kind, ""];
  const summary = el("span.line", {}, line(what, subject, status));
  return el(
    "li",
    { "data-status": status },
    fold("details", summary, () => valueView(fields, "event")),
  );
}
