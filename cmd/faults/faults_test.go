//go:build unix

package main

import (
	"errors"
	"fmt"
	"math"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"
)

// TestShortRun runs some scenarios under light load. Its options disable the checks that depend on machine speed.
func TestShortRun(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs real processes")
	}
	s, err := newSuite(t.Context(), t.TempDir(), options{seed: 1, rate: 100, killCount: 5, memberCount: 1200, outage: 2 * time.Second, parallel: 2, ackMargin: waitTimeout, tolerance: math.Inf(1)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.close)
	run := func(name string, test func(*testing.T) error) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if err := test(t); errors.Is(err, exec.ErrNotFound) {
				t.Skip("it needs mysqld")
			} else if err != nil {
				t.Fatal(err)
			}
		})
	}
	// The scenarios of a group run at once. Those that mostly wait share a group, so they use one slot of -test.parallel.
	for _, group := range [][]string{{"outage", "damaged-queue"}, {"kill"}, {"poison"}, {"kill-roles"}, {"kill-leader"}} {
		selected := slices.DeleteFunc(slices.Clone(scenarios), func(sc scenario) bool { return !slices.Contains(group, sc.name) })
		run(strings.Join(group, "+"), func(t *testing.T) (failures error) {
			for i, results := range s.startScenarios(t.Context(), selected) {
				result := <-results
				if a := result.audit; a != nil {
					t.Logf("%s: %d accepted, %d delivered, %d duplicates, recovered in %s", selected[i].name, a.accepted, a.delivered, a.duplicates, a.maxRecoveryTime().Round(time.Second))
					result.err = a.toError()
				}
				if result.err != nil {
					failures = errors.Join(failures, fmt.Errorf("%s: %w", selected[i].name, result.err))
				}
			}
			return failures
		})
	}
	for _, c := range checks {
		if c.name == "incidents-cluster" { // its failovers take minutes
			continue
		}
		run(c.name, func(t *testing.T) error {
			_, err := c.run(s, t.Context())
			return err
		})
	}
}
