-- The history of incidents. Times are Unix milliseconds, and 0 if unset.
CREATE TABLE incidents (
    id              TEXT PRIMARY KEY,
    version         INTEGER NOT NULL,
    rule_id         INTEGER NOT NULL,
    rule            TEXT NOT NULL,
    team            TEXT NOT NULL,
    source_id       INTEGER NOT NULL,
    source          TEXT NOT NULL,
    status          TEXT NOT NULL,
    title           TEXT NOT NULL,
    severity        TEXT NOT NULL,
    group_fields    TEXT NOT NULL,
    alert_count     INTEGER NOT NULL,
    firing_count    INTEGER NOT NULL,
    mute_reason     TEXT NOT NULL,
    escalation_step INTEGER NOT NULL,
    next_step_at    INTEGER NOT NULL,
    acknowledged_by TEXT NOT NULL,
    acknowledged_at INTEGER NOT NULL,
    resolved_by     TEXT NOT NULL,
    resolved_at     INTEGER NOT NULL,
    created_at      INTEGER NOT NULL,
    updated_at      INTEGER NOT NULL
) WITHOUT ROWID;
CREATE INDEX incidents_status ON incidents (status, id);
CREATE INDEX incidents_rule ON incidents (rule_id, id);

CREATE TABLE incident_alerts (
    incident_id TEXT NOT NULL,
    id          TEXT NOT NULL,
    version     INTEGER NOT NULL,
    alert_key   TEXT NOT NULL,
    status      TEXT NOT NULL,
    name        TEXT NOT NULL,
    severity    TEXT NOT NULL,
    summary     TEXT NOT NULL,
    event_id    TEXT NOT NULL,
    event_name  TEXT NOT NULL,
    fields      TEXT NOT NULL,
    started_at  INTEGER NOT NULL,
    resolved_at INTEGER NOT NULL,
    PRIMARY KEY (incident_id, id)
) WITHOUT ROWID;

CREATE TABLE incident_timeline (
    incident_id TEXT NOT NULL,
    sequence    INTEGER NOT NULL,
    time        INTEGER NOT NULL,
    kind        TEXT NOT NULL,
    text        TEXT NOT NULL,
    actor       TEXT NOT NULL,
    comment     TEXT NOT NULL,
    event_id    TEXT NOT NULL,
    PRIMARY KEY (incident_id, sequence)
) WITHOUT ROWID;
