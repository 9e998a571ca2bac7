-- Accounts from single sign-on, and declared ones that were ever disabled. No
-- row is deleted, so a name never passes to someone else.
CREATE TABLE accounts (
    name     TEXT PRIMARY KEY,
    issuer   TEXT NOT NULL DEFAULT '', -- empty for a declared account
    subject  TEXT NOT NULL DEFAULT '',
    claims   TEXT NOT NULL DEFAULT '{}', -- JSON
    checked  BIGINT NOT NULL DEFAULT 0, -- when the provider last vouched; 0 once it has refused to
    refresh  BYTEA, -- the provider's refresh token, sealed
    due      BIGINT NOT NULL DEFAULT 0, -- when to ask the provider again
    disabled BIGINT NOT NULL DEFAULT 0,
    epoch    BIGINT NOT NULL -- of the last write, so that nodes read only what has changed
);
CREATE UNIQUE INDEX accounts_by_subject ON accounts (issuer, subject) WHERE issuer <> '';
CREATE INDEX accounts_by_epoch ON accounts (epoch);

CREATE TABLE oauth_codes (
    hash       BYTEA PRIMARY KEY,
    delegation TEXT NOT NULL REFERENCES delegations (id),
    redirect   TEXT NOT NULL,
    challenge  TEXT NOT NULL, -- PKCE
    expires    BIGINT NOT NULL,
    used       BIGINT NOT NULL DEFAULT 0
);

-- All refresh tokens of a delegation begin alike, so one row recognises every
-- earlier one, however often it was rotated.
CREATE TABLE refresh_tokens (
    family     BYTEA PRIMARY KEY, -- hash of that beginning
    delegation TEXT NOT NULL REFERENCES delegations (id),
    hash       BYTEA NOT NULL -- of the only one that is still good
);

CREATE TABLE devices (
    name       TEXT PRIMARY KEY,
    account    TEXT NOT NULL,
    thumbprint TEXT NOT NULL UNIQUE,
    created    BIGINT NOT NULL
);

-- The DPoP proofs that are young enough to be sent again.
CREATE TABLE proofs (
    hash    BYTEA PRIMARY KEY,
    expires BIGINT NOT NULL
);

-- What the provider said of a sign-in to the console.
ALTER TABLE sign_ins ADD COLUMN acr TEXT NOT NULL DEFAULT '';
ALTER TABLE sign_ins ADD COLUMN authenticated BIGINT NOT NULL DEFAULT 0;
