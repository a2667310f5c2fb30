-- Package store explains log_contacts.

CREATE TABLE log_contacts (
    id          TEXT,
    contact_key BLOB,
    PRIMARY KEY (id, contact_key)
) WITHOUT ROWID;

CREATE INDEX log_contacts_key ON log_contacts (contact_key, id);
