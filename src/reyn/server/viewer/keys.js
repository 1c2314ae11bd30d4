// The keyboard: single keys that jump between the panes, and the keys of a list.

import { find } from "./dom.js";

const JUMPS = new Map([
  ["r", '#runs [tabindex="0"]'],
  ["/", "#filters input"],
  ["v", ".visits"],
  ["d", ".detail"],
  ["a", ".waits :is(textarea, .primary)"],
]);

const isPlain = (event) => !(event.ctrlKey || event.metaKey || event.altKey);

export function listenForKeys() {
  const showKeys = () => find("#keys").showModal();
  find("#show-keys").addEventListener("click", showKeys);
  addEventListener("keydown", (event) => {
    if (!isPlain(event) || find("dialog[open]")) return;
    if (event.target.matches("input, textarea, select")) {
      if (event.key === "Escape") event.target.blur();
    } else if (event.key === "?") {
      showKeys();
    } else if (JUMPS.has(event.key)) {
      event.preventDefault();
      find(JUMPS.get(event.key))?.focus();
    }
  });
}

/** The row that a key leads to from the row `index`, or null if it is not a key for lists. */
export function rowAfterKey(event, index, length) {
  const steps = { ArrowDown: 1, j: 1, ArrowUp: -1, k: -1, PageDown: 10, PageUp: -10, End: length, Home: -length };
  if (!isPlain(event) || !Object.hasOwn(steps, event.key) || !length) return null;
  event.preventDefault();
  return Math.max(0, Math.min(length - 1, index + steps[event.key]));
}
