// What the service's pages share. Users' text goes into a page as text nodes, never as HTML.

export const $ = (id) => document.getElementById(id);
export const counted = (n, noun, plural = `${noun}s`) => `${n.toLocaleString("en")} ${n === 1 ? noun : plural}`;

export function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

/** A name as nodes that can wrap between its words, as in card_not_working or cardNotWorking. */
export function wrappable(name) {
  return name.split(/(?<=[_/|])|(?<=\p{Ll}\.?)(?=\p{Lu})|(?<=\p{L}\.)/u).flatMap((word) => [word, element("wbr", {})]);
}

/** Show a message in a node, which is hidden while it has none. */
export function say(node, message) {
  node.textContent = message;
  node.hidden = !message;
}

const PATIENCE_MS = 120_000;
const keyName = `demur key ${location.pathname}`;

/** Call `start` now, and again when the user has given a key or asks to try again. */
export function startWith(start) {
  function tryAgain(event) {
    event.preventDefault();
    // A header is bytes, and the server compares its key as UTF-8.
    const bytes = new TextEncoder().encode($("key").value.trim());
    if (!$("key-form").hidden) sessionStorage.setItem(keyName, String.fromCharCode(...bytes));
    start();
  }
  $("key-form").addEventListener("submit", tryAgain);
  $("retry").addEventListener("click", tryAgain);
  start();
}

export function showBanner(message) {
  $("error-text").textContent = message;
  $("error").hidden = !message;
}

/** The server's JSON, or its file. An error has a message for the user, and any `status`. */
export async function call(path, body) {
  const key = sessionStorage.getItem(keyName);
  let response, content;
  try {
    response = await fetch(path, {
      method: body === undefined ? "GET" : "POST",
      headers: key ? { Authorization: `Bearer ${key}` } : {},
      body,
      cache: "no-store",
      signal: AbortSignal.timeout(PATIENCE_MS),
    });
    const isJson = response.headers.get("content-type") === "application/json";
    content = await (isJson ? response.json() : response.blob());
  } catch {
    throw new Error("The server cannot be reached. Check the connection, and try again.");
  }
  const { status } = response;
  const needsKey = status === 401 || (status === 403 && Boolean(key));
  $("key-form").hidden = !needsKey;
  if (response.ok) return content;
  if (needsKey) $("key").select();
  throw Object.assign(new Error(whyRefused(status, content.error, key)), { status });
}

/** An answer without a cause comes from a proxy. */
function whyRefused(status, cause, key) {
  if (status === 401) return key ? "That key is not this server's." : "";
  if (cause) return cause[0].toUpperCase() + cause.slice(1);
  if (status === 413) return "The proxy in front of the server refused this as too large.";
  return `The server cannot be reached (status ${status}). Try again in a moment.`;
}
