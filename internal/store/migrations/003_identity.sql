CREATE TABLE delegations (
    id      TEXT PRIMARY KEY,
    account TEXT NOT NULL,
    agent   TEXT NOT NULL,
    scope   TEXT NOT NULL, -- JSON
    created BIGINT NOT NULL,
    expires BIGINT NOT NULL,
    revoked BIGINT NOT NULL DEFAULT 0 -- when, or 0
);
CREATE INDEX delegations_by_account ON delegations (account, agent);

CREATE TABLE tokens (
    hash       BYTEA PRIMARY KEY,
    delegation TEXT NOT NULL REFERENCES delegations (id)
);

CREATE TABLE secrets (
    name  TEXT PRIMARY KEY,
    value BYTEA NOT NULL -- sealed
);
