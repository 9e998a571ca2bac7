-- +goose Up
CREATE TABLE challenges (
    id         TEXT PRIMARY KEY,
    account    TEXT NOT NULL,
    purpose    TEXT NOT NULL,
    scope      BYTEA NOT NULL, -- keyed hash of what was reviewed
    credential TEXT NOT NULL,
    state      TEXT NOT NULL, -- proven, revoked
    deadline   BIGINT NOT NULL,
    proven     BIGINT NOT NULL
);
CREATE INDEX challenges_by_account ON challenges (account);

CREATE TABLE sessions (
    id         TEXT PRIMARY KEY,
    delegation TEXT NOT NULL,
    account    TEXT NOT NULL,
    agent      TEXT NOT NULL,
    started    BIGINT NOT NULL,
    seen       BIGINT NOT NULL,
    expires    BIGINT NOT NULL,
    ended      BIGINT NOT NULL DEFAULT 0,
    proof      BYTEA -- sealed: the last challenge that its person proved for it
);
CREATE UNIQUE INDEX sessions_open ON sessions (delegation) WHERE ended = 0;
CREATE INDEX sessions_by_end ON sessions (ended);

CREATE TABLE approvals (
    id      TEXT PRIMARY KEY, -- sorts by time, like its command's
    session TEXT NOT NULL,
    account TEXT NOT NULL,
    agent   TEXT NOT NULL,
    digest  TEXT NOT NULL,
    state   TEXT NOT NULL,
    reason  TEXT NOT NULL DEFAULT '',
    created BIGINT NOT NULL,
    expires BIGINT NOT NULL,
    ended   BIGINT NOT NULL DEFAULT 0,
    told    BOOLEAN NOT NULL DEFAULT FALSE, -- its agent has heard of the rejection
    terms   BYTEA NOT NULL -- sealed: binding, need and votes
);
CREATE INDEX approvals_by_session ON approvals (session, digest);
CREATE INDEX approvals_by_agent ON approvals (account, agent, created);
CREATE INDEX approvals_open ON approvals (account, agent, expires) WHERE ended = 0;

-- Apart from the approval, so that a vote does not rewrite megabytes.
CREATE TABLE approval_inputs (
    approval TEXT PRIMARY KEY,
    input    BYTEA NOT NULL -- sealed
);

-- The inboxes: whom each open approval waits for (group:NAME, account:NAME,
-- own:NAME for its requester), and who has no further say in it (barred:NAME).
CREATE TABLE approval_waits (
    principal TEXT NOT NULL,
    pattern   BOOLEAN NOT NULL, -- it has a *
    approval  TEXT NOT NULL,
    expires   BIGINT NOT NULL,
    PRIMARY KEY (approval, principal)
);
CREATE INDEX approval_waits_by_principal ON approval_waits (principal, approval, expires);
CREATE INDEX approval_waits_patterns ON approval_waits (principal) WHERE pattern;

CREATE TABLE grants (
    id       TEXT PRIMARY KEY,
    approval TEXT NOT NULL,
    session  TEXT NOT NULL,
    account  TEXT NOT NULL,
    standing BOOLEAN NOT NULL, -- else it is for its approval's command alone
    state    TEXT NOT NULL, -- active, consumed, revoked
    created  BIGINT NOT NULL,
    expires  BIGINT NOT NULL,
    terms    BYTEA NOT NULL -- sealed
);
CREATE INDEX grants_by_approval ON grants (approval);
CREATE INDEX grants_by_session ON grants (session, state, standing);
