package channels

import (
	"github.com/tidings/tidings/channels/markup"
	"github.com/tidings/tidings/internal/platform/text"
)

const (
	maxSpeechRunes = 500 // with XML escaping, within the 4,000 characters of Twilio's script
	maxRepeatCount = 3   // Aliyun's limit
)

// RepeatField describes the setting that [ParseRepeatCount] reads.
var RepeatField = Field{Name: "repeat", Kind: Int, Default: "2", Help: "How many times the call reads out the message, from 1 to 3"}

// ParseRepeatCount returns how many times a voice call reads out the message.
func ParseRepeatCount(config Config) (int, error) {
	count := config.Int(RepeatField.Name)
	if count < 1 || count > maxRepeatCount {
		return 0, FieldErrorf(RepeatField.Name, "must be from 1 to %d", maxRepeatCount)
	}
	return count, nil
}

// RenderSpeech returns the text that a voice call reads out: the title, or else the first line of the content.
func (m *Message) RenderSpeech() string {
	if title := text.SanitizeLine(m.Title); title != "" {
		return text.TruncateRunes(title, maxSpeechRunes)
	}
	return markup.ExtractHeadline(m.Content)
}
