// Package robot implements what the chat robot channel types share: mentions, merging several messages into one post,
// and sending that post.
package robot

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tidings/tidings/channels"
	"github.com/tidings/tidings/channels/httpclient"
)

// NewType returns t with the connection settings, recipient mode and defaults that all chat robots share.
func NewType(t channels.Type) *channels.Type {
	t.Fields = channels.AddConnectionFields(t.Fields)
	t.RecipientMode, t.Ordered = channels.Mentioned, true
	t.Concurrency = 64 // applies once a channel is neither rate-limited nor ordered, such as behind a relay
	return &t
}

// Requester sends a request to a provider. [httpclient.Endpoint] implements it.
type Requester interface {
	Do(context.Context, httpclient.Request) (httpclient.Response, error)
}

// Robot is a sender for one chat channel, parameterized by the provider's request and response formats.
type Robot struct {
	Endpoint Requester
	// TokenParam is the query parameter of webhook_url that identifies the robot. If it is empty, the path does.
	TokenParam string
	// UserIDPattern matches mentionable IDs, without "@". SupportsPhones allows mentions by phone number too.
	UserIDPattern  *regexp.Regexp
	SupportsPhones bool
	// BuildRequest builds and signs the request for a post. It gets the text from [Post.Render].
	BuildRequest func(*Post) httpclient.Request
	// BuildNative completes and signs the body of a native message. It returns the request without the body. It may be nil.
	BuildNative func(*Post, channels.NativeObject) httpclient.Request
	// SelectEscaper reports the markup of the strings in a native body.
	SelectEscaper channels.EscaperSelector
	// Classify returns the failure that a response indicates, or nil.
	Classify func(httpclient.Response) error

	defaultMentions Mentions // for messages whose rule specifies no recipients
	isDirect        bool     // a message goes to its recipient, and does not mention them
}

// NewNotifier returns a notifier that sends through r and uses credential as its rate limit key.
func (r *Robot) NewNotifier(credential string) *channels.Notifier {
	return &channels.Notifier{Sender: r, Credential: credential, Fits: r.fits, Preview: r.renderPreview}
}

// NewDirectNotifier is like [Robot.NewNotifier] for an Addressed type, which sends to [Post.Recipient] and never merges.
func (r *Robot) NewDirectNotifier(credential string, defaultRecipients []string) *channels.Notifier {
	r.isDirect = true
	return &channels.Notifier{Sender: r, Credential: credential, Preview: r.renderPreview, Recipients: defaultRecipients}
}

func (r *Robot) fits(m *channels.Message) bool {
	post := r.newPost(m)
	if slices.ContainsFunc(post.Messages, (*channels.Message).IsNative) {
		return len(m.Merged) == 0
	}
	r.BuildRequest(post)
	return !post.Truncated && !post.mentionLimitReached
}

func (r *Robot) renderPreview(m *channels.Message) string {
	post := r.newPost(m)
	r.buildRequest(post)
	return post.text
}

func (r *Robot) buildRequest(post *Post) httpclient.Request {
	m := post.Messages[0]
	if !m.IsNative() {
		return r.BuildRequest(post)
	}
	body := m.DecodeNative(r.SelectEscaper)
	post.text = string(body.Encode()) // a preview must not show the signature
	var request httpclient.Request
	if r.BuildNative != nil {
		request = r.BuildNative(post, body)
	}
	request.Body = body.Encode()
	return request
}

// Send implements [channels.Sender]. It prefixes the response with notes on truncated text and dropped mentions.
func (r *Robot) Send(ctx context.Context, m *channels.Message) (string, error) {
	post := r.newPost(m)
	request := r.buildRequest(post)
	if post.isEmpty {
		return "", channels.Permanentf("message contains markup but no visible text")
	}
	response, err := r.Endpoint.Do(ctx, request)
	if err != nil {
		return "", err
	}
	return post.annotateResponse(response.Body), r.Classify(response)
}

func (p *Post) annotateResponse(response string) string {
	response = channels.AddTruncationNote(response, p.Truncated)
	var notes []string
	if p.Messages[0].IsNative() && (p.count() > 0 || p.Everyone) {
		notes = append(notes, "mentions are not added to a native body")
	}
	if p.mentionLimitReached {
		notes = append(notes, fmt.Sprintf("only the first %d recipients were mentioned", maxMentions))
	}
	if len(p.invalidMentions) > 0 {
		notes = append(notes, fmt.Sprintf("invalid user IDs were not mentioned: %.80q", p.invalidMentions))
	}
	if notes == nil {
		return response
	}
	return "(" + strings.Join(notes, "; ") + ") " + response // a prefix, because a long response is truncated
}
