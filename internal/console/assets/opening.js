// A link cannot carry the origin's secret. It gets an empty page, which this fills by asking again with the secret.

import { fetchPage } from "./origin.js";

async function open() {
  const reply = await fetchPage();
  const next = reply.getResponseHeader("Location");
  if (next) return location.replace(next);
  const page = /** @type {Document} */ (reply.responseXML);
  const scripts = [...page.scripts].map((script) => script.src);
  document.title = page.title;
  document.body = page.body;
  await Promise.all(scripts.map((address) => import(address)));
  document.documentElement.ariaBusy = null;
}

open().catch(() => {
  const text = "This page could not be loaded. Check that Postern is running and that this site may store data, then reload.";
  document.getElementById("main")?.append(Object.assign(document.createElement("p"), { className: "note bad", role: "alert", textContent: text }));
});
