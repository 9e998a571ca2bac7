// Postern's browser library: lets one agent, which the person chooses, use what this page hands over.
// It reads nothing from the DOM, holds no agent token, stores nothing and cannot approve. See docs/pages.md.

/** @typedef {{[field: string]: string | Fields}} Fields Each field is show, all, mask, alias, held, approver or omit. */
/** @typedef {{id: string | number, [field: string]: any}} PageRecord */
/**
 * @typedef {object} Capability
 * @property {string} name
 * @property {string} [title]
 * @property {string} description
 * @property {object} [inputSchema]
 * @property {"read" | "write" | "destructive"} [effect] Destructive if left out.
 * @property {"low" | "medium" | "high" | "critical"} [risk]
 * @property {string} [record] The record that it acts on, as "tickets/{ticket}".
 * @property {Record<string, string>} [aliases] The field whose alias each argument takes.
 * @property {string} [summary] For the person who approves, as "Refund {amount}".
 * @property {Fields} [output] The fields of its result that an agent sees.
 * @property {boolean} [errors] Whether an agent sees its error messages.
 */
/**
 * @typedef {object} Call
 * @property {string} command Its handle, which makes a good idempotency key.
 * @property {string} assertion For the backend, in the Postern-Assertion header.
 * @property {string} signed The input that the assertion covers, as JSON.
 */
/** @typedef {(input: any, call: Call) => unknown} Handler */
/**
 * @typedef {object} Status
 * @property {"disconnected" | "connecting" | "connected"} state
 * @property {string} [agent]
 * @property {boolean} [readOnly]
 * @property {number} [expires] In Unix milliseconds.
 * @property {string[]} [approvals] The addresses of the approvals that calls wait for.
 * @property {string} [problem]
 */
/** @typedef {{capability: Capability, handler: Handler}} Offer */
/** @typedef {{collection: string, id: string, json: string, held?: string[]}} Row */
/** @typedef {{rows: Map<string, Row>, state: string}} Snapshot */

const WINDOW = { records: 25, size: 65536 };
const MAX = { records: 10000, state: 16384 };

let gateway = "", consoleOrigin = "", salt = "", sentIds = "";
/** @type {Status} */ let status = { state: "disconnected" };
/** @type {WebSocket | undefined} */ let socket;
/** @type {Window | null} */ let popup = null;
/** @type {Map<string, Offer>} */ const own = new Map();
/** @type {Offer[]} */ let borrowed = [];
/** @type {{records: Record<string, Fields>, state: Fields}} */ let declared = { records: {}, state: {} };
/** @type {Snapshot} */ let shown = { rows: new Map(), state: "{}" };
// The serial of the first manifest in which each capability was as it is now.
/** @type {Map<string, {json: string, serial: number}>} */ let sent = new Map();
let serial = 0, sentManifest = "", leaving = false;

const events = new EventTarget();

export const postern = {
  /**
   * Says where Postern is. The copy that Postern serves does this by itself.
   * @param {string} address
   */
  start(address) {
    if (gateway || typeof window === "undefined") return; // the page is being rendered on a server
    if (window.top !== window) return; // whoever framed the page could steer the person's clicks
    const url = new URL(address);
    gateway = url.origin;
    if (url.hostname === "127.0.0.1" || url.hostname === "[::1]") url.hostname = "localhost"; // where passkeys work
    consoleOrigin = url.origin;
    addEventListener("message", handshake);
    addEventListener("focus", () => send({ type: "focus" }));
    addEventListener("pagehide", () => socket?.close()); // a frozen page could not answer
    watchWebMCP();
    indicate();
  },

  /**
   * Declares the collections of records and the state, with the fields of each that an agent sees.
   * @param {{records?: Record<string, Fields>, state?: Fields}} fields
   */
  declare({ records, state }) {
    declared = { records: { ...declared.records, ...records }, state: { ...declared.state, ...state } };
    for (const row of shown.rows.values()) delete row.held;
    queueMicrotask(publish);
  },

  /**
   * Offers a capability until the function that this returns is called.
   * @param {Capability} capability
   * @param {Handler} handler
   * @returns {() => void}
   */
  offer(capability, handler) {
    const offer = { capability: structuredClone(capability), handler }, name = capability.name;
    own.set(name, offer);
    queueMicrotask(publish);
    return () => {
      if (own.get(name) === offer) own.delete(name);
      queueMicrotask(publish);
    };
  },

  /**
   * Hands over a copy of what the page shows now. Whatever is left out stays as it was.
   * @param {{records?: Record<string, readonly PageRecord[]>, state?: object}} now
   */
  show({ records = {}, state }) {
    const rows = new Map([...shown.rows].filter(([, row]) => !Object.hasOwn(records, row.collection)));
    for (const [collection, list] of Object.entries(records)) {
      if (!declared.records[collection]) throw new TypeError(`postern: declare the collection ${collection} before showing it`);
      for (const record of list) {
        if (typeof record.id !== "string" && !Number.isSafeInteger(record.id)) throw new TypeError(`postern: each record of ${collection} needs an id`);
        rows.set(`${collection}/${record.id}`, { collection, id: String(record.id), json: JSON.stringify(record) });
      }
    }
    const next = { rows, state: state ? JSON.stringify(state) : shown.state };
    if (rows.size > MAX.records || next.state.length > MAX.state) throw new RangeError("postern: show at most 10,000 records and 16 KiB of state");
    shown = next;
    queueMicrotask(publish);
  },

  /** What the page declares now, in the form of a manifest file. */
  manifest: () => ({ capabilities: [...offers().values()].map((offer) => offer.capability), ...declared }),

  /** Opens Postern's window, in which the person chooses an agent. Call it from a click. */
  connect() {
    if (!gateway) throw new Error("postern: this page is in a frame, or start() was not called");
    if (status.state === "connected") return;
    popup = open(`${consoleOrigin}/console/connect?origin=${encodeURIComponent(location.origin)}`, "_blank", "popup,width=520,height=760");
    if (!popup) update({ state: "disconnected", problem: "Allow pop-ups for this site to connect." });
  },

  /** Ends the connection, for every tab of this site. */
  disconnect() {
    send({ type: "disconnect" });
    leaving = true;
    update({ state: "disconnected" });
  },

  /** @returns {Status} */
  get status() {
    return status;
  },

  /**
   * Calls listener whenever the status changes, until the function that this returns is called.
   * @param {(status: Status) => void} listener
   * @returns {() => void}
   */
  watch(listener) {
    const call = () => listener(status);
    events.addEventListener("status", call);
    return () => events.removeEventListener("status", call);
  },
};

/** @param {Status} next */
function update(next) {
  status = next;
  events.dispatchEvent(new Event("status"));
}

/** @param {MessageEvent} event */
function handshake({ origin, source, data }) {
  if (!popup || source !== popup || origin !== consoleOrigin) return;
  if (data?.postern === "ready") popup.postMessage({ postern: "hello" }, consoleOrigin);
  if (data?.postern !== "ticket") return;
  popup.postMessage({ postern: "done" }, consoleOrigin);
  popup = null;
  leaving = false;
  update({ state: "connecting" });
  dial(data.ticket, 0);
}

/**
 * Opens a socket, and another if it is lost. Each is given the ticket for the next, which lives only here.
 * A page that disconnects while it has no socket still comes back once, to tell Postern.
 * @param {string} ticket
 * @param {number} failures
 */
function dial(ticket, failures) {
  socket?.close();
  const ws = (socket = new WebSocket(gateway.replace(/^http/, "ws") + "/v1/page"));
  salt = "";
  ws.onopen = () => ws.send(JSON.stringify({ ticket }));
  ws.onmessage = async ({ data }) => {
    const frame = JSON.parse(data);
    ticket = frame.ticket ?? ticket;
    if (frame.type === "call") {
      ws.send(await answer(frame)); // on a socket that has closed it goes nowhere, and Postern has said indeterminate
    } else if (leaving) {
      send({ type: "disconnect" }, ws);
    } else if (frame.type === "hello") {
      salt = frame.salt;
      sentManifest = "";
      update({ ...status, agent: frame.agent, readOnly: frame.readOnly, expires: frame.expires });
      await borrowing;
      publish();
    } else if (frame.type === "ready") {
      failures = 0;
      if (frame.problem) {
        console.error("postern: nothing is offered:", frame.problem);
        sentManifest = ""; // Postern has dropped it, even if only the records were too many
      }
      update({ ...status, state: "connected", problem: frame.problem && "This page's declarations have a mistake." });
    } else if (frame.type === "waiting") {
      update({ ...status, approvals: frame.approvals.map((/** @type {string} */ path) => consoleOrigin + path) });
    }
  };
  ws.onclose = ({ code }) => {
    if (socket !== ws) return;
    if (code === 4001 || failures > 16) return update({ state: "disconnected" });
    if (!leaving) update({ state: "connecting" });
    setTimeout(() => socket === ws && dial(ticket, failures + 1), Math.min(200 * 2 ** failures, 8000) * (1 + Math.random()));
  };
}

/**
 * @param {object} frame
 * @param {WebSocket | undefined} ws
 */
function send(frame, ws = salt ? socket : undefined) {
  if (ws?.readyState === WebSocket.OPEN) ws.send(JSON.stringify(frame, wellFormed));
}

/** @type {(key: string, value: unknown) => unknown} */
const wellFormed = (_, value) => (typeof value === "string" ? value.toWellFormed() : value);

/** @returns {Map<string, Offer>} */
const offers = () => new Map([...borrowed, ...own.values()].map((offer) => [offer.capability.name, offer]));

/** Tells Postern what is offered and which records are shown, if either has changed. */
function publish() {
  if (!salt) return;
  const manifest = postern.manifest(), json = JSON.stringify(manifest);
  /** @type {Record<string, string[]>} */
  const ids = {};
  for (const row of shown.rows.values()) (ids[row.collection] ??= []).push(row.id);
  const idsJSON = JSON.stringify(ids);
  if (json !== sentManifest) {
    serial++;
    sent = new Map(manifest.capabilities.map((capability) => {
      const before = sent.get(capability.name), json = JSON.stringify(capability);
      return [capability.name, before?.json === json ? before : { json, serial }];
    }));
    send({ type: "offer", serial: String(serial), manifest, shown: ids });
  } else if (idsJSON !== sentIds) {
    send({ type: "offer", shown: ids });
  }
  sentManifest = json;
  sentIds = idsJSON;
}

/** @param {string} collection */
const heldFields = (collection) => Object.keys(declared.records[collection]).filter((field) => declared.records[collection][field] === "held");

/** @type {(value: unknown) => string[]} */
const leaves = (value) => (typeof value === "object" ? Object.values(value ?? {}).flatMap(leaves) : typeof value === "boolean" ? [] : [String(value)]);

/**
 * The values that are long enough to look for, in the fields of a row that have one of some modes.
 * @param {Row} row
 * @param {(mode: unknown) => boolean} wanted
 */
function valuesOf(row, wanted) {
  const fields = Object.entries(JSON.parse(row.json)).filter(([field]) => wanted(declared.records[row.collection][field]));
  return fields.flatMap(([, value]) => leaves(value)).filter((value) => value.length > 2)
    .flatMap((value) => [...new Set([value, encodeURIComponent(value.toWellFormed())])]);
}

/**
 * Gives the test of whether some data quotes a value.
 * @param {unknown} data
 */
function quotedIn(data) {
  const text = JSON.stringify(data ?? null).toLowerCase();
  return (/** @type {string} */ value) => text.includes(JSON.stringify(value).slice(1, -1).toLowerCase());
}

/**
 * What Postern is given in place of a held value. It changes with the record, the field and the value.
 * @param {Row} row
 * @param {string} field
 */
async function handleOf(row, field) {
  const parts = JSON.stringify([salt, row.collection, row.id, field, JSON.parse(row.json)[field]]);
  const hash = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(parts));
  return "held_" + [...new Uint32Array(hash, 0, 4)].map((word) => word.toString(36)).join("");
}

/**
 * Groups as many rows as fit a window, with handles for their held values.
 * @param {Row[]} rows
 */
async function windowOf(rows, limit = WINDOW.records) {
  /** @type {Record<string, object[]>} */
  const records = {};
  let count = 0, size = 0;
  for (const row of rows.slice(0, limit)) {
    if ((size += row.json.length) > WINDOW.size && count > 0) break;
    const record = JSON.parse(row.json);
    for (const field of heldFields(row.collection)) if ((record[field] ?? "") !== "") record[field] = await handleOf(row, field);
    (records[row.collection] ??= []).push(record);
    count++;
  }
  return { records, count, cut: count < rows.length };
}

/** @param {{collection?: string, offset?: number, limit?: number}} input */
async function describe({ collection, offset = 0, limit }) {
  const rows = [...shown.rows.values()].filter((row) => !collection || row.collection === collection), state = JSON.parse(shown.state);
  const { records, count, cut } = await windowOf(rows.slice(offset), limit);
  return { records, state, total: rows.length, cut, next: cut ? offset + count : undefined };
}

/**
 * @param {Snapshot} before
 * @param {Snapshot} now
 */
async function delta(before, now) {
  if (before === now) return;
  const changed = await windowOf([...now.rows].filter(([key, row]) => before.rows.get(key)?.json !== row.json).map(([, row]) => row));
  const gone = [...before.rows].filter(([key]) => !now.rows.has(key)).map(([, row]) => row);
  /** @type {Record<string, object[]>} */
  const removed = {};
  for (const row of gone.slice(0, WINDOW.records)) (removed[row.collection] ??= []).push({ id: JSON.parse(row.json).id });
  const state = now.state === before.state ? undefined : JSON.parse(now.state);
  return { records: changed.records, removed, state, cut: changed.cut || gone.length > WINDOW.records };
}

/**
 * Runs a call, or gives nothing if the page is no longer as Postern knew it when it let the call through.
 * @param {{name: string, serial: string, input: string, command: string, assertion: string}} frame
 */
async function run({ name, serial, input: signed, command, assertion }) {
  await borrowing;
  publish();
  let exact = true; // JavaScript would round a larger integer, and then act on another one than was approved
  const input = JSON.parse(signed, (_, value) => ((exact &&= typeof value !== "number" || Math.abs(value) <= Number.MAX_SAFE_INTEGER), value));
  const offer = offers().get(name), before = shown;
  if (leaving || !exact) return;
  if (!offer) return name === "describe" ? describe(input) : undefined;
  const [, collection, argument] = offer.capability.record?.match(/^(.+)\/\{(.+)\}$/) ?? [];
  const row = before.rows.get(`${collection}/${input[argument]}`);
  if ((sent.get(name)?.serial ?? Infinity) > Number(serial) || (collection && !row)) return;
  for (const [argument, field] of Object.entries(offer.capability.aliases ?? {})) {
    if (!row || !input[argument] || !heldFields(collection).includes(field)) continue;
    if (input[argument] !== (await handleOf(row, field))) return;
    input[argument] = JSON.parse(row.json)[field];
  }
  let outcome;
  try {
    const value = await offer.handler(input, { command, assertion, signed });
    outcome = { result: typeof value === "string" ? { text: value } : typeof value === "object" ? value : { value } };
  } catch (error) {
    outcome = { error: { message: error instanceof Error ? error.message : String(error) } };
  }
  await nextTask(); // a framework may show the change a moment after it is made
  // The record goes along if it is quoted, so that Postern knows which of its values to take out.
  const quoted = row && (outcome.error || valuesOf(row, (mode) => mode !== "show" && mode !== "all" && mode !== "held").some(quotedIn(outcome.result)));
  return { ...outcome, records: quoted ? (await windowOf([row])).records : undefined, after: await delta(before, shown) };
}

// Unlike a timer, this is not slowed down in a tab that is out of sight.
const nextTask = () => new Promise((resolve) => {
  const { port1, port2 } = new MessageChannel();
  port1.onmessage = () => resolve(port1.close());
  port2.postMessage(0);
});

/**
 * A short value counts only as a whole word.
 * @param {string} value
 */
function patternOf(value) {
  const literal = value.replace(/\W/g, "\\$&");
  return value.length < 8 ? `(?<![a-z0-9])${literal}(?![a-z0-9])` : literal;
}

/**
 * Takes held values out of JSON, names too.
 * @param {unknown} value
 * @param {RegExp} held
 * @param {number} floor A field that is shorter than this equals a held value by chance.
 * @returns {unknown}
 */
function conceal(value, held, floor) {
  if (value === null || typeof value === "boolean") return value;
  if (Array.isArray(value)) return value.map((element) => conceal(element, held, floor));
  if (typeof value === "object") {
    return Object.fromEntries(Object.entries(value).map(([name, member]) => [conceal(name, held, 8), conceal(member, held, name === "id" ? 8 : floor)]));
  }
  const text = String(value), clean = text.length < floor || /^held_\w+$/.test(text) ? text : text.replace(held, "[withheld]");
  return typeof value === "number" && clean !== "[withheld]" ? value : clean.toWellFormed();
}

/**
 * Gives the frame that answers a call, with no held value in it.
 * @param {Parameters<typeof run>[0] & {id: string}} frame
 */
async function answer(frame) {
  const head = { type: "answer", id: frame.id }, before = shown;
  try {
    const body = await run(frame);
    if (!body) return JSON.stringify({ ...head, refused: true });
    const rows = [...new Set([...before.rows.values(), ...shown.rows.values()])].filter((row) => heldFields(row.collection).length);
    const quoted = rows.flatMap((row) => (row.held ??= valuesOf(row, (mode) => mode === "held"))).filter(quotedIn(body));
    const held = new RegExp([...new Set(quoted)].sort((a, b) => b.length - a.length).map(patternOf).join("|") || "(?!)", "gi");
    const clean = Object.fromEntries(Object.entries(JSON.parse(JSON.stringify(body)))
      .map(([part, value]) => [part, conceal(value, held, part === "result" || part === "error" ? 0 : 6)]));
    return JSON.stringify({ ...head, body: clean });
  } catch (error) {
    console.error("postern: the result cannot be sent:", error);
    return JSON.stringify(head); // the handler may have run
  }
}

// WebMCP. Its tools are read through its own interface, so it does not matter who registered them, or when.

/** @typedef {{name: string, title?: string, description: string, inputSchema?: object | string, annotations?: {readOnlyHint?: boolean}, window: Window}} WebTool */
/** @typedef {EventTarget & {getTools(): Promise<WebTool[]>, executeTool(tool: WebTool, input: unknown): Promise<string | null>, __isWebMCPPolyfill?: true}} ModelContext */

let borrowing = Promise.resolve();

function watchWebMCP() {
  const context = /** @type {{modelContext?: ModelContext}} */ (/** @type {unknown} */ (document)).modelContext;
  if (!context?.getTools) return void setTimeout(watchWebMCP, 500); // a polyfill may come later
  const refresh = () => (borrowing = borrowing.then(async () => {
    const tools = await context.getTools().catch(() => []);
    borrowed = tools.filter((tool) => tool.window === window).map((tool) => borrow(context, tool));
    publish();
  }).catch(console.error));
  context.addEventListener("toolchange", refresh);
  refresh();
}

/**
 * @param {ModelContext} context
 * @param {WebTool} tool
 * @returns {Offer}
 */
function borrow(context, tool) {
  const { name, title, description, inputSchema: schema, annotations } = tool;
  const inputSchema = typeof schema === "string" ? parse(schema) : schema;
  return {
    capability: { name, title: title || undefined, description, inputSchema, effect: annotations?.readOnlyHint ? "read" : undefined },
    async handler(input) {
      const value = parse(await context.executeTool(tool, context.__isWebMCPPolyfill ? JSON.stringify(input) : input));
      if (!Array.isArray(value?.content)) return value;
      const text = value.content.flatMap((/** @type {{text?: string}} */ block) => block.text ?? []).join("\n"); // it is an MCP tool result
      if (value.isError) throw new Error(text);
      return value.structuredContent ?? parse(text);
    },
  };
}

/** @param {string | null} text */
function parse(text) {
  try {
    return text && /^\s*[[{]/.test(text) ? JSON.parse(text) : text;
  } catch {
    return text;
  }
}

const STYLE = `:host{all:initial;position:fixed;inset:auto 16px 16px auto;z-index:2147483647;color-scheme:light dark}
div{display:flex;flex-wrap:wrap;gap:6px 12px;align-items:center;box-sizing:border-box;max-width:calc(100vw - 32px);padding:6px 6px 6px 14px;border:1px solid #8887;
border-radius:20px;background:Canvas;color:CanvasText;font:14px/20px system-ui,sans-serif;box-shadow:0 2px 12px #0003}
div::before{content:"";width:9px;height:9px;border-radius:50%;background:#888}.connected::before{background:#1a9850}.connecting::before{background:#d98e04}
span:empty{position:absolute}a{color:light-dark(#8a4b00,#ffc266);font-weight:600}
button{font:inherit;color:inherit;padding:3px 12px;border:1px solid #8889;border-radius:14px;background:#8882;cursor:pointer}`;

/** Shows who is connected, what waits for approval, and the button. */
function indicate() {
  const host = document.createElement("postern-indicator"), root = host.attachShadow({ mode: "open" }), sheet = new CSSStyleSheet();
  sheet.replaceSync(STYLE);
  root.adoptedStyleSheets = [sheet];
  const box = Object.assign(document.createElement("div"), { role: "region", ariaLabel: "Agent connection" });
  const text = Object.assign(document.createElement("span"), { role: "status" });
  const link = Object.assign(document.createElement("a"), { target: "_blank", rel: "noopener" });
  const button = document.createElement("button");
  button.onclick = () => (status.state === "disconnected" ? postern.connect() : postern.disconnect());
  box.append(text, link, button);
  root.append(box);
  const draw = () => {
    const { state, agent, readOnly, approvals = [], problem } = status;
    box.className = state;
    text.textContent = problem ?? { connected: `${agent} can ${readOnly ? "read" : "work in"} this page`, connecting: "Connecting…", disconnected: "" }[state];
    link.hidden = !approvals.length;
    link.href = approvals[0] ?? consoleOrigin;
    link.textContent = approvals.length > 1 ? `${approvals.length} calls wait for approval` : "A call waits for approval";
    button.textContent = state === "disconnected" ? "Connect an agent" : "Disconnect";
  };
  postern.watch(draw);
  draw();
  document.documentElement.append(host); // outside the body, which frameworks replace
}

const home = new URL(import.meta.url ?? "about:blank");
if (typeof document !== "undefined" && home.pathname === "/postern.js" && home.origin !== location.origin) {
  postern.start(home.origin);
  Object.assign(window, { postern });
}
