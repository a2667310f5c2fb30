//go:build unix

package main

import (
	"context"
	"fmt"
	"time"

	"github.com/tidings/tidings/channels/mock"
	"github.com/tidings/tidings/internal/platform/retry"
)

// mailRecipientCount is the number of recipients that the load alternates between. Each is greylisted separately.
const mailRecipientCount = 5

// stopProvider makes the provider respond 503 for r.outage, and kills a sending process in the middle.
func (r *scenarioRun) stopProvider(ctx context.Context) error {
	return r.recordFault(func() error {
		r.provider.setFailureMode(respondUnavailable)
		defer r.provider.setFailureMode(nil)
		retry.Sleep(ctx, r.outage/2)
		err := r.killAndRestart(ctx, r.nodesWithRole("send")[0])
		retry.Sleep(ctx, r.outage/2)
		return err
	})
}

// flapProvider alternates between failure and normal operation for r.outage/2. With
// the default duration, each period lasts 2 to 16 s, so some end before a probe is sent.
func (r *scenarioRun) flapProvider(ctx context.Context) error {
	sleep := func() { r.sleepRandom(ctx, r.outage/150<<r.random.IntN(3)) }
	return r.recordFault(func() error {
		for end := time.Now().Add(r.outage / 2); time.Now().Before(end) && ctx.Err() == nil; {
			sleep()
			r.provider.setFailureMode(respondUnavailable)
			sleep()
			r.provider.setFailureMode(nil)
		}
		return ctx.Err()
	})
}

// startGreylistingServer adds a mail channel whose server defers each recipient for r.outage.
func (r *scenarioRun) startGreylistingServer(ctx context.Context) error {
	server, err := mock.StartMail(mock.MailOptions{GreylistPeriod: r.outage})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	r.cleanups = append(r.cleanups, cancel, server.Close)
	channel := mailed.channels[0]
	go r.provider.collectMail(ctx, server, channel)

	rule := newRule(loadSource, mailed.name)
	rule["channels"] = []object{{"name": channel, "to": fmt.Sprintf("user-{{mod .n %d}}@example.com", mailRecipientCount)}}
	return r.applyCatalog(ctx, object{
		"sources": []object{newSource(loadSource, 0)}, "templates": []object{numberTemplate}, "rules": []object{rule},
		"channels": []object{{"name": channel, "type": "email", "config": server.Config()}},
	})
}

func (r *scenarioRun) waitForGreylisting(ctx context.Context) error {
	return r.recordFault(func() error {
		retry.Sleep(ctx, r.outage)
		return ctx.Err()
	})
}
