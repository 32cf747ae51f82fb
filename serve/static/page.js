// The server reads the rows and gives each its confidence. Moving the slider only applies the rule.
// Text from a file or a model goes into the page as text nodes, never as HTML.

const ROWS_A_PAGE = 200;
const $ = (id) => document.getElementById(id);

let key = "";
let card, cost;
let table = { columns: [], rows: [] };
let lastRequest = 0;

/** The graph's rule, in float32 as it is there. */
const isRejected = (row) => !(Math.fround(row.confidence) > Math.fround(1 - Math.fround(cost)));
const isMistake = (row) => row.label && row.label !== row.best_guess;
const count = (n) => n.toLocaleString("en");
const percent = (share) => `${Number((100 * share).toFixed(1))}%`;

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

async function call(path, body) {
  const headers = key ? { Authorization: `Bearer ${key}` } : {};
  const response = await fetch(path, { method: body ? "POST" : "GET", headers, body });
  $("key-form").hidden = response.status !== 401;
  if (response.status === 401) throw new Error(key ? "That key is not this server's." : "");
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

function showError(message) {
  $("error").textContent = message;
  $("error").hidden = !message;
}

async function start() {
  try {
    [card, { cost }] = await Promise.all([call("model"), call("cost")]);
  } catch (error) {
    return showError(error.message);
  }
  showError("");
  const classes = card.classes.length > 8 ? `${card.classes.length} classes` : card.classes.join(", ");
  $("about").textContent = `Predicts ${card.target} (${classes}), or sends the row to review.`;
  $("fields").replaceChildren(...[...card.numbers, ...card.categories].map(field));
  $("cost").value = cost;
  $("cost").disabled = card.cost_is_fixed;
  $("app").hidden = false;
  applyCost();
}

function field(name, index) {
  const input = element("input", { autocomplete: "off" });
  input.dataset.column = name;
  const label = element("label", {}, element("span", {}, name), input);
  if (index >= card.numbers.length) {
    const options = card.known_categories[name].slice(0, 500).map((value) => element("option", { value }));
    label.append(element("datalist", { id: `known-${index}` }, ...options));
    input.setAttribute("list", `known-${index}`);
  }
  return label;
}

/** Show the table that `load` gives, unless a later one has been asked for meanwhile. */
async function show(name, load) {
  const request = ++lastRequest;
  let loaded = { columns: [], rows: [] };
  let problem = "";
  try {
    loaded = await load();
  } catch (error) {
    problem = error.message;
  }
  if (request !== lastRequest) return;
  showError(problem);
  table = loaded;
  table.hasLabels = table.rows.some((row) => row.label);
  table.hasDetails = table.rows.some((row) => row.detail);
  const titles = ["Line", "Decision", "Confidence", "Best guess"];
  if (table.hasLabels) titles.push(`True ${card.target}`);
  if (table.hasDetails) titles.push("Why");
  const heads = [...titles, ...table.columns].map((title) => element("th", { scope: "col" }, title));
  $("decisions").tHead.replaceChildren(element("tr", {}, ...heads));
  $("decisions").tBodies[0].replaceChildren();
  $("decisions").hidden = !table.rows.length;
  $("source").textContent = `${name}: ${count(table.rows.length)} ${table.rows.length === 1 ? "row" : "rows"}`;
  showMoreRows();
}

function showMoreRows() {
  const body = $("decisions").tBodies[0];
  body.append(...table.rows.slice(body.rows.length, body.rows.length + ROWS_A_PAGE).map(tableRow));
  $("more").hidden = body.rows.length === table.rows.length;
  applyCost();
}

function tableRow(row) {
  const cell = (className, ...children) => element("td", { className }, ...children);
  const bar = element("span", { className: "bar" });
  bar.style.setProperty("--confidence", `${100 * row.confidence}%`);
  return element(
    "tr",
    { title: "Click to copy this row into the form", onclick: () => fillForm(row) },
    cell("", row.line),
    cell("", element("span", { className: "decision" })),
    cell("", bar, row.confidence.toFixed(3)),
    cell("", row.best_guess),
    ...(table.hasLabels ? [cell(isMistake(row) ? "wrong" : "", row.label)] : []),
    ...(table.hasDetails ? [cell("detail", row.detail && `${row.reason}: ${row.detail}`)] : []),
    ...row.cells.map((text) => cell("cell", text)),
  );
}

function fillForm(row) {
  for (const input of $("fields").querySelectorAll("input")) {
    input.value = row.cells[table.columns.indexOf(input.dataset.column)] ?? "";
  }
}

function applyCost() {
  $("cost-value").textContent = cost === Number(cost.toFixed(2)) ? cost.toFixed(2) : cost;
  $("rule").textContent = card.cost_is_fixed
    ? `This model was trained with ${card.loss}, which ties it to this cost.`
    : `A row is accepted if its confidence is above ${Number((1 - cost).toFixed(6))}.`;
  $("decisions").style.setProperty("--threshold", `${100 * (1 - cost)}%`);
  [...$("decisions").tBodies[0].rows].forEach((node, index) => {
    const row = table.rows[index];
    node.className = isRejected(row) ? "review" : "accepted";
    node.querySelector(".decision").textContent = isRejected(row) ? "sent to review" : row.best_guess;
  });
  $("summary").replaceChildren(...(table.rows.length ? figures() : []));
}

function figures() {
  const figure = (className, title, value) =>
    element("div", { className }, element("dt", {}, title), element("dd", {}, value));
  const share = (n) => `${count(n)} (${percent(n / table.rows.length)})`;
  const nRejected = table.rows.filter(isRejected).length;
  const shown = [
    figure("accepted", "Accepted", share(table.rows.length - nRejected)),
    figure("review", "Sent to review", share(nRejected)),
  ];
  const labelled = table.rows.filter((row) => row.label);
  if (labelled.length) {
    const accepted = labelled.filter((row) => !isRejected(row));
    const nMistakes = accepted.filter(isMistake).length;
    const risk = (nMistakes + cost * (labelled.length - accepted.length)) / labelled.length;
    shown.push(figure("", "Accepted mistakes", count(nMistakes)), figure("", "Risk", risk.toFixed(4)));
  }
  return shown;
}

function showFile(file) {
  if (file && card) show(file.name, () => call("_table", file));
}

function showTypedRow() {
  const inputs = [...$("fields").querySelectorAll("input")];
  const row = Object.fromEntries(inputs.map((input) => [input.dataset.column, input.value]));
  show("Entered", async () => {
    const { results } = await call("predict", JSON.stringify({ rows: [row] }));
    return { columns: Object.keys(row), rows: [{ ...results[0], line: 1, cells: Object.values(row) }] };
  });
}

$("cost").addEventListener("input", (event) => {
  cost = event.target.valueAsNumber;
  applyCost();
});
$("more").addEventListener("click", showMoreRows);
$("file").addEventListener("change", (event) => {
  showFile(event.target.files[0]);
  event.target.value = ""; // so that the same file can be chosen again
});
$("row-form").addEventListener("submit", (event) => {
  event.preventDefault();
  showTypedRow();
});
$("key-form").addEventListener("submit", (event) => {
  event.preventDefault();
  key = $("key").value.trim();
  start();
});
for (const type of ["dragover", "dragleave", "drop"]) {
  window.addEventListener(type, (event) => {
    event.preventDefault();
    document.body.classList.toggle("dragging", type === "dragover");
    if (type === "drop") showFile(event.dataTransfer.files[0]);
  });
}
start();
