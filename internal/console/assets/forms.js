// Posts every form, asks the passkey where the server wants it, and shows a refusal beside the form.

import { originHeaders } from "./origin.js";

/** @typedef {{options?: object | null, next?: string, code?: string, ticket?: string, error?: string}} Reply */

/**
 * @param {string} address
 * @param {URLSearchParams} body
 * @returns {Promise<Reply>}
 */
async function post(address, body) {
  const response = await fetch(address, { method: "POST", body, headers: { Accept: "application/json", ...originHeaders() } }).catch(() => {
    throw new Error("Postern did not answer. Reload the page to see how things stand.");
  });
  /** @type {Reply} */
  const reply = await response.json().catch(() => ({}));
  if (!response.ok) throw new Error(reply.error ?? `Postern answered with status ${response.status}.`);
  return reply;
}

/**
 * Options that name a user make a passkey; others use one. The demo without passkeys gives none.
 * @param {object | null} options
 */
async function askPasskey(options) {
  if (options === null) return null;
  if (!window.PublicKeyCredential?.parseRequestOptionsFromJSON) {
    throw new Error("This browser cannot use passkeys here. It needs to be up to date, and on https or localhost.");
  }
  if ("user" in options) {
    const creation = /** @type {PublicKeyCredentialCreationOptionsJSON} */ (options);
    return navigator.credentials.create({ publicKey: PublicKeyCredential.parseCreationOptionsFromJSON(creation) });
  }
  const request = /** @type {PublicKeyCredentialRequestOptionsJSON} */ (options);
  return navigator.credentials.get({ publicKey: PublicKeyCredential.parseRequestOptionsFromJSON(request) });
}

/** @param {unknown} error */
function describe(error) {
  if (!(error instanceof Error)) return String(error);
  if (error.name === "NotAllowedError") return "The passkey prompt was closed or timed out, so nothing was done.";
  if (error.name === "InvalidStateError") return "This device already holds a passkey of this account. Choose another device or a security key.";
  return error.message;
}

/** @param {string} code */
function showCode(code) {
  const field = document.querySelector("#new-code input[name=code]");
  if (!(field instanceof HTMLInputElement)) return;
  field.closest("section")?.removeAttribute("hidden");
  field.value = code;
  field.focus();
}

/**
 * @param {HTMLFormElement} form
 * @param {HTMLElement | null} button
 */
async function submit(form, button) {
  const address = form.getAttribute("action") ?? location.pathname;
  // Read once: what the passkey signs is what the form held when it was sent.
  const body = new URLSearchParams([...new FormData(form, button)].map(([name, value]) => [name, String(value)]));
  let reply = await post(address, body);
  if (reply.options !== undefined) {
    body.set("answer", JSON.stringify(await askPasskey(reply.options)));
    reply = await post(address, body);
  }
  if (reply.code) showCode(reply.code);
  if (reply.ticket) document.dispatchEvent(new CustomEvent("ticket", { detail: reply.ticket }));
  if (reply.next) location.assign(reply.next);
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (!(form instanceof HTMLFormElement) || form.method !== "post") return;
  event.preventDefault();
  if (form.ariaBusy) return;
  form.ariaBusy = "true";
  form.querySelector("[role=alert]")?.remove();
  try {
    await submit(form, event.submitter);
  } catch (error) {
    form.append(Object.assign(document.createElement("p"), { className: "note bad", role: "alert", textContent: describe(error) }));
  } finally {
    form.ariaBusy = null;
  }
});

document.getElementById("elsewhere")?.toggleAttribute("hidden", new URL(document.body.dataset.origin ?? location.origin).origin === location.origin);
