// The page around the views, and which view each path leads to.

import { caller, followCaller, may } from "./api/caller.js";
import { storedKey } from "./api/key.js";
import { onOutage } from "./api/poll.js";
import { finishSignIn, signOut } from "./api/sign-in.js";
import { h, patch } from "./base/dom.js";
import { setTitle, startRouter } from "./base/router.js";
import { onThemeChange, otherTheme, switchTheme } from "./base/theme.js";
import { auditView } from "./views/audit/view.js";
import { compareView } from "./views/compare/view.js";
import { evaluationsView } from "./views/evaluations/list.js";
import { newEvaluationView } from "./views/evaluations/new.js";
import { evaluationView } from "./views/evaluations/view.js";
import { jobView } from "./views/job/view.js";
import { jobsView } from "./views/jobs/view.js";
import { askForKey, projectMenu, whoIsCalling } from "./views/key.js";
import { newJobView } from "./views/new/view.js";
import { policiesView } from "./views/policies/list.js";
import { policyView } from "./views/policies/view.js";
import { studiesView } from "./views/studies/list.js";
import { studyView } from "./views/studies/view.js";
import { workersView } from "./views/workers.js";
import { iconButton } from "./widgets/buttons.js";
import { icon } from "./widgets/icons.js";
import { prose, refusal } from "./widgets/notices.js";

/** A view takes the route and what the pattern captured, and returns its elements. */
const VIEWS = [
  [/^\/jobs$/, jobsView],
  [/^\/jobs\/(\w+)$/, jobView],
  [/^\/studies$/, studiesView],
  [/^\/studies\/(\w+)$/, studyView],
  [/^\/evaluations$/, evaluationsView],
  [/^\/evaluations\/new$/, newEvaluationView],
  [/^\/evaluations\/(\w+)$/, evaluationView],
  [/^\/policies$/, policiesView],
  [/^\/policies\/(\w[\w.-]*)$/, policyView],
  [/^\/compare$/, compareView],
  [/^\/workers$/, workersView],
  [/^\/audit$/, auditView],
  [/^\/new$/, newJobView],
  [/^/, unknownView],
];

const main = document.querySelector("main");

function unknownView() {
  setTitle("Not found");
  return refusal({ status: 404, message: "The dashboard has no such page." });
}

function enter(route) {
  const [pattern, view] = VIEWS.find(([pattern]) => pattern.test(route.path));
  const isFirst = main.querySelector("noscript");
  main.replaceChildren(...[view(route, ...route.path.match(pattern).slice(1))].flat());
  for (const link of document.querySelectorAll(".masthead nav a")) {
    link.ariaCurrent = link.hash && `#${route.path}`.startsWith(link.hash) ? "page" : null;
  }
  if (isFirst) return;
  main.focus({ preventScroll: true });
  scrollTo(0, 0);
}

function begin(signal) {
  renderTools();
  startRouter(enter, signal);
  signal.addEventListener("abort", wipe);
}

/** Nothing that a key was shown stays on the page once that key is out of use. */
function wipe() {
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  document.getElementById("toasts").replaceChildren();
  main.replaceChildren();
  document.title = "rlyard";
  renderTools();
}

function renderTools() {
  const leave = caller()?.subject ? ["leave", "Sign out"] : ["key", "Forget the key"];
  document.getElementById("audit").hidden = !may("admin");
  patch(document.getElementById("caller"), caller() && whoIsCalling(caller()));
  patch(
    document.getElementById("tools"),
    caller() && projectMenu(caller()),
    iconButton(otherTheme(), `Switch to the ${otherTheme()} theme`, switchTheme),
    storedKey() && iconButton(...leave, signOut),
    may("write") && h("a.button.primary", { href: "#/new" }, icon("plus"), "New job"),
  );
}

function renderOutage(error) {
  const advice = error?.status ? "" : " If it has stopped, start it with `rlyard serve`.";
  patch(
    document.getElementById("connection"),
    error &&
      h("p", icon("failed"), h("span", h("b", "Reconnecting… "), prose(error.message + advice))),
  );
}

document.getElementById("skip").onclick = () => main.focus();
onOutage(renderOutage);
onThemeChange(renderTools);
renderTools();
let signInProblem = await finishSignIn();
followCaller({
  begin(signal) {
    signInProblem = null;
    begin(signal);
  },
  askForKey: (reason) => askForKey(signInProblem ?? reason),
  onRefusal: (error) => main.replaceChildren(refusal(error)),
});
