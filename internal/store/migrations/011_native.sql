-- What native services have published. A row never changes, so a version number never means two things.
CREATE TABLE publications (
  service TEXT NOT NULL,
  name TEXT NOT NULL,
  version BIGINT NOT NULL,
  fingerprint TEXT NOT NULL,
  size BIGINT NOT NULL,
  content BYTEA NOT NULL,
  PRIMARY KEY (service, name, version)
);

-- The one token with which a service publishes.
CREATE TABLE publishers (
  service TEXT PRIMARY KEY,
  hash BYTEA NOT NULL,
  created BIGINT NOT NULL
);
