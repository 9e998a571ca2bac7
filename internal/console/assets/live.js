// Keeps the count of waiting requests and the inbox current, tells the person of new ones, and moves by keyboard.

import { fetchPage, originHeaders } from "./origin.js";

const pollEvery = 2000;
const title = document.title;
const badge = /** @type {HTMLElement} */ (document.getElementById("waiting"));
const offline = /** @type {HTMLElement} */ (document.getElementById("offline"));

let known = { total: Number(badge.dataset.total), newest: document.getElementById("live")?.dataset.newest };

function boxes() {
  return [.../** @type {NodeListOf<HTMLInputElement>} */ (document.querySelectorAll("#live input[name=id]"))];
}

function showSelection() {
  const selected = boxes().filter((box) => box.checked).length;
  const all = document.getElementById("all");
  const button = document.getElementById("together");
  if (!(all instanceof HTMLInputElement && button instanceof HTMLButtonElement)) return;
  all.checked = selected === boxes().length;
  button.disabled = selected === 0;
  button.textContent = selected ? `Review ${selected} together` : "Review together";
}

// The selection and the focus stay where they were. A new request is never selected.
async function redrawInbox() {
  const list = document.getElementById("live");
  const fresh = list && (await fetchPage()).responseXML?.getElementById("live");
  if (!fresh) return;
  const selected = new Set(boxes().filter((box) => box.checked).map((box) => box.value));
  const name = (/** @type {Element | null} */ element) => element?.id || element?.getAttribute("href");
  const focused = list.contains(document.activeElement) && name(document.activeElement);
  list.replaceWith(fresh);
  for (const box of boxes()) box.checked = selected.has(box.value);
  for (const element of fresh.querySelectorAll("a, input, button")) {
    if (name(element) === focused && element instanceof HTMLElement) element.focus({ preventScroll: true });
  }
  showSelection();
}

/**
 * A notification holds a count and nothing of the request. The tag makes several tabs show one.
 * @param {number} total
 */
function notify(total) {
  if (window.Notification?.permission !== "granted") return;
  const body = total === 1 ? "A call waits for you." : `${total} calls wait for you.`;
  try {
    const options = { body, tag: "postern-inbox", renotify: true };
    new Notification("Postern", options).onclick = () => {
      window.focus();
      location.assign("/console/");
    };
  } catch {
    // Phones show notifications only through a service worker. The count in the title remains.
  }
}

async function poll() {
  const response = await fetch("/console/waiting", { headers: { Accept: "application/json", ...originHeaders() } });
  if (response.status === 401) return "You are signed out. Reload the page to sign in.";
  if (!response.ok) throw new Error(response.statusText);
  /** @type {{total: number, newest: string}} */
  const now = await response.json();
  const newest = known.newest ?? now.newest;
  if (now.total !== known.total || now.newest !== newest) await redrawInbox();
  if (now.total > known.total || now.newest > newest) notify(now.total);
  known = now;
  badge.textContent = now.total.toLocaleString("en");
  badge.hidden = now.total === 0;
  document.title = now.total ? `(${now.total}) ${title}` : title;
  return "";
}

async function follow() {
  const trouble = await poll().catch(() => "Postern does not answer, so this page may be out of date. Trying again.");
  if (offline.textContent !== trouble) offline.textContent = trouble;
  offline.hidden = !trouble;
  setTimeout(follow, pollEvery);
}

const notifyButton = document.getElementById("notify");
if (notifyButton && window.Notification?.permission === "default") {
  notifyButton.hidden = false;
  notifyButton.onclick = async () => {
    notifyButton.hidden = (await Notification.requestPermission()) !== "default";
  };
}

document.addEventListener("change", ({ target }) => {
  if (target instanceof HTMLInputElement && target.id === "all") for (const box of boxes()) box.checked = target.checked;
  showSelection();
});

// No key approves: that takes the button, and then the passkey.
document.addEventListener("keydown", (event) => {
  const active = document.activeElement;
  if (event.ctrlKey || event.metaKey || event.altKey || active?.matches("textarea, select, input:not([type=checkbox])")) return;
  const row = active?.closest("li");
  const links = [...document.querySelectorAll("a.body")];
  const at = links.findIndex((link) => row?.contains(link));
  /** @type {Record<string, Element | null | undefined>} */
  const targets = { j: links[at + 1], k: links[at - 1], x: row?.querySelector("input[name=id]"), "/": document.querySelector("[role=search] input") };
  const target = targets[event.key];
  if (!(target instanceof HTMLElement)) return;
  event.preventDefault();
  if (event.key === "x") target.click();
  else target.focus();
});

showSelection();
void follow();
