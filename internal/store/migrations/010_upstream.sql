-- Signing keys are derived from their generation. The one in use follows the last row.
CREATE TABLE retired_assertion_keys (
    generation BIGINT PRIMARY KEY,
    ends       BIGINT NOT NULL -- until when it is still published
);

-- An account's sign-in at a service.
CREATE TABLE links (
    service TEXT NOT NULL,
    account TEXT NOT NULL,
    version TEXT NOT NULL,   -- new with every write of tokens
    lease   BIGINT NOT NULL, -- until when one node is refreshing this version
    tokens  BYTEA NOT NULL,  -- sealed
    PRIMARY KEY (service, account)
);
