CREATE TABLE delegations (
    id      TEXT PRIMARY KEY,
    account TEXT NOT NULL,
    agent   TEXT NOT NULL,
    scope   TEXT NOT NULL, -- JSON
    created BIGINT NOT NULL,
    expires BIGINT NOT NULL,
    revoked BIGINT NOT NULL DEFAULT 0, -- when, or 0
    client     TEXT NOT NULL DEFAULT '', -- empty for a static token
    declared   TEXT NOT NULL DEFAULT '',
    audience   TEXT NOT NULL DEFAULT '',
    device     TEXT NOT NULL DEFAULT '',
    thumbprint TEXT NOT NULL DEFAULT ''
);
CREATE INDEX delegations_by_account ON delegations (account, agent);

CREATE TABLE tokens (
    hash       BYTEA PRIMARY KEY,
    delegation TEXT NOT NULL REFERENCES delegations (id),
    expires    BIGINT NOT NULL DEFAULT 0 -- 0: with the delegation
);
CREATE INDEX tokens_by_expiry ON tokens (expires);

CREATE TABLE secrets (
    name  TEXT PRIMARY KEY,
    value BYTEA NOT NULL -- sealed
);
