CREATE TABLE quotas (
    name    BYTEA PRIMARY KEY, -- keyed hash
    full_at BIGINT NOT NULL    -- when the bucket is full again, in Unix nanoseconds
);
