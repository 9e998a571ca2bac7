CREATE TABLE revisions (
    number  BIGINT PRIMARY KEY,
    applied BIGINT NOT NULL,
    config  BYTEA NOT NULL, -- sealed
    pins    BYTEA NOT NULL  -- the lock file, sealed
);

-- Every version that any revision has held, so that none returns with other content.
CREATE TABLE checkpoint_versions (
    ref    TEXT PRIMARY KEY,
    digest TEXT NOT NULL
);

CREATE TABLE pauses (
    service TEXT PRIMARY KEY -- '*' for everything
);

CREATE TABLE drift (
    ref TEXT PRIMARY KEY
);
