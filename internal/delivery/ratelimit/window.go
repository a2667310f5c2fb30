package ratelimit

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	"github.com/tidings/tidings/internal/platform/units"
)

// window holds the recent sends of one credential. Times are Unix milliseconds.
type window struct {
	span         time.Duration // the longest period among the channels that share it
	blockedUntil int64
	waitingUntil [2]int64 // until when deliveries of high and of normal priority are known to wait
	sends        []int64  // ascending
}

func (w *window) listSince(span time.Duration, now time.Time) []int64 {
	first, _ := slices.BinarySearch(w.sends, now.Add(-span).UnixMilli())
	return w.sends[first:]
}

func (w *window) addSend(send int64) {
	at, _ := slices.BinarySearch(w.sends, send)
	w.sends = slices.Insert(w.sends, at, send)
}

func (w *window) removeSend(send int64) {
	if at, found := slices.BinarySearch(w.sends, send); found {
		w.sends = slices.Delete(w.sends, at, at+1)
	}
}

// computeWait returns how long until one more send fits the rate.
func (w *window) computeWait(rate units.Rate, now time.Time) time.Duration {
	wait := time.UnixMilli(w.blockedUntil).Sub(now)
	if recent := w.listSince(rate.Per, now); len(recent) >= rate.Count {
		// A send in progress will probably end before the time that it reserved.
		oldest := min(recent[len(recent)-rate.Count], now.UnixMilli())
		wait = max(wait, time.UnixMilli(oldest+1).Add(rate.Per).Sub(now))
	}
	return max(wait, 0)
}

// windowFormat is the format version of a window. Version 1 lacks waitingUntil.
const windowFormat = 2

// encode writes varints: span, blockedUntil, waitingUntil, and each send as a delta from the previous one.
func (w *window) encode() []byte {
	data := []byte{windowFormat}
	for _, number := range []int64{int64(w.span), w.blockedUntil, w.waitingUntil[0], w.waitingUntil[1]} {
		data = binary.AppendVarint(data, number)
	}
	var previous int64
	for _, send := range w.sends {
		data, previous = binary.AppendVarint(data, send-previous), send
	}
	return data
}

func decodeWindow(value []byte) (w window, err error) {
	if len(value) == 0 {
		return w, nil
	}
	if value[0] == 0 || value[0] > windowFormat {
		return w, fmt.Errorf("decode rate limit window: unknown format version %d", value[0])
	}
	reader := bytes.NewReader(value[1:])
	readNumber := func() (number int64) {
		if err == nil {
			number, err = binary.ReadVarint(reader)
		}
		return number
	}
	w.span, w.blockedUntil = time.Duration(readNumber()), readNumber()
	if value[0] > 1 {
		w.waitingUntil = [2]int64{readNumber(), readNumber()}
	}
	for send := int64(0); err == nil && reader.Len() > 0; {
		send += readNumber()
		w.sends = append(w.sends, send)
	}
	if err != nil {
		return window{}, fmt.Errorf("decode rate limit window: %w", err)
	}
	return w, nil
}
