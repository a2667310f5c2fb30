package dryrun

import (
	"cmp"
	"fmt"
	"time"

	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/catalog/file"
	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/contact"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/fielderror"
)

// TestResult is the result of one test of a catalog file.
type TestResult struct {
	Name    string       `json:"name"`
	Passed  bool         `json:"passed"`
	Failure *TestFailure `json:"failure,omitempty"`
}

// TestFailure describes the first step of a test whose expectation is not met.
type TestFailure struct {
	Step    int       `json:"step"` // from 1
	File    string    `json:"file"`
	Line    int       `json:"line"`
	Clock   time.Time `json:"clock"`
	Problem string    `json:"problem"`
	Got     []Outcome `json:"got"`
}

// Outcome summarizes a log record that a step produced.
type Outcome struct {
	Status  message.Status `json:"status"`
	Rule    string         `json:"rule,omitempty"`
	Channel string         `json:"channel,omitempty"`
	To      string         `json:"to,omitempty"`
	Reason  string         `json:"reason,omitempty"`
	Title   string         `json:"title,omitempty"`
	Content string         `json:"content,omitempty"`
}

// RunTests validates the file's catalog against env and runs its tests on a [Simulator]. It sends nothing.
// It returns an error for an invalid file; a failed test is reported in its result.
func RunTests(f *file.File, env snapshot.Env) ([]TestResult, error) {
	if err := f.ReadBodyFiles(); err != nil {
		return nil, err
	}
	env.PublicURL = cmp.Or(env.PublicURL, placeholderPublicURL)
	objects, err := f.ValidateObjects(&env)
	if err != nil {
		return nil, err
	}
	results, contacts := []TestResult{}, contact.NewMemory(f.Contacts...)
	snapshots := map[string]*snapshot.Snapshot{} // by zone
	for i, test := range f.Tests {
		start, _ := test.StartTime(env.Zone) // validated by file.Parse
		if snapshots[test.Timezone] == nil {
			testEnv := env
			testEnv.Zone = start.Location()
			if snapshots[test.Timezone], err = snapshot.New(testEnv).With(1, objects, nil); err != nil {
				return nil, err
			}
		}
		failure, err := runTest(test, snapshots[test.Timezone], contacts, start)
		if err != nil {
			return nil, f.LocateError(fielderror.Wrap(file.TestPath(i), err))
		}
		if failure != nil {
			failure.File, failure.Line = f.Locate(file.TestPath(i) + "." + file.StepPath(failure.Step-1))
		}
		results = append(results, TestResult{Name: cmp.Or(string(test.Name), file.TestPath(i)), Passed: failure == nil, Failure: failure})
	}
	return results, nil
}

func runTest(test file.Test, snap *snapshot.Snapshot, contacts contact.Memory, start time.Time) (*TestFailure, error) {
	simulator := NewSimulator(snap, start)
	simulator.Contacts = contacts
	heartbeats := newHeartbeatSimulator(simulator)
	for i, step := range test.Steps {
		if source := snap.Source(string(step.Source)); step.Source != "" && (source == nil || source.Status != catalog.Enabled) {
			return nil, fielderror.Wrap(file.StepPath(i)+".source", fmt.Errorf("the file has no enabled source named %q", step.Source))
		}
		if err := simulator.applySubscriptionSteps(&step); err != nil {
			return nil, fielderror.Wrap(file.StepPath(i), err)
		}
		records, err := runStep(step, snap, simulator, heartbeats)
		if err == nil {
			records, err = simulator.runCommandStep(&step, records)
		}
		if err != nil {
			return nil, fielderror.Wrap(file.StepPath(i), err)
		}
		if step.Expect == nil {
			continue
		}
		if problem := checkExpectation(step.Expect, records); problem != "" {
			return &TestFailure{Step: i + 1, Clock: simulator.Now(), Problem: problem, Got: buildOutcomes(records)}, nil
		}
	}
	return nil, nil
}

// runStep returns the log records of the step's events or, if it posts none, of the deliveries that became due.
func runStep(step file.Step, snap *snapshot.Snapshot, simulator *Simulator, heartbeats *heartbeatSimulator) (records []message.LogRecord, err error) {
	request := snapshot.Request{Name: string(step.Event), Body: []byte(step.Body), Header: snapshot.NewHeaderFunc(step.Headers)}
	for range max(step.Repeat, 1) {
		logged := heartbeats.advance(step.After.Std())
		if step.Ping != "" {
			if logged, err = heartbeats.sendPing(string(step.Ping), request.Body); err != nil {
				return nil, fielderror.Wrap("ping", err)
			}
		}
		logged = append(logged, heartbeats.expireDeadlines()...)
		if step.Source != "" {
			logged = simulator.Post(*snap.NewEvent(snap.Source(string(step.Source)), request))
		}
		records = append(records, logged...)
	}
	return records, nil
}

func buildOutcomes(records []message.LogRecord) []Outcome {
	outcomes := make([]Outcome, len(records))
	for i, record := range records {
		outcomes[i] = Outcome{Status: record.Status, Rule: record.Rule, Channel: record.Channel, To: record.To, Reason: record.Reason, Content: record.Content.Text}
		if !record.Content.TitleFromText {
			outcomes[i].Title = record.Content.Title
		}
	}
	return outcomes
}
