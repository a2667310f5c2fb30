package message

import (
	"cmp"
	"strings"
)

// severityRanks orders the usual severities. Any other ranks below a warning and above information.
var severityRanks = map[string]int{
	"": -3, "none": -2, "debug": -2, "info": -1, "information": -1, "low": -1, "p5": -1, "p4": -1,
	"warning": 1, "warn": 1, "minor": 1, "medium": 1, "average": 1, "p3": 1, "error": 2, "major": 2, "high": 2, "p2": 2,
	"critical": 3, "page": 3, "p1": 3, "fatal": 4, "emergency": 4, "disaster": 4, "p0": 4,
}

// CompareSeverities orders the severities of two alerts from lowest to highest.
func CompareSeverities(a, b string) int {
	if a == b {
		return 0
	}
	return cmp.Compare(severityRanks[strings.ToLower(a)], severityRanks[strings.ToLower(b)])
}
