// One case at a time. The server holds it for this reviewer, and takes it back if the tab falls silent.

import { NONE, showChoices } from "./choices.js";
import { $, call, counted, element, say, showBanner, startWith, wrappable } from "./common.js";

const LOOK_EVERY_MS = 15_000;
const AWAY_AFTER_MS = 15 * 60_000;
const N_UNDOS = 100;
const DOUBLE_PRESS_MS = 300;
const LOOK = { action: "look" };

// What a reload must not lose. `past` holds the answers and skips that can be undone, one a case.
// `unconfirmed` is a turn that got no response, so that it may or may not have been stored.
// `toWithdraw` is the case of such an answer, once the reviewer has changed their mind about it.
const tab = JSON.parse(sessionStorage.getItem("demur review")) ?? {
  name: localStorage.getItem("demur reviewer") ?? "",
  past: [],
  nAnswered: 0,
  unconfirmed: null,
  toWithdraw: null,
};
let current = null;
let shownAt = 0;
let isBusy = false;
let nTurns = 0;
let lastActive = Date.now();
let lastControl = null;
let nIgnored = 0;

const send = (turn) => call("review/next", JSON.stringify({ reviewer: tab.name, ...turn }));
const save = () => sessionStorage.setItem("demur review", JSON.stringify(tab));

/**
 * Act on a key or a click, unless it would land on a case that nobody has seen. Then say so.
 * `control` is the key, or the button's place in the list: its answer may differ from case to case.
 */
function press(action, answer = "", control = action) {
  const isDouble = control === lastControl && performance.now() - shownAt < DOUBLE_PRESS_MS;
  if (isBusy || isDouble) {
    nIgnored += 1;
    return say($("notice"), `Too fast: ${counted(nIgnored, "press", "presses")} came before this case was on show, and did nothing.`);
  }
  lastControl = control;
  if (action === "undo") {
    if (tab.past.length) take({ action, decision_id: tab.past.at(-1).decision_id });
  } else if (current) {
    const { decision_id } = current;
    // Noted before it is sent, so that whatever the response, Undo goes back to this case.
    forget(decision_id);
    tab.past = [...tab.past, { decision_id, answer, isCounted: false }].slice(-N_UNDOS);
    $("undo").disabled = false;
    take({ action, decision_id, answer });
  }
}

/** Send a turn, and show the case that comes next. */
async function take(turn) {
  if (isBusy) return;
  isBusy = $("answers").ariaBusy = true;
  nTurns += 1;
  nIgnored = 0;
  say($("notice"), "");
  try {
    if (replacesUnconfirmed(turn)) tab.toWithdraw = turn.decision_id;
    if (turn.action === "undo" && turn.decision_id === tab.toWithdraw) tab.toWithdraw = null;
    tab.unconfirmed = turn.decision_id ? turn : null;
    save();
    if (tab.toWithdraw) await withdraw();
    const response = await sendOrLook(turn);
    tab.unconfirmed = null;
    show(response);
  } catch (error) {
    const unsaved = turn.action === "answer" ? " Your answer may not have been saved." : "";
    showBanner(error.message && error.message + unsaved);
  }
  isBusy = $("answers").ariaBusy = false;
}

/** An answer whose response was lost may be in the log. A second answer or a skip replaces it. */
function replacesUnconfirmed({ decision_id, answer }) {
  const earlier = tab.unconfirmed;
  return earlier?.action === "answer" && earlier.decision_id === decision_id && earlier.answer !== answer;
}

async function withdraw() {
  await send({ action: "undo", decision_id: tab.toWithdraw }).catch((error) => {
    if (error.status !== 400) throw error; // which means that it was never stored
  });
  tab.toWithdraw = null;
  save();
}

/** The response to a turn. If the server refuses it, say why and ask for the next case instead. */
async function sendOrLook(turn) {
  try {
    const response = await send(turn);
    noteStored(turn);
    return response;
  } catch (error) {
    if (error.status !== 400) throw error;
    say($("notice"), error.message);
    $("last").textContent = "";
    if (turn.action === "undo") tab.past = tab.past.filter((each) => each.decision_id !== turn.decision_id);
    return send(LOOK);
  }
}

/** Count a turn that the server has confirmed, and say what it did. */
function noteStored({ action, decision_id, answer }) {
  const noted = tab.past.find((each) => each.decision_id === decision_id);
  const said = (...words) => $("last").replaceChildren(...wrappable(words.join(" ") + "."));
  if (action === "answer") {
    if (noted && !noted.isCounted) tab.nAnswered += 1;
    if (noted) noted.isCounted = true;
    said("Answered", answer);
  } else if (action === "skip") {
    said("Skipped");
  } else if (action === "unskip") {
    tab.past = tab.past.filter((each) => each.answer); // no skip is left to undo
    said("Your skipped cases are back in the queue");
  } else if (action === "undo") {
    forget(decision_id);
    said("Took back", noted?.answer || "the skip");
  }
}

/** Take a case out of the turns that can be undone, and out of the count of answers. */
function forget(decision_id) {
  if (tab.past.some((each) => each.decision_id === decision_id && each.isCounted)) tab.nAnswered -= 1;
  tab.past = tab.past.filter((each) => each.decision_id !== decision_id);
}

function show({ case: next, left, skipped }) {
  save();
  showBanner("");
  $("app").hidden = $("who").hidden = false;
  $("who").textContent = tab.name;
  $("left").textContent = `${left.toLocaleString("en")} left`;
  $("done").textContent = tab.nAnswered ? `${tab.nAnswered.toLocaleString("en")} answered here` : "";
  say($("unskip"), skipped ? `Bring back ${counted(skipped, "skipped case")}` : "");
  $("undo").disabled = !tab.past.length;
  $("skip").disabled = $("none").hidden = $("choosing").hidden = $("footer").hidden = !next;
  say($("empty"), next ? "" : `${whyNoCase(left, skipped)} New cases appear here by themselves.`);
  if (next && next.decision_id === current?.decision_id) return;
  current = next;
  shownAt = performance.now();
  $("fields").replaceChildren(...(next?.fields ?? []).map(field));
  if (!next) return;
  $("case").focus({ preventScroll: true });
  scrollTo(0, 0);
  $("decision-id").textContent = next.decision_id;
  $("legend").hidden = !next.fields.some(({ matters }) => matters);
  showChoices(next, (name, place) => press("answer", name, place));
}

function whyNoCase(left, skipped) {
  if (skipped) return `You have skipped ${counted(skipped, "case")}, and no other is free.`;
  return left ? `Other reviewers have the last ${counted(left, "open case")}.` : "Nothing is left to review.";
}

function field({ name, text, is_prose, matters }) {
  const node = element("div", {}, element("dt", {}, ...wrappable(name)), element("dd", {}, text));
  node.classList.toggle("prose", is_prose);
  node.classList.toggle("matters", matters);
  return node;
}

/** Keep the case while the reviewer is here, and fetch one if there was none. */
async function lookAgain() {
  if (isBusy || $("app").hidden || Date.now() - lastActive > AWAY_AFTER_MS) return;
  if (tab.unconfirmed) return take(tab.unconfirmed);
  const before = nTurns;
  const response = await send(LOOK).catch(() => null); // the next key shows any error
  if (!response || nTurns !== before) return;
  if (current && response.case?.decision_id !== current.decision_id) {
    say($("notice"), "The case that was here went to someone else, or was answered elsewhere.");
  }
  show(response);
}

function noteActivity() {
  const wasAway = Date.now() - lastActive > AWAY_AFTER_MS;
  lastActive = Date.now();
  if (wasAway) lookAgain();
}

/** The answer that a key gives for the case on show, if any. */
function answerOf({ key, code, shiftKey }) {
  if (!current) return undefined;
  if (Object.hasOwn(current.keys, key)) return current.keys[key];
  // A French keyboard needs Shift for its digits. Without it they count too, unless they begin a class.
  const beginsClass = current.classes.some((name) => name.toLowerCase().startsWith(key.toLowerCase()));
  const digit = /^Digit([1-9])$/.exec(code)?.[1];
  return shiftKey || beginsClass ? undefined : current.keys[digit];
}

document.addEventListener("keydown", (event) => {
  if (event.target.matches("input") || event.repeat || event.altKey || $("app").hidden) return;
  const hasControl = event.ctrlKey || event.metaKey;
  const key = (hasControl ? "ctrl+" : "") + event.key.toLowerCase();
  const answer = hasControl ? undefined : answerOf(event);
  const action = {
    "/": () => $("find").focus(),
    arrowright: () => press("skip"),
    arrowleft: () => press("undo"),
    "ctrl+z": () => press("undo"),
  }[key] ?? (answer && (() => press("answer", answer, key)));
  if (action) {
    event.preventDefault();
    action();
  } else if (/^\S$/u.test(key)) $("find").focus(); // which then gets this character
});
for (const type of ["keydown", "pointermove", "wheel"]) document.addEventListener(type, noteActivity);

$("none").addEventListener("click", () => press("answer", NONE));
$("skip").addEventListener("click", () => press("skip"));
$("undo").addEventListener("click", () => press("undo"));
$("unskip").addEventListener("click", () => take({ action: "unskip" }));

/** Any turn can be sent twice, so one that got no response is sent again. */
function start() {
  if (tab.name) take(tab.unconfirmed ?? LOOK);
  else askName();
}

function askName() {
  $("app").hidden = $("who").hidden = $("unskip").hidden = true;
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
    Object.assign(tab, { name, past: [], nAnswered: 0, unconfirmed: null, toWithdraw: null });
    localStorage.setItem("demur reviewer", name);
  }
  start();
});

setInterval(lookAgain, LOOK_EVERY_MS);
startWith(start);
