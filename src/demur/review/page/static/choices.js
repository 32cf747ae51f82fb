// The classes to choose from: nine on the number keys, and the rest found by typing.

import { $, element } from "./common.js";

const N_FOUND = 9;
const folded = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();

let current, choose;
let picked = 0;

export function showChoices(aCase, onChoice) {
  [current, choose] = [aCase, onChoice];
  $("question").textContent = `Which ${aCase.target}?`;
  $("find").hidden = aCase.classes.length === aCase.on_keys.length;
  $("find").placeholder = `Press / to find any of ${aCase.classes.length.toLocaleString("en")}`;
  $("find").value = "";
  show();
}

/** The classes that hold every word typed: the exact one first, and then those that start so. */
function found() {
  const typed = $("find").value.trim();
  const wanted = folded(typed);
  const rank = (name) => (name === typed ? 0 : folded(name) === wanted ? 1 : folded(name).startsWith(wanted) ? 2 : 3);
  const matches = current.classes.filter((name) => wanted.split(" ").every((word) => folded(name).includes(word)));
  return matches.sort((one, other) => rank(one) - rank(other));
}

function show() {
  const isFinding = $("find").value.trim() !== "";
  const names = isFinding ? found() : current.on_keys;
  const buttons = names.slice(0, N_FOUND).map((name, at) => {
    const isPicked = isFinding && at === picked;
    const key = element("kbd", {}, isFinding ? (isPicked ? "↵" : "") : at + 1);
    const className = isPicked ? "plain picked" : "plain";
    return element("button", { type: "button", className, onclick: () => choose(name) }, key, element("span", {}, name));
  });
  const more = names.length > N_FOUND ? `${names.length - N_FOUND} more match. Type on.` : "";
  const note = names.length ? more : "No class matches.";
  $("choices").replaceChildren(...buttons, ...(note ? [element("p", { className: "quiet" }, note)] : []));
}

$("find").addEventListener("input", () => {
  picked = 0;
  show();
});
$("find").addEventListener("keydown", (event) => {
  const n = $("choices").querySelectorAll("button").length;
  const move = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (event.key === "Enter" && !event.isComposing) $("choices").querySelector(".picked")?.click();
  if (event.key === "Escape") {
    $("find").value = "";
    $("case").focus({ preventScroll: true });
  } else if (move && n) {
    event.preventDefault();
    picked = (picked + move + n) % n;
  } else return;
  show();
});
