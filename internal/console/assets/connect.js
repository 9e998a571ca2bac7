// The connect window's side of the handshake. The ticket goes to the opener, and only while that is at the site shown.

const site = document.getElementById("connect")?.dataset.site;
/** @type {Window | null} */
const page = window.opener;

if (site && page && page.top === page) {
  addEventListener("message", ({ origin, source, data }) => {
    if (origin !== site || source !== page) return;
    if (data?.postern === "done") close();
    if (data?.postern !== "hello") return;
    document.getElementById("unheard")?.remove();
    document.querySelector("#connect button")?.removeAttribute("disabled");
    /** @type {HTMLFormElement | null} */ (document.getElementById("rejoin"))?.requestSubmit();
  });
  document.addEventListener("ticket", (event) => page.postMessage({ postern: "ticket", ticket: /** @type {CustomEvent} */ (event).detail }, site));
  page.postMessage({ postern: "ready" }, site);
}
