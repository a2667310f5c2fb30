-- The history of incidents. Times are Unix milliseconds, and 0 if unset.
CREATE TABLE IF NOT EXISTS incidents (
    id              VARBINARY(64) NOT NULL PRIMARY KEY,
    version         BIGINT NOT NULL,
    rule_id         BIGINT NOT NULL,
    rule            TEXT NOT NULL,
    team            TEXT NOT NULL,
    source_id       BIGINT NOT NULL,
    source          TEXT NOT NULL,
    status          VARCHAR(16) NOT NULL,
    title           TEXT NOT NULL,
    severity        TEXT NOT NULL,
    group_fields    MEDIUMTEXT NOT NULL,
    alert_count     BIGINT NOT NULL,
    firing_count    BIGINT NOT NULL,
    mute_reason     TEXT NOT NULL,
    escalation_step BIGINT NOT NULL,
    next_step_at    BIGINT NOT NULL,
    acknowledged_by TEXT NOT NULL,
    acknowledged_at BIGINT NOT NULL,
    resolved_by     TEXT NOT NULL,
    resolved_at     BIGINT NOT NULL,
    created_at      BIGINT NOT NULL,
    updated_at      BIGINT NOT NULL,
    KEY incidents_status (status),
    KEY incidents_rule (rule_id)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;

--bun:split

CREATE TABLE IF NOT EXISTS incident_alerts (
    incident_id VARBINARY(64) NOT NULL,
    id          VARBINARY(64) NOT NULL,
    version     BIGINT NOT NULL,
    alert_key   TEXT NOT NULL,
    status      VARCHAR(16) NOT NULL,
    name        TEXT NOT NULL,
    severity    TEXT NOT NULL,
    summary     TEXT NOT NULL,
    event_id    VARBINARY(64) NOT NULL,
    event_name  TEXT NOT NULL,
    fields      MEDIUMTEXT NOT NULL,
    started_at  BIGINT NOT NULL,
    resolved_at BIGINT NOT NULL,
    PRIMARY KEY (incident_id, id)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;

--bun:split

CREATE TABLE IF NOT EXISTS incident_timeline (
    incident_id VARBINARY(64) NOT NULL,
    sequence    BIGINT NOT NULL,
    time        BIGINT NOT NULL,
    kind        VARCHAR(32) NOT NULL,
    text        TEXT NOT NULL,
    actor       TEXT NOT NULL,
    comment     TEXT NOT NULL,
    event_id    VARBINARY(64) NOT NULL,
    PRIMARY KEY (incident_id, sequence)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;
