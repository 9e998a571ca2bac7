// The desk's page. It hands the tickets that it shows to Postern's library, and each call's assertion to its backend.

/** @typedef {{id: number, subject: string, body: string, status: string, owner: string, email: string, paid: number, refunded: number}} Ticket */

const { postern } = /** @type {Window & typeof globalThis & typeof import("../../../web/page/postern.js")} */ (window);
const filter = /** @type {HTMLSelectElement} */ (document.getElementById("filter"));

/**
 * @param {string} tag
 * @param {(string | Node)[]} children
 */
function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

async function refresh() {
  /** @type {Ticket[]} */
  const all = await (await fetch("/api/tickets")).json();
  const tickets = all.filter((ticket) => filter.value === "all" || ticket.status === filter.value);
  document.getElementById("tickets")?.replaceChildren(...tickets.map((t) => Object.assign(
    element("li", element("h2", `#${t.id} ${t.subject}`), element("mark", t.status), element("p", t.body),
      element("small", `${t.email} · owner ${t.owner} · paid ${t.paid} · refunded ${t.refunded}`)),
    { id: `ticket-${t.id}`, className: t.status })));
  postern?.show({ records: { tickets }, state: { filter: filter.value } });
}

/** @type {Record<string, (input: any) => string>} */
const news = {
  set_status: ({ ticket, status }) => `Ticket ${ticket} is now ${status}.`,
  send_receipt: ({ to }) => `Sent a receipt to ${to}.`, // the library has put the address in place of its alias
  refund: ({ ticket, amount }) => `Refunded ${amount} on ticket ${ticket}.`,
};

// The desk works for its user whether or not Postern's library has loaded.
const manifest = await (await fetch("/manifest.json")).json();
postern?.declare(manifest);
for (const capability of manifest.capabilities) {
  postern?.offer(capability, async (input, { assertion, signed }) => {
    const response = await fetch(`/api/${capability.name}`, { method: "POST", headers: { "Postern-Assertion": assertion }, body: signed });
    if (!response.ok) throw new Error((await response.text()).trim());
    document.getElementById("news")?.replaceChildren(news[capability.name](input));
    await refresh();
    return { sent: input.to };
  });
}
filter.addEventListener("change", refresh);
await refresh();
