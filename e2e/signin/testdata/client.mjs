// The official client, given only Postern's URL. It prints each step that it has completed.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { Client, StreamableHTTPClientTransport, UnauthorizedError } from "@modelcontextprotocol/client";

const url = new URL(process.argv[2]);
const server = createServer((_, response) => response.end("Back at the client")).listen(0, "127.0.0.1");
await once(server, "listening");
const redirectUrl = `http://127.0.0.1:${server.address().port}/callback`;
const kept = {};
const authProvider = {
  redirectUrl,
  clientMetadata: { client_name: "Official client", redirect_uris: [redirectUrl], grant_types: ["authorization_code", "refresh_token"] },
  redirectToAuthorization: (address) => console.log("open " + address),
  invalidateCredentials: () => delete kept.tokens,
};
for (const name of ["clientInformation", "tokens", "codeVerifier", "discoveryState"]) {
  authProvider[name] = () => kept[name];
  authProvider["save" + name[0].toUpperCase() + name.slice(1)] = (value) => void (kept[name] = value);
}

const first = new StreamableHTTPClientTransport(url, { authProvider });
await assert.rejects(new Client({ name: "test", version: "1" }).connect(first), UnauthorizedError);
const [request] = await once(server, "request");
await first.finishAuth(new URL(request.url, redirectUrl).searchParams);

const client = new Client({ name: "test", version: "1" });
await client.connect(new StreamableHTTPClientTransport(url, { authProvider }));
const call = () => client.callTool({ name: "shop_get", arguments: { id: 1 } });
assert.ok(!(await call()).isError);
console.log("called");

const before = kept.tokens;
kept.tokens = { ...before, access_token: "lapsed" };
assert.ok(!(await call()).isError);
assert.notEqual(kept.tokens.refresh_token, before.refresh_token);
console.log("refreshed");

const revoked = await fetch(kept.discoveryState.authorizationServerMetadata.revocation_endpoint, {
  method: "POST", body: new URLSearchParams({ token: kept.tokens.refresh_token, client_id: kept.clientInformation.client_id }),
});
assert.equal(revoked.status, 200);
await assert.rejects(call(), UnauthorizedError);
console.log("revoked");
process.exit(0);
