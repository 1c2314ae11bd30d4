import { el, find } from "./dom.js";
import { listenForKeys } from "./keys.js";
import { followRoute } from "./route.js";
import { RunPane } from "./run.js";
import { RunList } from "./runs.js";
import { offerThemes } from "./theme.js";

const runs = new RunList();
let pane;

function welcome() {
  const hint = el("p", {}, "Its graph, its visits and all that the model saw and said appear here.");
  return el("div.welcome", {}, el("h1", {}, "Choose a run"), hint);
}

function show(route) {
  runs.show(route);
  find("#app").classList.toggle("has-run", Boolean(route.run));
  if (pane?.id !== route.run || !route.run) {
    pane?.close();
    pane = route.run ? new RunPane(route.run, () => runs.refresh()) : undefined;
    document.title = "Reyn";
    find("main").replaceChildren(pane?.element ?? welcome());
  }
  pane?.show(route);
}

offerThemes();
listenForKeys();
followRoute(show);
