package main

import (
	"regexp"
	"strconv"
	"sync"
)

// randomPoolBytes is far larger than any compressor's window, so reusing the pool is as good as new text.
const randomPoolBytes = 32 << 20

var (
	placeholderPattern = regexp.MustCompile(`MARK|SHARD|RANDOM`)
	getRandomPool      = sync.OnceValue(func() string { return newRandomText(1, randomPoolBytes) })
)

// bodyTemplate is the body of a load, split at its placeholders.
type bodyTemplate struct {
	load
	literals, placeholders []string // each placeholder follows the literal with its index
}

func compileBody(l load) bodyTemplate {
	return bodyTemplate{l, placeholderPattern.Split(l.body, -1), placeholderPattern.FindAllString(l.body, -1)}
}

// appendBody appends the body of the event with the given index.
func (t bodyTemplate) appendBody(body []byte, index int) []byte {
	for i, placeholder := range t.placeholders {
		body = append(body, t.literals[i]...)
		switch placeholder {
		case "MARK":
			body = append(strconv.AppendInt(append(body, markPrefix...), int64(index), 10), markSuffix...)
		case "SHARD":
			body = strconv.AppendInt(body, int64(index%max(t.shardCount, 1)), 10)
		default:
			offset := (index*len(t.placeholders) + i) * t.randomLength % (randomPoolBytes - t.randomLength)
			body = append(body, getRandomPool()[offset:offset+t.randomLength]...)
		}
	}
	return append(body, t.literals[len(t.placeholders)]...)
}
