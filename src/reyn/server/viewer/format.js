// Figures in words.

import { el } from "./dom.js";

const WHOLE = new Intl.NumberFormat("en");
const MOMENT = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

export const POST = "__post__";

export const number = (value) => WHOLE.format(value);
export const counted = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
export const cost = (dollars) => (typeof dollars === "number" ? `$${dollars.toFixed(4)}` : "–");
export const tokens = (spend) => `${number(spend.input_tokens ?? 0)} in, ${number(spend.output_tokens ?? 0)} out`;
export const moment = (time) => MOMENT.format(new Date(time));
export const phaseName = (phase) => (phase === POST ? "postprocessor" : phase);
export const clipped = (text, length) => (text.length > length ? `${text.slice(0, length - 1)}…` : text);

export function duration(seconds) {
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 60) return `${seconds.toFixed(1)} s`;
  const minutes = Math.floor(seconds / 60);
  if (minutes < 60) return `${minutes} min ${Math.floor(seconds % 60)} s`;
  return `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

export function ago(time) {
  const minutes = Math.floor((Date.now() - new Date(time)) / 60_000);
  if (minutes < 1) return "just now";
  if (minutes < 60) return `${minutes} min ago`;
  return minutes < 1440 ? `${Math.floor(minutes / 60)} h ago` : `${number(Math.floor(minutes / 1440))} d ago`;
}

/** The style sheet gives each status its colour. */
export const badge = (status) => el("span.badge", { "data-status": status }, status);

export function figures(seconds, spend) {
  const named = { Time: duration(seconds), Calls: number(spend.calls), Tokens: tokens(spend), Cost: cost(spend.cost) };
  const figure = ([name, text]) => el("div", {}, el("dt", {}, name), el("dd", {}, text));
  return el("dl.figures", {}, Object.entries(named).map(figure));
}
