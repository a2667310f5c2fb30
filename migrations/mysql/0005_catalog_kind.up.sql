-- The kind escalation_policies is longer than 16 bytes.

ALTER TABLE catalog_objects MODIFY kind VARBINARY(32) NOT NULL;
