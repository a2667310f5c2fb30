//go:build unix

package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/retry"
	"github.com/tidings/tidings/internal/testing/harness"
)

const (
	// tmpfsSize leaves room above the default minimum of free space.
	tmpfsSize = "384m"
	// damagedQueueLength is the number of deliveries that are queued before their file is damaged.
	damagedQueueLength = 200
	sectorBytes        = 512
)

var errCannotMount = errors.New("it needs permission to mount a tmpfs")

// mountDataDir restarts the single process with an empty data directory on a small tmpfs.
func (r *scenarioRun) mountDataDir(ctx context.Context) error {
	n := r.nodes[0]
	n.Kill()
	if output, err := exec.CommandContext(ctx, "mount", "-t", "tmpfs", "-o", "mode=700,size="+tmpfsSize, "tmpfs", n.DataDir).CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %v: %s", errCannotMount, err.Error(), bytes.TrimSpace(output))
	}
	r.cleanups = append(r.cleanups, func() {
		if output, err := exec.Command("umount", n.DataDir).CombinedOutput(); err != nil {
			fmt.Fprintf(os.Stderr, "unmount %s: %v: %s\n", n.DataDir, err, output)
		}
	})
	return n.Restart(ctx)
}

// fillDisk uses all free space twice: for 0.3 s, and then until the readiness check has failed for a few seconds.
func (r *scenarioRun) fillDisk(ctx context.Context) error {
	n := r.nodes[0]
	waitBriefly := func() error {
		retry.Sleep(ctx, 300*time.Millisecond)
		return nil
	}
	waitUntilUnready := func() error {
		defer r.sleepRandom(ctx, 3*time.Second)
		return waitUntil(ctx, func() error { return checkUnready(n) })
	}
	for _, wait := range []func() error{waitBriefly, waitUntilUnready} {
		r.sleepRandom(ctx, time.Second)
		err := r.recordFault(func() error {
			path := filepath.Join(n.DataDir, "filler")
			if err := writeUntilFull(path); err != nil {
				return err
			}
			return errors.Join(wait(), os.Remove(path))
		})
		if err == nil {
			err = r.waitForTraffic(ctx)
		}
		if err != nil {
			return err
		}
	}
	return n.WaitForHTTP(ctx, n.URL+"/readyz")
}

func writeUntilFull(path string) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	defer file.Close()
	for block := make([]byte, 1<<20); err == nil; {
		_, err = file.Write(block)
	}
	if errors.Is(err, syscall.ENOSPC) {
		return nil
	}
	return err
}

func checkUnready(n *node) error {
	response, err := client.Get(n.URL + "/readyz")
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusServiceUnavailable {
		return fmt.Errorf("/readyz responds %d while the disk is full, expected 503", response.StatusCode)
	}
	return nil
}

// damageQueue fails the provider until a backlog has built up, and damages the queue's file while its server is stopped.
func (r *scenarioRun) damageQueue(ctx context.Context) error {
	channel := plain.channels[0]
	return r.recordFault(func() error {
		r.provider.setFailureMode(respondUnavailable)
		defer r.provider.setFailureMode(nil)
		err := waitUntil(ctx, func() error {
			count, err := r.countRecords(ctx, api.Filter{Channel: channel, Statuses: []message.Status{message.Pending}})
			if err == nil && count < damagedQueueLength {
				err = fmt.Errorf("%d records are pending, expected %d", count, damagedQueueLength)
			}
			return err
		})
		if err != nil {
			return err
		}
		return r.restartWithDamagedQueue(ctx)
	})
}

// restartWithDamagedQueue damages the single process's queue, or in a cluster the replica of the queue's leader.
func (r *scenarioRun) restartWithDamagedQueue(ctx context.Context) error {
	const stream = "TIDINGS_QUEUES"
	damage := func(process *harness.Process, dataDir string, restart func(context.Context) error) error {
		process.Kill()
		return errors.Join(zeroSector(dataDir, stream), restart(ctx))
	}
	if r.cluster == nil {
		n := r.nodes[0]
		return r.recordNodeFault(n, func() error { return damage(n.Process, n.DataDir, n.Restart) })
	}
	leader, err := r.cluster.Leader(ctx, stream)
	if err != nil {
		return err
	}
	return damage(leader.Process, leader.DataDir, leader.Restart)
}

// zeroSector overwrites sectorBytes in the middle of the largest block file of stream.
func zeroSector(dataDir, stream string) error {
	var blockPath string
	var blockSize int64
	err := filepath.Walk(dataDir, func(path string, info fs.FileInfo, err error) error {
		isBlock := filepath.Ext(path) == ".blk" && filepath.Base(filepath.Dir(filepath.Dir(path))) == stream
		if err == nil && isBlock && info.Size() > blockSize {
			blockPath, blockSize = path, info.Size()
		}
		return err
	})
	if err != nil {
		return err
	}
	if blockSize < 2*sectorBytes {
		return fmt.Errorf("stream %s has no block file to damage in %s", stream, dataDir)
	}
	file, err := os.OpenFile(blockPath, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = file.WriteAt(make([]byte, sectorBytes), blockSize/2)
	return errors.Join(err, file.Close())
}

// makeMySQLReadOnly imitates a failover in which clients reconnect to a replica before it is promoted.
func (r *scenarioRun) makeMySQLReadOnly(ctx context.Context) error {
	r.sleepRandom(ctx, time.Second)
	err := r.recordFault(func() error {
		if err := r.mysql.SetReadOnly(ctx, true); err != nil {
			return err
		}
		if err := r.mysql.CloseConnections(ctx); err != nil {
			return err
		}
		retry.Sleep(ctx, 4*time.Second)
		return r.mysql.SetReadOnly(ctx, false)
	})
	if err != nil {
		return err
	}
	return r.waitForLogRecovery(ctx)
}
