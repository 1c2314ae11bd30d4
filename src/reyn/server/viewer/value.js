// Shows any JSON value or text. What is long comes a piece at a time, so size costs nothing until it is asked for.

import { el, fold } from "./dom.js";
import { clipped, counted, number } from "./format.js";

const FIRST_CHARACTERS = 1500;
const MORE_CHARACTERS = 30_000;
const ENTRIES = 100;
const OPEN_LINES = 60;
const OPEN_LEVELS = 2;

export function longText(tag, text) {
  const element = el(tag);
  inPieces(element, text.length, FIRST_CHARACTERS, MORE_CHARACTERS, "character", (from, to) => [text.slice(from, to)]);
  return element;
}

/** A tree, with buttons that give the whole value. */
export function valueView(value, name) {
  const whole = () => JSON.stringify(value, null, 2);
  const copy = async ({ target }) => {
    await navigator.clipboard.writeText(whole());
    target.textContent = "Copied";
    setTimeout(() => (target.textContent = "Copy"), 1500);
  };
  const save = () => {
    const href = URL.createObjectURL(new Blob([whole()], { type: "application/json" }));
    el("a", { href, download: `${name}.json` }).click();
    URL.revokeObjectURL(href);
  };
  const tools = el(
    "div.tools",
    {},
    navigator.clipboard && el("button.quiet", { click: copy, "aria-label": `Copy ${name}` }, "Copy"),
    el("button.quiet", { click: save, "aria-label": `Save ${name}` }, "Save"),
  );
  return el("div.value", {}, tools, isBranch(value) ? branch(value) : leaf(value));
}

const isRawNumber = (value) => JSON.isRawJSON?.(value);
const isNested = (value) => typeof value === "object" && value !== null && !isRawNumber(value);
const sizeOf = (value) => (Array.isArray(value) ? value : Object.keys(value)).length;
const isBranch = (value) => isNested(value) && sizeOf(value) > 0;

function leaf(value) {
  return typeof value === "string" ? longText("span.string", value) : el("span.literal", {}, JSON.stringify(value));
}

/** `room` counts down the lines that may still be shown unfolded, and `levels` how deep. */
function branch(value, room = { lines: OPEN_LINES }, levels = OPEN_LEVELS) {
  const keys = Array.isArray(value) ? null : Object.keys(value);
  const element = el("div.branch");
  room.lines -= Math.min(sizeOf(value), ENTRIES);
  inPieces(element, sizeOf(value), ENTRIES, ENTRIES, keys ? "key" : "item", (from, to) =>
    Array.from({ length: to - from }, (_, offset) => keys?.[from + offset] ?? from + offset).map((key) =>
      entry(key, value[key], room, levels),
    ),
  );
  return element;
}

function entry(key, value, room, levels) {
  const label = el("span.key", {}, clipped(String(key), 200));
  if (!isBranch(value)) return el("div.entry", {}, label, leaf(value));
  const size = sizeOf(value);
  const count = el("span.size", {}, counted(size, Array.isArray(value) ? "item" : "key"));
  const summary = [label, count, el("span.glimpse", {}, glimpse(value))];
  const isOpen = levels > 0 && size <= room.lines;
  return fold("details", summary, () => (isOpen ? branch(value, room, levels - 1) : branch(value)), isOpen);
}

/** Its first few plain values, by which a folded item can be told from its neighbours. */
function glimpse(value) {
  const first = (Array.isArray(value) ? value : Object.values(value)).slice(0, 5).filter((it) => !isNested(it));
  return first.map((it) => (typeof it === "string" ? clipped(it, 80) : JSON.stringify(it))).join(", ");
}

function inPieces(parent, total, first, more, noun, piece) {
  let shown = Math.min(first, total);
  parent.append(...piece(0, shown));
  if (shown === total) return;
  const label = () => `Show more (${number(total - shown)} of ${counted(total, noun)} left)`;
  const click = () => {
    button.before(...piece(shown, (shown = Math.min(shown + more, total))));
    if (shown === total) button.remove();
    else button.textContent = label();
  };
  const button = el("button.more", { click }, label());
  parent.append(button);
}
