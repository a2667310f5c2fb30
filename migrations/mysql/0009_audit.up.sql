-- The audit log. doc is the entry as JSON, with credentials masked; the columns before it are its filters.
-- revert_doc is the earlier object in the format of catalog_objects.doc, with credentials encrypted.

CREATE TABLE IF NOT EXISTS audit_logs (
    id         BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
    uid        VARBINARY(64) NOT NULL,
    created    BIGINT NOT NULL,
    actor      VARBINARY(1024),
    action     VARBINARY(32),
    kind       VARBINARY(32),
    name       VARBINARY(1024),
    team       VARBINARY(760),
    object_id  BIGINT,
    doc        LONGBLOB NOT NULL,
    revert_doc LONGBLOB,
    UNIQUE KEY audit_logs_uid (uid),
    KEY audit_logs_created (created),
    KEY audit_logs_name (name),
    KEY audit_logs_team (team)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC DEFAULT CHARSET = utf8mb4;
--bun:split
-- Log records belong to a team. MySQL has no ADD COLUMN IF NOT EXISTS, and an interrupted migration runs again.
SET @add_team = IF(
    EXISTS (SELECT 1 FROM information_schema.columns WHERE table_schema = DATABASE() AND table_name = 'log_routes' AND column_name = 'team'),
    'DO 0', 'ALTER TABLE log_routes ADD COLUMN team VARBINARY(760)');
--bun:split
PREPARE add_team FROM @add_team;
--bun:split
EXECUTE add_team;
