package admin

import "github.com/tidings/tidings/internal/messagelog"

func (a *Admin) streamRecords(r *request) (any, error) {
	filter, err := a.parseFilter(r)
	if err != nil {
		return nil, err
	}
	follower := &logFollower{newSSEQueue(), r.auth.newLinkMasker(r.principal)}
	stop, err := a.opts.MessageLog.Follow(r.ctx, filter, follower)
	if err != nil {
		return nil, err
	}
	r.serveEvents(follower.sseQueue, stop)
	return nil, nil
}

// logFollower queues the live log for one client.
type logFollower struct {
	*sseQueue
	masker linkMasker
}

// AddRecords queues the encodings of records, which all followers with the same masker share.
func (f *logFollower) AddRecords(records []*messagelog.LiveRecord) {
	variant := f.masker.String()
	encode := func(live *messagelog.LiveRecord) []byte { return f.masker.mask(encodeLiveRecord(live)) }
	f.addEvents(len(records), func(index int) []byte { return records[index].EncodeOnce(variant, encode) })
}

func encodeLiveRecord(live *messagelog.LiveRecord) []byte {
	response := toAPIRecord(live.Record, live.Payload, messagelog.LivePayloadBytes)
	response.Alert = live.Alert
	if !live.HasPayload {
		response.Truncated = append(response.Truncated, "payload")
	}
	if live.LacksContent {
		response.Truncated = append(response.Truncated, "content")
	}
	return encodeSSE("", &response)
}
