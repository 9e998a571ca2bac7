-- Values that agents were given an alias for, or that only approvers may see.
CREATE TABLE aliases (
    id     BYTEA PRIMARY KEY, -- keyed hash of the alias, or of the record and field
    record BYTEA, -- keyed hash of account, service and record; only for approvers' values
    sealed BYTEA NOT NULL, -- record, field and value
    seen   BIGINT NOT NULL
);
CREATE INDEX aliases_by_record ON aliases (record) WHERE record IS NOT NULL;
CREATE INDEX aliases_by_age ON aliases (seen);
