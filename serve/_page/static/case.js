// The form for one case, and its decision.

import { $, element } from "./common.js";
import { ask, confidenceOf, costOf, decisionOf, isRejected, latestFor, now } from "./shared.js";

const run = latestFor($("case"), $("case-error"));
const inputs = () => [...$("fields").querySelectorAll("[data-column]")];

let decided = null;
let lastFile; // the table that was loaded last
let cellsFile; // the one that the form's cells came from, if any; false for the example

export function readLike(table) {
  lastFile = table;
}

/** The cells, with what the server needs to read them as it read the file. */
function request() {
  const cells = inputs().map((input) => input.value);
  const table = cellsFile ?? lastFile;
  if (!table) return { cells };
  const needsColumn = (at) => now.model.fields[at].kind !== "text" && /[.,]\d{3}(?!\d)/.test(cells[at]);
  const column = (at) => [now.model.fields[at].name, table.rows.map((row) => row.cells[table.fields[at]] ?? "")];
  const beside = Object.fromEntries([...cells.keys()].filter(needsColumn).map(column));
  return { cells, dialect: table.dialect, beside };
}

/** Build the form for the model, keeping what was typed, and decide that again. */
export function showForm() {
  const kept = new Map(inputs().map((input) => [input.dataset.column, input.value]));
  const { fields } = now.model;
  $("fields").replaceChildren(...fields.map(field));
  $("fields").classList.toggle("roomy", fields.length <= 12 || fields.some(({ name }) => name.length > 15));
  for (const input of inputs()) input.value = kept.get(input.dataset.column) ?? "";
  lastFile = cellsFile = undefined;
  if (decided) decide();
}

function field({ name, kind, options, hint }, index) {
  const input = element(kind === "text" ? "textarea" : "input", { autocomplete: "off", placeholder: hint });
  const note = element("small", { id: `note-${index}` });
  input.dataset.column = name;
  input.setAttribute("aria-describedby", note.id);
  input.setAttribute("aria-label", name);
  const label = element("label", { className: kind }, element("span", { title: name }, name), input, note);
  if (kind === "text") input.rows = 3;
  if (options.length) {
    label.append(element("datalist", { id: `known-${index}` }, ...options.map((value) => element("option", { value }))));
    input.setAttribute("list", `known-${index}`);
  }
  return label;
}

/** Decide these cells, given in the order of the model's fields. */
export function openCase(cells, source, table) {
  inputs().forEach((input, at) => (input.value = cells[at]));
  $("case-source").textContent = source;
  cellsFile = table;
  decide();
}

function decide() {
  const body = JSON.stringify(request());
  $("result").classList.add("stale");
  run(() => ask("_row", {}, body), showAnswer).then(() => {
    if (!$("case-error").hidden) $("case-error").scrollIntoView({ block: "nearest" });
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
    rejected && line("Best guess", row.best_guess),
    rejected && row.shortlist?.length && line("Shortlist", row.shortlist.join(" | ")),
    row.detail && line("Unfamiliar", row.detail),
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
  return element("li", {}, bar, text);
}

function clear() {
  for (const input of inputs()) input.value = "";
  $("case-source").textContent = "Leave a missing value blank.";
  cellsFile = undefined;
  run(() => ({ row: null, errors: {}, notes: {} }), showAnswer);
  inputs()[0].focus();
}

$("row-form").addEventListener("submit", (event) => {
  event.preventDefault();
  decide();
});
$("fields").addEventListener("input", () => $("result").classList.add("stale"));
$("example").addEventListener("click", () => {
  openCase(now.model.fields.map(({ example }) => example), "Made up from usual values.", false);
});
$("clear").addEventListener("click", clear);
