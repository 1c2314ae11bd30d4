// The bearer token. It lives as long as the tab: another program may have this port tomorrow.

import { find } from "./dom.js";

const form = find("#sign-in");
let asking = null;

export const token = () => sessionStorage.getItem("token") ?? "";

export function setToken(text) {
  sessionStorage.setItem("token", text.trim().replace(/[^!-~]/g, "?")); // anything else would make `fetch` throw
  showForm(false);
  asking?.resolve();
  asking = null;
}

/** Settles once there is another token to try. */
export function askForToken() {
  if (!asking) {
    asking = Promise.withResolvers();
    form.querySelector(".failure").hidden = !token();
    form.reset();
    showForm(true);
    form.elements.token.focus();
  }
  return asking.promise;
}

function showForm(isShown) {
  form.hidden = !isShown;
  find("#app").hidden = isShown;
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  setToken(form.elements.token.value);
});
