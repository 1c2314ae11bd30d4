// What is shown is all in the address, after the `#`, so that links and the back button work.

import { setToken } from "./token.js";

// Browsers ignore a page that rewrites its address as fast as a key repeats.
const WRITE_MS = 100;

let current, listener, writing;

export const route = () => current;

export function link(changes) {
  return `#${new URLSearchParams(Object.entries({ ...current, ...changes }).filter(([, value]) => value))}`;
}

const writeAddress = () => history.replaceState(null, "", link({}));

/** For a move too small to be a step of the back button. */
export function go(changes) {
  current = Object.fromEntries(new URLSearchParams(link(changes).slice(1)));
  clearTimeout(writing);
  const { hash } = location;
  writing = setTimeout(() => location.hash === hash && writeAddress(), WRITE_MS); // unless a link was followed since
  listener(current);
}

export function followRoute(onRoute) {
  const arrive = () => {
    const { token, ...rest } = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
    current = rest;
    clearTimeout(writing);
    if (token) setToken(token);
    writeAddress();
    listener(current);
  };
  listener = onRoute;
  addEventListener("hashchange", arrive);
  arrive();
}
