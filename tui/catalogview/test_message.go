package catalogview

import (
	"cmp"
	"context"
	"fmt"
	"net/http"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/tui/form"
	"github.com/tidings/tidings/tui/format"
	"github.com/tidings/tidings/tui/screen"
)

func (d Dependencies) handleTestChannel(msg tea.Msg) tea.Cmd {
	switch request, ok := msg.(screen.TestChannelMsg); {
	case ok && request.OpenForm:
		d.openTestForm(request.Channel)
	case ok:
		return d.testChannel(request.Channel)
	}
	return nil
}

// testChannel sends the default test message. It opens the test form if the channel needs more input, such as a recipient.
func (d Dependencies) testChannel(c *catalog.Channel) tea.Cmd {
	// A provider-side template needs params, except that a voice call fills it with the title.
	if c.Config["template_id"] != nil || c.Config["template_code"] != nil && c.Type != "aliyun_voice" {
		d.openTestForm(c).Focus("params")
		return nil
	}
	var validationErr error
	return d.RunWithProgress("Sending a test message to "+c.Name, func(ctx context.Context) (api.TestResult, error) {
		result, err := d.Client.TestChannel(ctx, c.ID, api.TestRequest{})
		if api.StatusOf(err) == http.StatusBadRequest {
			validationErr, err = err, nil
		}
		return result, err
	}, func(result api.TestResult) tea.Cmd {
		if validationErr != nil {
			d.openTestForm(c).ShowFieldError(validationErr)
		} else {
			d.reportTestResult(c, result)
		}
		return nil
	})
}

// openTestForm opens the form of a test message.
func (d Dependencies) openTestForm(c *catalog.Channel) *screen.Editor {
	hasFixedRecipient := d.Catalog.ChannelType(c.Type).RecipientMode == api.Fixed
	e := d.OpenEditor("Test "+catalog.Describe(c), "send", nil, func(*form.Form) []form.Field {
		return []form.Field{
			{Key: "to", Label: "To", Placeholder: "the channel's recipient", Hidden: hasFixedRecipient, Help: "One recipient, or people to mention."},
			{Key: "content", Label: "Text", Placeholder: "the standard message"},
			paramsField("Value"),
		}
	})
	e.Disposable, e.SubmitOnEnter = true, true
	e.Submit = func() tea.Cmd {
		return e.SubmitWith(func(ctx context.Context, doc screen.Document) (api.TestResult, error) {
			request := api.TestRequest{To: form.FormatValue(doc["to"]), Content: form.FormatValue(doc["content"]), Params: map[string]string{}}
			params, _ := doc["params"].(screen.Document)
			for name, value := range params {
				request.Params[name] = form.FormatValue(value)
			}
			return d.Client.TestChannel(ctx, c.ID, request)
		}, func(result api.TestResult) tea.Cmd {
			d.reportTestResult(c, result)
			return nil
		})
	}
	return e
}

func (d Dependencies) reportTestResult(c *catalog.Channel, result api.TestResult) {
	summary := fmt.Sprintf("%s accepted the test message in %d ms", c.Name, result.TookMS)
	switch {
	case !result.OK:
		d.ShowError(fmt.Sprintf("The test of %s failed: %s", c.Name, result.Error))
	case d.Stats.Channels[c.ID].Failures > 0:
		d.ShowSuccess(summary + ". Press r to resend failed messages.")
	default:
		d.ShowSuccess(summary + cmp.Or(format.WithPrefix(": ", result.Response), "."))
	}
}
