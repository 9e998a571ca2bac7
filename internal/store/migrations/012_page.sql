-- A person's leave for one agent to work in the pages of one origin.
CREATE TABLE page_connections (
    id         TEXT PRIMARY KEY,
    service    TEXT NOT NULL,
    origin     TEXT NOT NULL,
    account    TEXT NOT NULL,
    agent      TEXT NOT NULL,
    delegation TEXT NOT NULL,
    read_only  BOOLEAN NOT NULL,
    expires    BIGINT NOT NULL,
    ended      BIGINT NOT NULL DEFAULT 0,
    changed    BIGINT NOT NULL DEFAULT 0 -- rises across all rows, so that nodes can follow them
);
CREATE UNIQUE INDEX page_connections_open ON page_connections (account, origin) WHERE ended = 0;
CREATE INDEX page_connections_by_delegation ON page_connections (delegation, service);
CREATE INDEX page_connections_by_change ON page_connections (changed);

-- A ticket, and once it is used, the socket that used it and the ticket for the next.
CREATE TABLE page_tabs (
    id         TEXT PRIMARY KEY, -- new for each socket, so that no call meant for one reaches another
    connection TEXT NOT NULL,
    ticket     BYTEA NOT NULL UNIQUE, -- hash
    expires    BIGINT NOT NULL, -- of the ticket
    node       TEXT NOT NULL DEFAULT '', -- empty without a socket
    used       BIGINT NOT NULL, -- when its person last turned to it
    manifest   BYTEA, -- sealed: what it declares, for pin
    offer      BYTEA, -- sealed: the fingerprints of that
    shown      BYTEA -- sealed: the ids of its records
);
CREATE INDEX page_tabs_by_connection ON page_tabs (connection);
CREATE INDEX page_tabs_by_node ON page_tabs (node, expires);

-- A call on its way to a tab on another node, and then its answer.
CREATE TABLE page_calls (
    id      TEXT PRIMARY KEY,
    node    TEXT NOT NULL,
    tab     TEXT NOT NULL,
    state   TEXT NOT NULL, -- posted, taken, answered
    sealed  BYTEA NOT NULL,
    expires BIGINT NOT NULL
);
CREATE INDEX page_calls_posted ON page_calls (node) WHERE state = 'posted';
