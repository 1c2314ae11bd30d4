// Requests to the server.

import { find } from "./dom.js";
import { askForToken, token } from "./token.js";

/** The server's own refusal, as against a server that is not there. */
export class Refusal extends Error {}

export const runPath = (...parts) => `runs/${parts.map(encodeURIComponent).join("/")}`;
export const get = (path, signal) => request(path, { signal });
export const post = (path, body) => request(path, { method: "POST", body: JSON.stringify(body) });

async function request(path, options) {
  const sent = token();
  let response, text;
  try {
    response = await fetch(`v1/${path}`, { ...options, headers: { Authorization: `Bearer ${sent}` } });
    text = await response.text();
  } catch (error) {
    options.signal?.throwIfAborted();
    find("#offline").hidden = false;
    throw new Error("The server does not answer.", { cause: error });
  }
  find("#offline").hidden = true;
  if (response.status === 401) {
    if (sent === token()) await askForToken();
    return request(path, options);
  }
  options.signal?.throwIfAborted();
  const body = parse(text);
  if (!response.ok) throw new Refusal(body.error.message);
  return body;
}

/** An integer past 2**53 keeps its digits. A reviver is slow, so it runs only where there may be one. */
function parse(text) {
  if (!JSON.rawJSON || !/[:,[]-?\d{16}/.test(text)) return JSON.parse(text);
  const isRounded = (value) => Number.isInteger(value) && !Number.isSafeInteger(value);
  return JSON.parse(text, (key, value, { source }) => (isRounded(value) ? JSON.rawJSON(source) : value));
}
