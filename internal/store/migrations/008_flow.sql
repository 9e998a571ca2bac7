-- What labels a delegation: a row for each label of each marked or classified read.
CREATE TABLE reads (
    delegation TEXT NOT NULL,
    label      TEXT NOT NULL,
    id         TEXT NOT NULL, -- of the request; sorts by time
    checkpoint TEXT NOT NULL,
    resource   TEXT NOT NULL, -- the first, as the audit log has it
    started    BIGINT NOT NULL,
    ends       BIGINT NOT NULL, -- while it is under way, the last moment at which it could
    PRIMARY KEY (delegation, label, id)
);
