package kv_test

import (
	"errors"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/tidings/tidings/bus/kv"
)

func TestUpdatersLoseNoConcurrentUpdate(t *testing.T) {
	const keyCount, updatesPerKey = 20, 30
	bucket, errRejected := openBucket(t), errors.New("rejected")
	updaters := []*kv.Updater{kv.NewUpdater(bucket), kv.NewUpdater(bucket)} // as in two processes
	var callers sync.WaitGroup
	for i := range keyCount * updatesPerKey {
		key, updater := strconv.Itoa(i/updatesPerKey), updaters[i%2]
		callers.Go(func() {
			err := updater.Update(key, func(old []byte) ([]byte, time.Duration, error) { return []byte(string(old) + "x"), 0, nil })
			if err != nil {
				t.Error(err)
			}
			err = updater.Update(key, func([]byte) ([]byte, time.Duration, error) { return []byte("x"), 0, errRejected })
			if !errors.Is(err, errRejected) {
				t.Errorf("got %v, expected the error of the change", err)
			}
		})
	}
	callers.Wait()
	entries, err := bucket.List(t.Context(), "*")
	if err != nil || len(entries) != keyCount {
		t.Fatalf("%d keys, expected %d: %v", len(entries), keyCount, err)
	}
	for key, entry := range entries {
		if len(entry.Value) != updatesPerKey {
			t.Errorf("key %s has %d updates, expected %d", key, len(entry.Value), updatesPerKey)
		}
	}
}
