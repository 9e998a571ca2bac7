-- The one row that every commit locks.
CREATE TABLE head (
    id      BIGINT PRIMARY KEY CHECK (id = 1),
    epoch   BIGINT NOT NULL,
    commits BYTEA, -- each recent writer's last commit, to read back one that was reported failed
    tree    BYTEA  -- the audit log's size and frontier, with a MAC
);
INSERT INTO head (id, epoch) VALUES (1, 1);

-- The master secret, sealed under the root key.
CREATE TABLE keyring (
    id     BIGINT PRIMARY KEY CHECK (id = 1),
    master BYTEA NOT NULL
);

-- The records of one commit, one a line. A row never crosses a block of 1,024 records.
CREATE TABLE audit_batches (
    start   BIGINT PRIMARY KEY,
    records BYTEA NOT NULL
);
-- Compression and out-of-line storage would cost more than the rest of a commit.
-- postgres: ALTER TABLE audit_batches ALTER records SET STORAGE EXTERNAL, SET (toast_tuple_target = 8160);

-- What a search needs to skip a full block, and a proof to cover it.
CREATE TABLE audit_blocks (
    start    BIGINT PRIMARY KEY,
    earliest BIGINT NOT NULL,
    latest   BIGINT NOT NULL,
    outcomes TEXT NOT NULL,
    hash     BYTEA NOT NULL,
    terms    BYTEA NOT NULL
);

-- The tree as it stood at the first record that is still kept, with a MAC.
CREATE TABLE audit_pruned (
    id   BIGINT PRIMARY KEY CHECK (id = 1),
    tree BYTEA NOT NULL
);
