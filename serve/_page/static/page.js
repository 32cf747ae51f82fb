// Starts the page, and shows the model's policy and the cost being tried.

import { showDecision, showForm } from "./case.js";
import { $, call, element, say, showBanner, startWith } from "./common.js";
import { now } from "./shared.js";
import { decideAfresh, showTable } from "./table.js";

const costText = (cost) => (cost === Number(cost.toFixed(2)) ? cost.toFixed(2) : String(Number(cost.toPrecision(6))));

async function start() {
  try {
    now.model = await call("_form");
  } catch (error) {
    return showBanner(error.message);
  }
  showBanner("");
  const { about, policy, tied, is_price, has_review } = now.model;
  $("about").textContent = about;
  $("cost-title").textContent = is_price ? "Cost of a review" : "Decide at cost";
  $("review").hidden = !has_review;
  $("policy").replaceChildren(
    ...Object.entries(policy).flatMap(([title, text]) => [element("dt", {}, title), element("dd", {}, text)]),
  );
  $("cost").disabled = Boolean(tied);
  $("app").hidden = false;
  showForm();
  decideAfresh();
  tryStep(null);
}

function tryStep(step) {
  const { cost: inForce, tied, trying, reviewer_error, policy } = now.model;
  now.step = step !== null && step / 100 === inForce ? null : step;
  const cost = now.step === null ? inForce : step / 100;
  $("cost").value = cost ?? 0;
  $("cost-value").textContent = $("cost").ariaValueText = cost === null ? "each row's own" : costText(cost);
  const threshold = cost === null || reviewer_error ? "1 minus its cost" : Number((1 - cost).toFixed(6));
  const further = ["class costs", "rules"].some((title) => title in policy) ? ", within the limits below" : "";
  $("rule").textContent = tied || `Accepted if the confidence is above ${threshold}${further}.`;
  say($("reset"), now.step === null ? "" : `Back to ${inForce === null ? "each row's own" : costText(inForce)}`);
  say($("trying"), now.step === null ? "" : trying);
  showDecision();
  showTable();
}

$("cost").addEventListener("input", ({ target }) => tryStep(Math.round(100 * target.valueAsNumber)));
$("reset").addEventListener("click", () => {
  tryStep(null);
  $("cost").focus();
});
startWith(start);
