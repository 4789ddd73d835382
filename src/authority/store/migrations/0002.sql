-- An action is a door's claim, or facts that the gateway worked out. Those of format 1 all count as claims.
ALTER TABLE actions RENAME COLUMN cover TO state;
UPDATE actions SET state = REPLACE(state, '"passed":"gateway"', '"passed":"pre_push"') WHERE state LIKE '%"gateway"%';

-- The directory in which the gateway keeps what an approval would send. Set while that may still be needed.
ALTER TABLE actions ADD COLUMN holding TEXT;
CREATE INDEX actions_holding ON actions (holding) WHERE holding IS NOT NULL;

-- What came of an action that the gateway carried out. `output` is redacted. `exact` is for the agent's repeat.
CREATE TABLE results (
    action     TEXT PRIMARY KEY,
    output     TEXT NOT NULL,
    exact      TEXT,
    kept_until BIGINT NOT NULL
);
CREATE INDEX results_exact ON results (kept_until) WHERE exact IS NOT NULL;

-- The bytes of an action's evidence and result, of which each agent has a limited amount.
CREATE TABLE sizes (
    action TEXT PRIMARY KEY,
    agent  TEXT NOT NULL,
    seq    BIGINT NOT NULL,
    bytes  BIGINT NOT NULL
);

-- The gateway goes only by what it saw itself, so a door's word on a branch is kept apart.
CREATE TABLE own_branches (
    basis      TEXT NOT NULL,
    repository TEXT NOT NULL,
    name       TEXT NOT NULL,
    agent      TEXT NOT NULL,
    tip        TEXT NOT NULL,
    prior      TEXT,
    PRIMARY KEY (basis, repository, name)
);
INSERT INTO own_branches SELECT 'claims', repository, name, agent, tip, prior FROM branches;
INSERT INTO own_branches SELECT 'facts', repository, name, agent, tip, NULL FROM branches WHERE EXISTS
    (SELECT 1 FROM forges WHERE repository LIKE 'https://' || host || '/%' OR repository LIKE 'http://' || host || '/%');
DROP TABLE branches;

-- `pull_request` is `OWNER/NAME#NUMBER`, or empty where that isn't known.
CREATE TABLE armed_branches (
    basis      TEXT NOT NULL,
    repository TEXT NOT NULL,
    name       TEXT NOT NULL,
    head       TEXT NOT NULL,
    pull_request TEXT NOT NULL,
    PRIMARY KEY (name, repository, basis, pull_request)
);
INSERT INTO armed_branches SELECT 'claims', repository, name, head, '' FROM auto_merges;
INSERT INTO armed_branches SELECT 'facts', repository, name, head, '' FROM auto_merges;
DROP TABLE auto_merges;

-- A token is a person's. Those of format 1 served everyone, and go on doing so. A `body` holds the token.
CREATE TABLE tokens (
    host   TEXT NOT NULL,
    person TEXT NOT NULL REFERENCES people (id) ON DELETE CASCADE,
    id     TEXT NOT NULL,
    shared BIGINT NOT NULL,
    body   TEXT NOT NULL,
    PRIMARY KEY (host, person)
);
INSERT INTO tokens SELECT host, 'owner', 'first', 1, body FROM forges;
DROP TABLE forges;
