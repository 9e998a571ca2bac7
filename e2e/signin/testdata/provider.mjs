// A real OpenID provider on loopback. Its arguments are the address of Postern and the secret of its client.
import { createServer } from "node:http";
import { once } from "node:events";
import Provider from "oidc-provider";

const server = createServer().listen(0, "127.0.0.1");
await once(server, "listening");
const issuer = `http://127.0.0.1:${server.address().port}`;
console.log("issuer " + issuer);
const [postern, secret] = process.argv.slice(2);
const provider = new Provider(issuer, {
  clients: [{
    client_id: "postern", client_secret: secret, redirect_uris: [postern + "/console/sso/callback"],
    grant_types: ["authorization_code", "refresh_token"],
  }],
  claims: { email: ["email", "email_verified"], profile: ["groups"] },
  rotateRefreshToken: true,
  findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, email: `${sub}@example.test`, email_verified: true, groups: ["support"] }) }),
});
provider.on("grant.success", (ctx) => console.log("granted " + ctx.oidc.params.grant_type));
server.on("request", provider.callback());
