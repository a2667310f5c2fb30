// Package migrations embeds the SQL schema migrations, in the format of github.com/uptrace/bun/migrate.
//
// A file is named NNNN_topic.up.sql. In a MySQL file, --bun:split separates the statements,
// and each statement must be idempotent, because MySQL cannot roll back DDL.
package migrations

import "embed"

// Files contains the directories mysql and sqlite.
//
//go:embed mysql/*.sql sqlite/*.sql
var Files embed.FS
