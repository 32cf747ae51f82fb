// The model and the cost being tried, which both the case and the table show.
// The server reads every cell, applies the rule at each step of the slider and computes the figures.

import { call, element, say, showBanner, wrappable } from "./common.js";

/** `step` is the slider's hundredths, or null for the cost in force on the server. */
export const now = { model: null, step: null };

export const isRejected = (row) => (now.step === null ? row.rejected : now.step < row.accepted_from);
export const costOf = (row) => (now.step === null ? row.cost : Math.min(now.step / 100 + now.model.reviewer_error, row.ceiling));

/** Why a rejected row goes to review, in words. */
export function whyOf(row) {
  if (!isRejected(row)) return "";
  if (row.detail) return `${row.reason}: ${row.detail}`;
  return `confidence not over ${(1 - costOf(row)).toFixed(3)}`;
}

/** Post to one of the page's routes, which refuses if its model is no longer the page's. */
export function ask(route, query, body) {
  return call(`${route}?${new URLSearchParams({ ...query, version: now.model.version })}`, body);
}

/** Gives a function that has `card` look busy while it fetches, and shows only the latest answer. */
export function latestFor(card, problem) {
  let latest;
  return async (fetchAnswer, show) => {
    const mine = (latest = {});
    card.ariaBusy = "true";
    say(problem, "");
    try {
      const answer = await fetchAnswer();
      if (mine === latest) show(answer);
    } catch (error) {
      if (error.status === 409) showBanner(error.message);
      else if (mine === latest) say(problem, error.message);
    }
    if (mine === latest) card.ariaBusy = "false";
  };
}

export function decisionOf(row) {
  return element("span", { className: "decision" }, ...wrappable(isRejected(row) ? "sent to review" : row.best_guess));
}

export function confidenceOf(row) {
  const bar = element("span", { className: "bar" });
  bar.style.setProperty("--confidence", `${100 * row.confidence}%`);
  bar.style.setProperty("--threshold", `${100 * (1 - costOf(row))}%`);
  return element("span", { className: "confidence" }, bar, row.confidence.toFixed(3));
}
