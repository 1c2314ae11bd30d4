// What a person can do to a run: answer it, decide an effect in doubt, resume it or cancel it.

import { post, runPath } from "./api.js";
import { el } from "./dom.js";
import { clipped } from "./format.js";
import { longText } from "./value.js";

/** As pairs for `keyed`, so that an answer being typed outlives each refresh. */
export function waitForms(run, onSent) {
  const interrupted = { reason: "interrupted", message: "Its process ended. Nothing that was committed is lost." };
  const waits = run.status === "interrupted" ? [interrupted] : run.waits;
  return waits.map((wait) => [`${run.updated} ${JSON.stringify(wait)}`, () => waitForm(run, wait, onSent)]);
}

function waitForm(run, wait, onSent) {
  const form = (title, action, body, ...controls) =>
    actionForm(run, action, body, onSent, el("h2", {}, title), longText("p.text", wait.message), ...controls);
  if (wait.reason === "question") {
    const { field, controls } = answerControls(wait.suggestions);
    return form("The run asks", "answer", () => ({ answer: field.value, op: wait.op_id }), controls);
  }
  if (wait.reason === "doubt") {
    const skip = el("button.primary", { value: "skip" }, "Go on without it");
    const retry = el("button", { value: "retry" }, "Run it again");
    const body = (button) => ({ decision: button.value, op: wait.op_id });
    return form("An effect is in doubt", "resume", body, el("div.buttons", {}, skip, retry));
  }
  const resume = el("div.buttons", {}, el("button.primary", {}, "Resume"));
  return form(`The run is ${run.status}`, "resume", () => ({}), resume);
}

function answerControls(suggestions) {
  const keydown = (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && field.form.requestSubmit();
  const field = el("textarea", { rows: 1, "aria-label": "Your answer", placeholder: "Your answer", keydown });
  const suggestion = (text) => {
    const click = () => {
      field.value = text;
      field.focus();
    };
    return el("button", { type: "button", click }, clipped(text, 80));
  };
  const controls = [
    suggestions.length > 0 && el("div.buttons", {}, suggestions.map(suggestion)),
    el("div.answer", {}, field, el("button.primary", {}, "Answer")),
  ];
  return { field, controls };
}

export function cancelButton(run, onSent) {
  const keep = el("button", { type: "button", click: () => dialog.close() }, "Keep it");
  const question = [el("h2", {}, "Cancel this run?"), el("p", {}, "A cancelled run can never be resumed.")];
  const buttons = el("div.buttons", {}, keep, el("button.danger", {}, "Cancel it"));
  const done = () => {
    dialog.close();
    onSent();
  };
  const form = actionForm(run, "cancel", () => ({}), done, question, buttons);
  const dialog = el("dialog", { "aria-label": "Cancel this run?" }, form);
  return el("div", {}, el("button", { click: () => dialog.showModal() }, "Cancel run"), dialog);
}

function actionForm(run, action, body, onSent, ...content) {
  const failure = el("p.failure", { role: "alert", hidden: "" });
  const submit = async (event) => {
    event.preventDefault();
    if (form.ariaBusy === "true") return;
    form.ariaBusy = failure.hidden = true;
    try {
      await post(runPath(run.run_id, action), body(event.submitter));
      onSent();
    } catch (error) {
      failure.textContent = error.message;
      form.ariaBusy = failure.hidden = false;
    }
  };
  const form = el("form", { submit }, ...content, failure);
  return form;
}
