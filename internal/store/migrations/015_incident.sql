-- One row stands for all occurrences of the same thing until someone acknowledges it.
CREATE TABLE alerts (
    id           TEXT PRIMARY KEY,
    kind         TEXT NOT NULL,
    about        TEXT NOT NULL,
    account      TEXT NOT NULL,
    agent        TEXT NOT NULL,
    occurrences  BIGINT NOT NULL,
    earliest     BIGINT NOT NULL,
    latest       BIGINT NOT NULL,
    told         BIGINT NOT NULL, -- when the webhooks last were
    acknowledged BIGINT NOT NULL DEFAULT 0,
    actor        TEXT NOT NULL DEFAULT '' -- who acknowledged it
);
CREATE UNIQUE INDEX alerts_open ON alerts (kind, about, account, agent) WHERE acknowledged = 0;
CREATE INDEX alerts_by_kind ON alerts (kind, earliest);

-- Each time that break-glass was asked for.
CREATE TABLE openings (
    id         TEXT PRIMARY KEY,
    delegation TEXT NOT NULL,
    state      TEXT NOT NULL, -- as of an approval
    reason     TEXT NOT NULL DEFAULT '',
    created    BIGINT NOT NULL,
    ended      BIGINT NOT NULL DEFAULT 0,
    flagged    BOOLEAN NOT NULL DEFAULT FALSE, -- it was opened, and is not reviewed yet
    terms      BYTEA NOT NULL -- sealed: scope, reason, votes, deadline and review
);
CREATE UNIQUE INDEX openings_live ON openings (delegation) WHERE ended = 0;

-- When some node last took on a job that the cluster does once.
CREATE TABLE schedule (
    job     TEXT PRIMARY KEY,
    started BIGINT NOT NULL
);
