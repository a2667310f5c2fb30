-- The audit log. doc is the entry as JSON, with credentials masked; the columns before it are its filters.
-- revert_doc is the earlier object in the format of catalog_objects.doc, with credentials encrypted.

CREATE TABLE audit_logs (
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    uid        TEXT NOT NULL UNIQUE,
    created    INTEGER NOT NULL,
    actor      BLOB,
    action     BLOB,
    kind       BLOB,
    name       BLOB,
    team       BLOB,
    object_id  INTEGER,
    doc        BLOB NOT NULL,
    revert_doc BLOB
);

CREATE INDEX audit_logs_created ON audit_logs (created);
CREATE INDEX audit_logs_name ON audit_logs (name);
CREATE INDEX audit_logs_team ON audit_logs (team);

-- Log records belong to a team.
ALTER TABLE log_routes ADD COLUMN team BLOB;
