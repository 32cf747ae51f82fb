// The form for one case, and its decision.

import { $, element, wrappable } from "./common.js";
import { ask, confidenceOf, costOf, decisionOf, isRejected, latestFor, now, whyOf } from "./shared.js";

const run = latestFor($("case"), $("case-error"));
const inputs = () => [...$("fields").querySelectorAll("[data-column]")];

const NO_SOURCE = $("case-source").textContent;
let decided = null;

/** Build the form for the model, keeping what was typed, and decide that again. */
export function showForm() {
  const kept = new Map(inputs().map((input) => [input.dataset.column, input.value]));
  const { fields } = now.model;
  $("fields").replaceChildren(...fields.map(field));
  $("fields").classList.toggle("roomy", fields.length <= 12 || fields.some(({ name }) => name.length > 15));
  for (const input of inputs()) input.value = kept.get(input.dataset.column) ?? "";
  if (decided) decide();
}

function field({ name, is_prose, options, hint }, index) {
  const input = element(is_prose ? "textarea" : "input", { autocomplete: "off", placeholder: hint });
  const note = element("small", { id: `note-${index}` });
  input.dataset.column = name;
  input.setAttribute("aria-describedby", note.id);
  input.setAttribute("aria-label", name);
  const label = element("label", { className: is_prose ? "text" : "" }, element("span", { title: name }, name), input, note);
  if (is_prose) input.rows = 3;
  if (options.length) {
    label.append(element("datalist", { id: `known-${index}` }, ...options.map((value) => element("option", { value }))));
    input.setAttribute("list", `known-${index}`);
  }
  return label;
}

/** Decide these cells, given in the order of the model's fields. */
export function openCase(cells, source) {
  inputs().forEach((input, at) => (input.value = cells[at]));
  $("case-source").textContent = source;
  decide();
}

function decide() {
  const body = JSON.stringify({ cells: inputs().map((input) => input.value) });
  $("result").classList.add("stale");
  run(() => ask("_row", {}, body), showAnswer).then(() => {
    if ($("case-error").hidden) return;
    forgetSource();
    $("case-error").scrollIntoView({ block: "nearest" });
  });
}

function showAnswer({ row, errors, notes }) {
  decided = row;
  inputs().forEach((input, at) => {
    input.ariaInvalid = String(Boolean(errors[at]));
    $(`note-${at}`).textContent = errors[at] ?? notes[at] ?? "";
  });
  $("result").classList.remove("stale");
  showDecision();
  if (row) $("result").scrollIntoView({ block: "nearest" });
  $("fields").querySelector("[aria-invalid=true]")?.focus();
}

export function showDecision() {
  const row = decided;
  $("result").hidden = !row;
  if (!row) return;
  const line = (title, ...text) => element("p", {}, element("span", { className: "quiet" }, `${title} `), ...text);
  const rejected = isRejected(row);
  const parts = [
    element("p", { className: "line" }, decisionOf(row), element("span", { className: "last" }, confidenceOf(row))),
    rejected && line("Best guess", ...wrappable(row.best_guess)),
    rejected && row.shortlist?.length && line("Shortlist", row.shortlist.join(" | ")),
    rejected && line("Why", whyOf(row)),
    now.model.cost === null && line("Cost", String(Number(costOf(row).toPrecision(3)))),
    row.because.length && element("ul", { ariaLabel: "Reasons" }, ...row.because.map(reason)),
  ];
  $("result").classList.toggle("review", rejected);
  $("result").classList.toggle("accepted", !rejected);
  $("result").replaceChildren(...parts.filter(Boolean));
}

function reason({ text, size }, _, all) {
  const bar = element("span", { className: size < 0 ? "size against" : "size" });
  bar.style.setProperty("--size", `${Math.abs((100 * size) / all[0].size)}%`);
  return element("li", {}, bar, element("span", {}, ...wrappable(text)));
}

function forgetSource() {
  $("case-source").textContent = NO_SOURCE;
}

function clear() {
  for (const input of inputs()) input.value = "";
  forgetSource();
  run(() => ({ row: null, errors: {}, notes: {} }), showAnswer);
  inputs()[0].focus();
}

$("row-form").addEventListener("submit", (event) => {
  event.preventDefault();
  decide();
});
$("fields").addEventListener("input", () => {
  $("result").classList.add("stale");
  forgetSource();
});
$("example").addEventListener("click", () => {
  const { fields } = now.model;
  const lacksText = fields.some(({ is_prose, example }) => is_prose && !example);
  const source = lacksText ? "Made up. Add a text of your own." : "Made up as an example.";
  openCase(fields.map(({ example }) => example), source);
});
$("clear").addEventListener("click", clear);
