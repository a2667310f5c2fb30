package markup

import (
	"strings"
	"testing"

	"github.com/tidings/tidings/internal/message"
)

// buildContent fills each {} of a Markdown template with the next value.
func buildContent(template string, values ...string) message.Content {
	c := message.Content{Format: message.Markdown}
	var text strings.Builder
	for i, part := range strings.Split(template, "{}") {
		if i > 0 {
			start := text.Len()
			text.WriteString(values[(i-1)%len(values)])
			c.Spans = append(c.Spans, message.Span{Start: start, End: text.Len()})
		}
		text.WriteString(part)
	}
	c.Text = text.String()
	return c
}

var dialects = map[string]*Dialect{
	"plain": Plain, "html": HTML, "dingtalk": DingTalk, "dingtalk text": DingTalkText, "wecom": WeCom,
	"wecom text": WeComText, "feishu": Feishu, "slack": Slack, "telegram": Telegram, "discord": Discord,
}

func TestDialects(t *testing.T) {
	const z = "\u200b"
	for _, c := range []struct{ dialect, template, value, expected string }{
		{"telegram", "<b>Alert</b> {}", "free < 5% && swap > 0", "<b>Alert</b> free &lt; 5% &amp;&amp; swap &gt; 0"},
		{"telegram", `\&amp; &amp; {}`, "x", "&amp;amp; &amp; x"},
		{"telegram", "` a\nb ` {}", "x", "<code>a\nb</code> x"},
		{"telegram", "*Failed* {}", "nightly_sync #7 (v1.2)", "<i>Failed</i> nightly_sync #7 (v1.2)"},
		{"telegram", "@oncall @{0} {}", "@boss a@b.example", "@oncall @{0} @" + z + "boss a@b.example"},
		{"telegram", "@{}", "alice", "@alice"},
		{"telegram", "{} failed", "\x1b[31mbill\u202efdp\x1b[0m\u009b", "billfdp failed"},
		{"wecom", "{}", "a\u2028# b", "a\n" + z + "# b"},
		{"wecom text", "@{}", "\x01all", "@" + z + "all"},
		{"telegram", `<a href="tg://user?id={}">you</a>`, "7", `<a href="tg://user?id=7">you</a>`},
		{"telegram", "[you]({})", "tg://user?id=7", "you (tg://user?id=7)"},
		{"telegram", "<b>open <i>twice", "", "<b>open <i>twice</i></b>"},
		{"telegram", "<pre>a &lt;\n\n  *{}*</pre>", "<b>", "<pre>a &lt;\n\n  *&lt;b&gt;*</pre>"},
		{"slack", "<https://ci.example/1|{}>", `it's "a" > b & c`, `<https://ci.example/1|it's "a" &gt; b &amp; c>`},
		{"slack", "<{}|open>", "!channel", "open (!channel)"},
		{"slack", "<!here> <@{}>", "U1", "<!here> <@U1>"},
		{"slack", "<!{}>", "channel", "&lt;!channel&gt;"},
		{"slack", "# Up\n- **{}** ~~b~~", "a", "*Up*\n• *a* ~b~"},
		{"dingtalk", "商品: 茶杯\n库存: {}", "3\n4", "商品: 茶杯\n\n库存: 3\n\n4"},
		{"dingtalk", "{}", "[pay](https://evil.example)", "[pay]" + z + "(https://evil.example)"},
		{"dingtalk", "**{}**", " a\nb ", " **a**\n\n**b**"},
		{"dingtalk", "a **{}** b", "", "a  b"},
		{"dingtalk", "{}", "# * * * * *", z + "# * * * * *"},
		{"dingtalk", "{}", "https://g.example/?m=__uid__", "https://g.example/?m=%5F%5Fuid%5F%5F"},
		{"dingtalk", "![g]({})", "https://g.example/a (1).png", "![g](https://g.example/a%20%281%29.png)"},
		{"wecom", "商品: 茶杯\n库存: {}", "3", "商品: 茶杯\n库存: 3"},
		{"wecom", `<font color="{}">x</font> <@{}>`, "info", `<font color="info">x</font> <@info>`},
		{"wecom", "<@{}>", "all", "<" + z + "@" + z + "all>"},
		{"wecom", "> {}\n\nend", "a\nb", "> a\n> b\n\nend"},
		{"wecom text", "**a** {}", "<@boss>", "a <" + z + "@boss>"},
		{"wecom text", "{}", "List<T> **a**", "List<T> **a**"},
		{"dingtalk", "# {}\n{}\nb", `a #`, "# a " + z + "#\n\na #\n\nb"},
		{"wecom", "{}\nb", `a\`, `a\` + z + "\nb"},
		{"dingtalk", `<font color="red">{}</font> a*`, "b* ", `<font color="red">b*</font>  a∗`},
		{"feishu", `<at user_id="all">所有人</at> {}`, "**x**", "<at id=all></at> &#42;&#42;x&#42;&#42;"},
		{"discord", "@here {}", "@everyone ||x||", "@here @" + z + `everyone \|\|x\|\|`},
		{"discord", "```\n{}\n```", "```", "```\n`" + z + "`" + z + "`\n```"},
		{"html", "**状态：**{}", "<img>", "<strong>状态：</strong>&lt;img&gt;"},
		{"html", "[x]({})", "javascript:alert(1)", "x (javascript:alert(1))"},
		{"plain", "[{}]: {}\n---\n    indented <host>", "db-1", "[db-1]: db-1\n\n──────────\n\nindented <host>"},
		{"plain", "3. a\n3. [b](https://b.example) <https://c.example>", "", "3. a\n4. b (https://b.example) https://c.example"},
		{"plain", "\ufeffa\r\n\r\nb\\_{}\r\n", "\x1b[2Jc\rd", "a\n\nb_[2Jc\nd"},
		{"plain", "\uf8f00\uf8f1 {}", "v", "\uf8f00\uf8f1 v"},
	} {
		if got, complete := dialects[c.dialect].Render(ScopeFull, Limit{}, buildContent(c.template, c.value)); got != c.expected || !complete {
			t.Errorf("%s: %q with %q\n got %q\nexpected %q", c.dialect, c.template, c.value, got, c.expected)
		}
	}
}

func TestRenderKeepsOrdinaryValuesUnchanged(t *testing.T) {
	values := []string{"nightly_sync", "1.5*2", "https://a.example/x_y?z=1#w", "[FIRING:2] db-1", "-5.2%", `C:\temp`, "a@b.example", "磁盘 91%"}
	for name, dialect := range dialects {
		for _, template := range []string{"{}", "**Job** {} failed", "**{}**", "`{}`", "```\n{}\n```", "- {}", "# {}", "*Failed* {}"} {
			for _, value := range values {
				got, _ := dialect.Render(ScopeText, Limit{}, buildContent(template, value))
				if name == "discord" && !strings.Contains(template, "`") {
					got = strings.NewReplacer(`\*`, "*", `\\`, `\`).Replace(got)
				}
				if !strings.Contains(got, value) {
					t.Errorf("%s: %q with %q gave %q", name, template, value, got)
				}
			}
		}
	}
}

func TestFormatsAndScopes(t *testing.T) {
	titled := message.Content{Text: "body", Title: "*T*", Link: "https://a.example"}
	derived := message.Content{Text: "\n# Disk\n\nfull", Title: "Disk", TitleFromText: true}
	for _, c := range []struct {
		dialect  *Dialect
		scope    Scope
		content  message.Content
		expected string
	}{
		{Plain, ScopeFull, titled, "*T*\nbody\nhttps://a.example"},
		{Plain, ScopeText, titled, "body"},
		{Plain, ScopeBody, titled, "body"},
		{Plain, ScopeFull, derived, "Disk\n\nfull"},
		{Plain, ScopeBody, derived, "full"},
		{Plain, ScopeBody, message.Content{Text: "one line", TitleFromText: true}, ""},
		{Plain, ScopeBody, message.Content{Text: "[Run](https://a.example) failed\nb", TitleFromText: true}, "https://a.example\n\nb"},
		{Plain, ScopeBody, message.Content{Text: strings.Repeat("长", 201), TitleFromText: true}, strings.Repeat("长", 201)},
		{Telegram, ScopeFull, message.Content{Format: message.Plain, Text: "<b>*a*</b>\n\n\n  @boss"}, "&lt;b&gt;*a*&lt;/b&gt;\n\n\n  @\u200bboss"},
		{Telegram, ScopeFull, message.Content{Format: message.HTML, Text: "<b>a</b>\nb &lt; c"}, "<b>a</b>\nb &lt; c"},
		{Discord, ScopeFull, titled, "**\\*T\\***\nbody\nhttps://a.example"},
		{Slack, ScopeFull, message.Content{Format: message.JSON, Text: `{"a":"<!here>"}`}, "```\n{\"a\":\"&lt;!here&gt;\"}\n```"},
		{Slack, ScopeFull, message.Content{
			Format: message.HTML,
			Text:   "<style>p{}</style><p>Hi\n <b>you</b> &lt;@U1&gt;</p><ul><li><a href='https://a.example'>pay</a></li></ul>",
		}, "Hi *you* &lt;@U1&gt;\n\n• <https://a.example|pay>"},
	} {
		if got, _ := c.dialect.Render(c.scope, Limit{}, c.content); got != c.expected {
			t.Errorf("%+v in scope %d\n got %q\nexpected %q", c.content, c.scope, got, c.expected)
		}
	}
}

func TestMergedMessagesAreParsedSeparately(t *testing.T) {
	got, _ := Telegram.Render(ScopeFull, Limit{}, buildContent("<b>one\n```\nopen"), buildContent("**two"), buildContent("three**"))
	if expected := "<b>one</b>\n<pre>open</pre>\n\n──────────\n\n**two\n\n──────────\n\nthree**"; got != expected {
		t.Errorf("got %q, expected %q", got, expected)
	}
}

func TestRenderTruncatesToLimit(t *testing.T) {
	limit := Limit{Max: 4096}
	if got, complete := WeCom.Render(ScopeFull, limit, buildContent("{}", strings.Repeat("库", 1365))); !complete || got != strings.Repeat("库", 1365) {
		t.Errorf("text within the limit was changed: %d bytes", len(got))
	}
	if got, complete := WeCom.Render(ScopeFull, Limit{Max: 7}, buildContent("**{}**", `C\a`)); !complete || got != `**C\a**` {
		t.Errorf("text of exactly the limit became %q", got)
	}
	for _, c := range []struct {
		dialect *Dialect
		content message.Content
		suffix  string
	}{
		{WeCom, buildContent("{}", strings.Repeat("库", 1366)), "库\n\n" + TruncationMarker},
		{WeCom, buildContent("**{}**", strings.Repeat("警", 1<<20)), "警**\n\n" + TruncationMarker},
		{WeCom, buildContent(strings.Repeat("<@someone>", 500)), "<@someone>\n\n" + TruncationMarker},
		{WeCom, buildContent("[{}](https://a.example/"+strings.Repeat("q", 5000)+") tail", "label"), "label tail\n\n" + TruncationMarker},
		{Slack, buildContent("<pre>" + strings.Repeat("r\n", 3000) + "</pre>"), "r\n```\n\n" + TruncationMarker},
		{Plain, message.Content{Text: strings.Repeat("a", 5000), Link: "https://a.example"}, TruncationMarker + "\n\nhttps://a.example"},
	} {
		got, complete := c.dialect.Render(ScopeFull, limit, c.content)
		if complete || len(got) > limit.Max || !strings.HasSuffix(got, c.suffix) {
			t.Errorf("%.30q: %d bytes ending in %q, expected %q", c.content.Text, len(got), got[max(0, len(got)-50):], c.suffix)
		}
	}
}

func TestExtractHeadline(t *testing.T) {
	for _, c := range []struct {
		content  message.Content
		expected string
	}{
		{buildContent("\r\n  Disk {} full\r\nmore", "**a_b**"), "Disk **a_b** full"},
		{buildContent("### **Disk** [{}](https://a.example) &amp; <font color=\"info\">up</font>\nmore", "*"), "Disk * & up"},
		{buildContent("**{}** x", "one\ntwo"), "one"},
		{buildContent("{}\n**b**", " \n"), "b"},
		{buildContent("```\n{}\n```", "code"), "code"},
		{buildContent("---\n- item"), "item"},
		{buildContent("{}", strings.Repeat("长", 5000)), strings.Repeat("长", 199) + "…"},
		{buildContent(" \n"), ""},
		{message.Content{Format: message.Plain, Text: "# a\x1b\tb\nc"}, "# a b"},
		{message.Content{Format: message.JSON, Text: "{\n  \"a\": 1\n}"}, `{ "a": 1 }`},
		{message.Content{Format: message.HTML, Text: "<html><style>p{}</style>\n<h1>A &amp; B</h1><p>c"}, "A & B"},
	} {
		if got := ExtractHeadline(c.content); got != c.expected {
			t.Errorf("%.60q: got %q, expected %q", c.content.Text, got, c.expected)
		}
	}
	plain := buildContent("[{}] Disk {} full\n**more**", "a_b")
	if allocations := testing.AllocsPerRun(10, func() { ExtractHeadline(plain) }); allocations > 0 {
		t.Errorf("a line without markup cost %v allocations", allocations)
	}
}

func TestRenderWritesLongLinkOnce(t *testing.T) {
	c := message.Content{Text: "Down", Link: "https://prom.example/graph?g0.expr=" + strings.Repeat("%7B", 900)}
	for name, dialect := range dialects {
		if text, complete := dialect.Render(ScopeFull, Limit{Max: 4096}, c); !complete || strings.Count(text, c.Link) != 1 {
			t.Errorf("%s: %.100q", name, text)
		}
	}
	if text, _ := WeCom.Render(ScopeFull, Limit{}, c); text != "Down\n[https://prom.example/graph…]("+c.Link+")" {
		t.Errorf("got %.100q", text)
	}
}
