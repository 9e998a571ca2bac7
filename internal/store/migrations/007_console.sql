-- +goose Up

-- A removed passkey keeps its row: an account that ever had one is never
-- again enrolled quietly from the host.
CREATE TABLE passkeys (
    id         TEXT PRIMARY KEY, -- hash of the credential's id
    account    TEXT NOT NULL,
    name       TEXT NOT NULL,
    credential BYTEA NOT NULL, -- sealed, so that writing to the database plants no key
    created    BIGINT NOT NULL,
    used       BIGINT NOT NULL,
    removed    BIGINT NOT NULL DEFAULT 0
);
CREATE INDEX passkeys_by_account ON passkeys (account);

-- An account has at most one open code, and a new one replaces it.
CREATE TABLE enrolment_codes (
    account TEXT PRIMARY KEY,
    hash    BYTEA NOT NULL UNIQUE,
    voucher TEXT NOT NULL, -- the challenge of the person who issued it; empty from the host
    expires BIGINT NOT NULL
);

CREATE TABLE recoveries (
    account TEXT PRIMARY KEY,
    actor   TEXT NOT NULL,
    at      BIGINT NOT NULL
);

-- A person's sign-in to the console lasts as long as the challenge that proved it.
CREATE TABLE sign_ins (
    hash      BYTEA PRIMARY KEY,
    challenge TEXT NOT NULL,
    expires   BIGINT NOT NULL
);
