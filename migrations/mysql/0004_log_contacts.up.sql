-- Package store explains log_contacts.

CREATE TABLE IF NOT EXISTS log_contacts (
    id          VARBINARY(64) NOT NULL,
    contact_key VARBINARY(128) NOT NULL,
    PRIMARY KEY (id, contact_key),
    KEY log_contacts_key (contact_key)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4;
