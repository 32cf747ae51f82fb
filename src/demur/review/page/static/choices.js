// The classes to choose from: the likeliest are listed with their keys, and the rest are found by typing.

import { $, element, wrappable } from "./common.js";

export const NONE = "none of these";
const LONG_NAME = 44; // characters, beyond which the panel is widened

const folded = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();

let current, choose;
let picked = 0;
let showsAll = false;

export function showChoices(aCase, onChoice) {
  [current, choose] = [aCase, onChoice];
  $("question").textContent = `Which ${aCase.target}?`;
  $("all").hidden = aCase.classes.length === aCase.listed.length;
  $("app").classList.toggle("long-names", aCase.classes.some((name) => name.length > LONG_NAME));
  $("none").querySelector("kbd").textContent = $("none").ariaKeyShortcuts = keyOf(NONE);
  $("find").value = "";
  show();
}

/** The key that gives this answer, or "". */
function keyOf(answer) {
  return Object.keys(current.keys).find((key) => current.keys[key] === answer) ?? "";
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
  const names = isFinding ? found() : showsAll ? current.classes : current.listed;
  const buttons = names.map((name, at) => {
    const isPicked = isFinding && at === picked;
    const key = element("kbd", {}, isFinding ? (isPicked ? "↵" : "") : keyOf(name));
    const className = isPicked ? "plain picked" : "plain";
    const onclick = () => choose(name, at);
    return element("button", { type: "button", className, onclick }, key, element("span", {}, ...wrappable(name)));
  });
  $("choices").replaceChildren(...(names.length ? buttons : [element("p", { className: "quiet" }, "No class matches.")]));
  $("choices").classList.toggle("scrolling", isFinding || showsAll);
  $("choices").querySelector(".picked")?.scrollIntoView({ block: "nearest" });
  $("all").textContent = showsAll ? "Show the likeliest" : `Show all ${current.classes.length.toLocaleString("en")}`;
}

$("all").addEventListener("click", () => {
  showsAll = !showsAll;
  show();
});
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
