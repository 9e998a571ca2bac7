CREATE TABLE commands (
    id          TEXT PRIMARY KEY, -- sorts by time of creation
    account     TEXT NOT NULL,
    agent       TEXT NOT NULL,
    delegation  TEXT NOT NULL,
    request_key BYTEA, -- keyed hash of account, agent and key
    twin        BYTEA, -- keyed hash of delegation and digest
    checkpoint  TEXT NOT NULL,
    digest      TEXT NOT NULL,
    trace       TEXT NOT NULL,
    writes      BOOLEAN NOT NULL,
    status      TEXT NOT NULL,
    code        TEXT NOT NULL,
    node        TEXT NOT NULL,
    changed     BIGINT NOT NULL,
    deadline    BIGINT NOT NULL, -- while pending
    expires     BIGINT NOT NULL,
    input       BYTEA, -- sealed
    result      BYTEA, -- sealed
    fault       BOOLEAN NOT NULL DEFAULT FALSE
);
CREATE UNIQUE INDEX commands_by_key ON commands (request_key) WHERE request_key IS NOT NULL;
CREATE INDEX commands_by_twin ON commands (twin, id) WHERE twin IS NOT NULL;
CREATE INDEX commands_running ON commands (node, id) WHERE status = 'running';

-- A node with running commands counts up here to show that it lives.
CREATE TABLE nodes (
    id   TEXT PRIMARY KEY,
    beat BIGINT NOT NULL,
    seen BIGINT NOT NULL
);

-- Each restore leaves a time until which an unknown key may still have run.
CREATE TABLE command_gaps (
    ends BIGINT NOT NULL
);
