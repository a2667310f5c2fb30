package message

// HeartbeatContentType marks the events that a heartbeat emits. Their payload is a JSON object of fields,
// whatever the source's parser. Unlike a flag, a content type is kept by replays and previews.
const HeartbeatContentType = "application/vnd.tidings.heartbeat+json"

// IsHeartbeat reports whether e is a heartbeat.down or heartbeat.up event.
func (e *Event) IsHeartbeat() bool { return e.ContentType == HeartbeatContentType }
