package api

import "github.com/tidings/tidings/internal/report"

// The service results that the API returns unchanged. Package report documents them.
//
//nolint:revive // documented in package report
type (
	ApplyOptions   = report.ApplyOptions
	Diff           = report.Diff
	Action         = report.Action
	Change         = report.Change
	FieldChange    = report.FieldChange
	BulkResult     = report.BulkResult
	EventPage      = report.EventPage
	EventSummary   = report.EventSummary
	SilenceMatches = report.SilenceMatches
	Stats          = report.Stats
	StageStats     = report.StageStats
	ChannelStats   = report.ChannelStats
	Health         = report.Health
	SubmittedEvent = report.SubmittedEvent
)

// The values of [Action] and [Health].
const (
	Create    = report.Create
	Update    = report.Update
	Delete    = report.Delete
	Idle      = report.Idle
	Healthy   = report.Healthy
	Throttled = report.Throttled
	Waiting   = report.Waiting
	Failing   = report.Failing
	Disabled  = report.Disabled
)
