// One case at a time. The server holds it for this reviewer, and takes it back if the tab falls silent.

import { showChoices } from "./choices.js";
import { $, call, counted, element, say, showBanner, startWith } from "./common.js";

const LOOK_EVERY_MS = 15_000;
const AWAY_AFTER_MS = 15 * 60_000;
const N_UNDOS = 100;
const DOUBLE_PRESS_MS = 400;
const NONE = "none of these";

// What a reload must not lose. `past` holds the turns that can be undone.
const tab = JSON.parse(sessionStorage.getItem("demur review")) ?? {
  name: localStorage.getItem("demur reviewer") ?? "",
  past: [],
  nAnswered: 0,
};
let current = null;
let isBusy = false;
let nTurns = 0;
let lastActive = Date.now();

let lastPress = { what: null, at: 0 };

const send = (turn) => call("review/next", JSON.stringify({ reviewer: tab.name, ...turn }));
const save = () => sessionStorage.setItem("demur review", JSON.stringify(tab));

/** The second half of a double press would land on a case that nobody has seen. */
function isDouble(what, { timeStamp }) {
  const isSame = lastPress.what === what && timeStamp - lastPress.at < DOUBLE_PRESS_MS;
  lastPress = { what, at: timeStamp };
  return isSame;
}

/** Keys count for nothing meanwhile, so that none answers a case before it has been seen. */
async function take(turn, whenDone = () => {}) {
  if (isBusy) return;
  isBusy = $("answers").ariaBusy = true;
  nTurns += 1;
  say($("notice"), "");
  try {
    let answer;
    try {
      answer = await send(turn);
      whenDone();
    } catch (error) {
      if (error.status !== 400) throw error;
      say($("notice"), error.message);
      tab.past = tab.past.filter(({ decision_id }) => decision_id !== turn.decision_id);
      answer = await send({ action: "look" });
    }
    show(answer);
  } catch (error) {
    const unsaved = turn.action === "answer" ? " Your answer may not have been saved." : "";
    showBanner(error.message && error.message + unsaved);
  }
  isBusy = $("answers").ariaBusy = false;
}

function finish(action, answer = "") {
  if (!current || isBusy) return;
  const { decision_id } = current;
  // Before it is sent: if the response is lost, this is still the turn that Undo takes back.
  const turn = { decision_id, answer, isCounted: false };
  tab.past = [...tab.past.filter((each) => each.decision_id !== decision_id), turn].slice(-N_UNDOS);
  $("undo").disabled = false;
  save();
  take({ action, decision_id, answer }, () => {
    turn.isCounted = Boolean(answer);
    tab.nAnswered += turn.isCounted;
    $("last").textContent = answer ? `Answered ${answer}.` : "Skipped.";
  });
}

function undo() {
  const last = tab.past.at(-1);
  if (!last) return;
  take({ action: "undo", decision_id: last.decision_id }, () => {
    tab.past.pop();
    tab.nAnswered -= last.isCounted;
    $("last").textContent = last.answer ? `Took back ${last.answer}.` : "Took back the skip.";
  });
}

function show({ case: next, left }) {
  save();
  showBanner("");
  $("app").hidden = $("who").hidden = false;
  $("who").textContent = tab.name;
  $("left").textContent = `${left.toLocaleString("en")} left`;
  $("done").textContent = tab.nAnswered ? `${tab.nAnswered.toLocaleString("en")} answered here` : "";
  $("undo").disabled = !tab.past.length;
  $("skip").disabled = $("choosing").hidden = $("footer").hidden = !next;
  const others = left ? `${counted(left, "open case")}: skipped by you, or with other reviewers.` : "Nothing is left to review.";
  say($("empty"), next ? "" : `${others} New cases appear here by themselves.`);
  if (next && next.decision_id === current?.decision_id) return;
  current = next;
  $("fields").replaceChildren(...(next?.fields ?? []).map(field));
  if (!next) return;
  $("case").focus({ preventScroll: true });
  scrollTo(0, 0);
  $("decision-id").textContent = next.decision_id;
  $("legend").hidden = !next.fields.some(({ matters }) => matters);
  showChoices(next, (name, event) => event.detail > 1 || finish("answer", name));
}

function field({ name, text, is_prose, matters }) {
  const node = element("div", {}, element("dt", {}, name), element("dd", {}, text));
  node.classList.toggle("prose", is_prose);
  node.classList.toggle("matters", matters);
  return node;
}

/** Keeps the case while the reviewer is here, and fetches one if there was none. */
async function lookAgain() {
  if (isBusy || $("app").hidden || Date.now() - lastActive > AWAY_AFTER_MS) return;
  const before = nTurns;
  const answer = await send({ action: "look" }).catch(() => null); // the next key shows any error
  if (!answer || nTurns !== before) return;
  if (current && answer.case?.decision_id !== current.decision_id) {
    say($("notice"), "The case that was here went to someone else, or was answered elsewhere.");
  }
  show(answer);
}

function noteActivity() {
  const wasAway = Date.now() - lastActive > AWAY_AFTER_MS;
  lastActive = Date.now();
  if (wasAway) lookAgain();
}

document.addEventListener("keydown", (event) => {
  if (event.target.matches("input") || event.repeat || event.altKey || $("app").hidden) return;
  const held = event.ctrlKey || event.metaKey ? "ctrl+" : "";
  const key = held + event.key.toLowerCase();
  // Some layouts need Shift for a digit, and some for the slash, which shares a digit's key.
  const digit = Number(/^[1-9]$/.test(key) ? key : !held && /^Digit([1-9])$/.exec(event.code)?.[1]);
  const chosen = key === "0" ? NONE : current?.on_keys[digit - 1];
  const action = {
    "/": () => $("find").focus(),
    arrowright: () => finish("skip"),
    arrowleft: undo,
    "ctrl+z": undo,
  }[key] ?? (chosen && (() => finish("answer", chosen)));
  if (action) {
    event.preventDefault();
    if (key === "/" || !isDouble(key, event)) action();
  } else if (/^\S$/u.test(key)) $("find").focus(); // which then gets this letter
});
for (const type of ["keydown", "pointermove", "wheel"]) document.addEventListener(type, noteActivity);

const clicks = { none: () => finish("answer", NONE), skip: () => finish("skip"), undo };
for (const [id, action] of Object.entries(clicks)) $(id).addEventListener("click", ({ detail }) => detail > 1 || action());

function askName() {
  $("app").hidden = $("who").hidden = true;
  $("name-form").hidden = false;
  $("name").value = tab.name;
  $("name").select();
}

$("who").addEventListener("click", askName);
$("name-form").addEventListener("submit", async (event) => {
  event.preventDefault();
  $("name-form").hidden = true;
  const [left, name] = [current, $("name").value.trim()];
  current = null;
  if (name !== tab.name) {
    // The case is held under the old name. If this fails, it comes back in its own time.
    if (left) await send({ action: "leave", decision_id: left.decision_id }).catch(() => null);
    Object.assign(tab, { name, past: [], nAnswered: 0 });
    localStorage.setItem("demur reviewer", name);
  }
  take({ action: "look" });
});

setInterval(lookAgain, LOOK_EVERY_MS);
startWith(() => (tab.name ? take({ action: "look" }) : askName()));
