-- +goose Up

-- A notice waiting to be sent. It is first stored with no webhook, and then
-- copied once for each webhook that wants it.
CREATE TABLE notices (
    id       TEXT   NOT NULL,
    webhook  TEXT   NOT NULL,
    body     TEXT   NOT NULL,
    created  BIGINT NOT NULL,
    due      BIGINT NOT NULL,
    attempts BIGINT NOT NULL,
    PRIMARY KEY (id, webhook)
);
CREATE INDEX notices_due ON notices (webhook, due);
