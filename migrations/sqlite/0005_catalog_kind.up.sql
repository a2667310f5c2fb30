-- MySQL widens catalog_objects.kind in this version. SQLite does not limit the length of a column.

SELECT 1;
