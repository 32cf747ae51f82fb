// A loaded file: its figures, its rows and their download.

import { openCase } from "./case.js";
import { $, counted, element, say, wrappable } from "./common.js";
import { ask, confidenceOf, decisionOf, isRejected, latestFor, now, whyOf } from "./shared.js";

const ROWS_A_PAGE = 100;
const MAX_COLUMNS = 60;
const run = latestFor($("results"), $("file-error"));
const runDownload = latestFor($("results"), $("file-error"));
const body = $("decisions").tBodies[0];

let chosen; // the last file that the user gave, which may have been refused
let loaded; // the last one that was decided: its name, bytes, options and table
let nShown = ROWS_A_PAGE;
let opened;

/** For another model, which the rows on show were not decided by. */
export function decideAfresh() {
  loaded = undefined;
  $("loaded").hidden = true;
  decideAgain();
}

function decideAgain() {
  if (chosen) load(chosen);
}

/** The options were for the file before. They stay only for another try at it, while on show. */
function choose(file) {
  if (chosen && (chosen.name !== file.name || $("options").hidden)) $("options").reset();
  load(file);
}

async function load(file) {
  chosen = file;
  const options = Object.fromEntries([...new FormData($("options"))].filter(([, value]) => value));
  $("working").textContent = `Deciding ${file.name}…`;
  await run(async () => {
    if (file.size > now.model.max_bytes) {
      throw new Error(`${file.name} is too large. This page takes up to ${now.model.max_bytes >> 20} MiB.`);
    }
    // Kept, so that a download is of these rows even if the file is edited meanwhile.
    const bytes = await file.arrayBuffer().catch(() => {
      throw new Error(`${file.name} cannot be read, or has changed. Choose it again.`);
    });
    const query = { ...options, name: file.name };
    return { name: file.name, bytes, query, table: await ask("_table", query, bytes) };
  }, showLoaded);
  if (chosen === file) $("working").textContent = "";
  if ($("file-error").textContent.includes("File options")) showOptions(true);
}

function showLoaded(answer) {
  loaded = answer;
  nShown = ROWS_A_PAGE;
  opened = null;
  const { table } = loaded;
  const heads = columns().map(({ title, className }) => element("th", { scope: "col", title, className }, title));
  $("decisions").tHead.replaceChildren(element("tr", {}, ...heads));
  $("notices").replaceChildren(...table.notices.map((text) => element("p", { className: "notice" }, text)));
  $("loaded").hidden = false;
  showTable();
  $("guarantee-warnings").scrollIntoView({ block: "nearest" });
  $("summary").scrollIntoView({ block: "nearest" });
}

/** Each column's title and class, and how to make its cell. What explains a decision comes first. */
function columns() {
  const { table } = loaded;
  const column = (title, className, content) => ({
    title,
    className,
    cell: (row) => element("td", { className }, ...content(row).filter(Boolean)),
  });
  const excerpt = (className, title) => element("span", { className, title }, ...wrappable(title.slice(0, 300)));
  const note = (text) => text && excerpt("note", text);
  const own = (at, className) => {
    const cell = (row) => element("span", { className: row.unknown.includes(at) ? "unknown" : "", title: row.cells[at] }, row.cells[at].slice(0, 200));
    return column(table.columns[at], className, (row) => [cell(row)]);
  };
  const others = [...table.columns.keys()].filter((at) => ![table.id, table.target, ...table.prose].includes(at));
  const proseTitle = table.prose.map((at) => table.columns[at]).join(", ");
  return [
    column("Line", "line-number", (row) => [String(row.line)]),
    table.id !== null && own(table.id, "id"),
    table.prose.length && column(proseTitle, "prose", (row) => table.prose.map((at) => excerpt("text", row.cells[at]))),
    column("Decision", "outcome", (row) => [decisionOf(row), isRejected(row) && note(guessesOf(row))]),
    column("Confidence", "detail", (row) => [confidenceOf(row), note(whyOf(row))]),
    table.target !== null && column(`True ${table.columns[table.target]}`, "truth", (row) => [excerpt(row.wrong ? "wrong" : "", row.label)]),
    ...others.slice(0, MAX_COLUMNS).map((at) => own(at, "cell")),
  ].filter(Boolean);
}

function guessesOf({ best_guess, shortlist }) {
  return `best guess: ${best_guess}` + (shortlist?.length ? `; shortlist: ${shortlist.join(" | ")}` : "");
}

export function showTable() {
  if (!loaded) return;
  const { table } = loaded;
  const figures = now.step === null ? table.figures : table.figures_by_step[now.step];
  $("summary").replaceChildren(...figures.map(figure));
  const warnings = now.step === null ? table.guarantee_warnings : [];
  $("guarantee-warnings").replaceChildren(...warnings.map((text) => element("p", { className: "problem" }, text)));
  const rejected = table.rows.filter(isRejected);
  $("source").textContent = `${loaded.name}: ${counted(table.rows.length, "row")}, ${rejected.length.toLocaleString("en")} for review`;
  const rows = $("only-rejected").checked ? rejected : table.rows;
  const shown = columns();
  body.replaceChildren(...rows.slice(0, nShown).map((row) => tableRow(row, shown)));
  if (rows.length) (body.querySelector("[aria-current]") ?? body.rows[0]).tabIndex = 0;
  $("more").hidden = rows.length <= nShown;
  const wide = table.columns.length > MAX_COLUMNS + 2 ? " The download has more columns." : "";
  say($("shown"), rows.length
    ? `${body.rows.length.toLocaleString("en")} of ${counted(rows.length, "row")}. Open one for details.${wide}`
    : "No row is sent to review at this cost.");
}

function figure({ title, value, note, tone }) {
  const content = element("dd", {}, value, element("small", {}, note));
  return element("div", { className: tone }, element("dt", {}, title), content);
}

function tableRow(row, shown) {
  const className = isRejected(row) ? "review" : "accepted";
  const node = element("tr", { className, tabIndex: -1 }, ...shown.map(({ cell }) => cell(row)));
  if (row === opened) node.ariaCurrent = "true";
  node.addEventListener("click", () => {
    opened = row;
    body.querySelector("[aria-current]")?.removeAttribute("aria-current");
    node.ariaCurrent = "true";
    openCase(row.typed, `Line ${row.line} of ${loaded.name}`);
  });
  return node;
}

// The rows are one stop for Tab, and the arrow keys move among them.
body.addEventListener("focusin", ({ target }) => {
  for (const node of body.rows) node.tabIndex = node === target ? 0 : -1;
});
body.addEventListener("keydown", (event) => {
  const node = event.target;
  const action = {
    ArrowDown: () => node.nextElementSibling?.focus(),
    ArrowUp: () => node.previousElementSibling?.focus(),
    Home: () => body.firstElementChild.focus(),
    End: () => body.lastElementChild.focus(),
    Enter: () => node.click(),
    " ": () => node.click(),
  }[event.key];
  if (!action) return;
  event.preventDefault();
  action();
});

function download(suffix) {
  const { name, bytes, query } = loaded;
  const rows = $("only-rejected").checked ? "rejected" : "scored";
  const saveAs = `${name.replace(/(\.\w+)(\.gz)?$/, "")}-${rows}.${suffix}`;
  const tried = now.step === null ? {} : { cost: now.step / 100 };
  runDownload(
    () => ask("_download", { ...query, ...tried, rows, suffix }, bytes),
    (file) => {
      const href = URL.createObjectURL(file);
      element("a", { href, download: saveAs }).click();
      setTimeout(() => URL.revokeObjectURL(href), 60_000);
    },
  );
}

function showOptions(shown) {
  $("options").hidden = !shown;
  $("show-options").ariaExpanded = String(shown);
}

$("download-csv").addEventListener("click", () => download("csv"));
$("download-xlsx").addEventListener("click", () => download("xlsx"));
$("only-rejected").addEventListener("change", showTable);
$("show-options").addEventListener("click", () => showOptions($("options").hidden));
$("options").addEventListener("change", decideAgain);
$("more").addEventListener("click", () => {
  const firstNew = nShown;
  nShown += ROWS_A_PAGE;
  showTable();
  body.rows[firstNew].focus();
});
$("file").addEventListener("change", ({ target }) => {
  if (target.files.length) choose(target.files[0]);
  target.value = ""; // so that the same file can be chosen again
});
for (const type of ["dragover", "dragleave", "drop"]) {
  window.addEventListener(type, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.toggle("dragging", type === "dragover");
    if (type === "drop" && now.model) choose(event.dataTransfer.files[0]);
  });
}
