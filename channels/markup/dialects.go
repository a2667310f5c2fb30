package markup

import "regexp"

const (
	textRule      = "──────────"
	tagStartChars = "/@!?#:abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
)

var (
	markdownLink    = tag{"[", "]({url})"}
	markdownHeading = tag{"{#} ", ""}
	markdownQuote   = tag{"> ", ""}
	markdownFence   = tag{"```\n", "\n```"}
	markdownBlocks  = regexp.MustCompile(`^(?:>|-#|(?:#+|[-+*]|\d+[.)]|[-=_*][-=_* \t]*)(?:\s|$))`)
	plainLink       = tag{"", " ({url})"}
	htmlLink        = tag{`<a href="{url}">`, "</a>"}
	fontColor       = tag{`<font color="{color}">`, "</font>"}

	// homoglyphs replace delimiters in dialects that document no escape syntax.
	homoglyphs = map[rune]string{'*': "∗", '_': zeroWidthSpace + "_" + zeroWidthSpace, '~': "∼", '`': "ˋ"}

	weComMentions = regexp.MustCompile(`^<@[^\s<>]+>$`)
	atAll         = regexp.MustCompile(`^\W@(?:all\b|所有人)`)
	atEveryone    = regexp.MustCompile(`^.@(?:everyone|here|channel)`)
)

// Plain is text with no markup at all.
var Plain = &Dialect{
	tags:      map[style]tag{link: plainLink, quote: markdownQuote},
	rule:      textRule,
	bareLinks: true,
}

// SMS is like Plain, but adds only GSM-7 characters. A single other one would double the number of billed segments.
var SMS = &Dialect{tags: Plain.tags, rule: "---", bareLinks: true, avoidsTypography: true}

// HTML is a fragment for the body of a mail.
var HTML = &Dialect{
	tags: map[style]tag{
		heading: newHTMLTag("h{level}"), quote: newHTMLTag("blockquote"), block: newHTMLTag("pre"),
		bold: newHTMLTag("strong"), italic: newHTMLTag("em"), underline: newHTMLTag("u"), strike: newHTMLTag("del"),
		code: newHTMLTag("code"), link: htmlLink, image: {`<img src="{url}" alt="`, `">`}, color: fontColor,
	},
	maxHeadingLevel: 6,
	multiline:       lineStyles,
	newline:         "<br>\n",
	indent:          "&nbsp;",
	bullet:          "• ",
	rule:            "<hr>",
	hasTables:       true,
	escapeEntities:  true,
}

// DingTalk is the markdown message of a DingTalk robot, where a single line break would vanish.
var DingTalk = &Dialect{
	tags: map[style]tag{
		heading: markdownHeading, quote: markdownQuote, bold: newSymmetricTag("**"), italic: newSymmetricTag("*"),
		code: newSymmetricTag("`"), link: markdownLink, image: {"![", "]({url})"}, color: fontColor,
	},
	maxHeadingLevel: 6,
	newline:         "\n\n",
	rule:            "---",
	bareMention:     dingTalkMention,
	tagStart:        tagStartChars,
	markdown:        true,
	delimiters:      homoglyphs,
	lineStart:       markdownBlocks,
}

var dingTalkMention = regexp.MustCompile(`^\W@(?:all\b|所有人|\+?\d[\d-]{6})`)

// DingTalkText is the text message of a DingTalk robot.
var DingTalkText = &Dialect{tags: Plain.tags, bareLinks: true, rule: textRule, bareMention: dingTalkMention}

// WeCom is the markdown message of a WeCom robot.
var WeCom = &Dialect{
	tags: map[style]tag{
		heading: markdownHeading, quote: markdownQuote, bold: newSymmetricTag("**"),
		code: newSymmetricTag("`"), link: markdownLink, color: fontColor,
	},
	maxHeadingLevel: 6,
	rule:            textRule,
	mentions:        weComMentions,
	bareMention:     atAll,
	tagStart:        tagStartChars,
	markdown:        true,
	delimiters:      homoglyphs,
	lineStart:       markdownBlocks,
}

// WeComText is the text message of a WeCom robot, in which <@user> still notifies.
var WeComText = &Dialect{tags: Plain.tags, bareLinks: true, rule: textRule, mentions: weComMentions, bareMention: atAll, tagStart: "@"}

// WeComAppText is the text message of a WeCom application, which also parses <a href>.
var WeComAppText = &Dialect{tags: Plain.tags, bareLinks: true, rule: textRule, bareMention: atAll, tagStart: "@aA"}

// Feishu is the markdown element of a Feishu card, schema 2.0.
var Feishu = &Dialect{
	tags: map[style]tag{
		heading: markdownHeading, quote: markdownQuote, block: markdownFence, bold: newSymmetricTag("**"),
		italic: newSymmetricTag("*"), strike: newSymmetricTag("~~"), code: newSymmetricTag("`"), link: markdownLink, color: fontColor,
	},
	maxHeadingLevel: 6,
	multiline:       block,
	newline:         "\n\n",
	rule:            "---",
	mentions:        regexp.MustCompile(`^<at (?:user_)?(id|ids|email)=["']?([\w.@,+-]+)["']?>[^<>]*</at>$`),
	mentionTemplate: "<at $1=$2></at>", // also normalizes the syntax of text messages
	tagStart:        tagStartChars,
	markdown:        true,
	delimiters:      map[rune]string{'*': "&#42;", '_': "&#95;", '~': "&#126;", '`': "&#96;"},
	lineStart:       markdownBlocks,
}

// FeishuText is the text message of Feishu, which also parses mention tags and Markdown links.
var FeishuText = &Dialect{tags: Plain.tags, bareLinks: true, rule: textRule, tagStart: tagStartChars, markdown: true}

// Slack is Slack's mrkdwn.
var Slack = &Dialect{
	tags: map[style]tag{
		quote: markdownQuote, block: markdownFence, bold: newSymmetricTag("*"), italic: newSymmetricTag("_"),
		strike: newSymmetricTag("~"), code: newSymmetricTag("`"), link: {"<{url}|", ">"},
	},
	multiline:      block,
	bullet:         "• ",
	rule:           textRule,
	mentions:       regexp.MustCompile(`^<[@!#][^<>]+>$`),
	bareMention:    atEveryone,
	escapeEntities: true,
	delimiters:     map[rune]string{'*': "∗", '_': "ˍ", '~': "∼", '`': "ˋ"},
	lineStart:      regexp.MustCompile(`^>`),
}

// SlackText is a Slack string in which links and mentions are parsed, but no emphasis.
var SlackText = &Dialect{bareMention: atEveryone, escapeEntities: true}

// Telegram is the HTML parse mode of Telegram's Bot API.
var Telegram = &Dialect{
	tags: map[style]tag{
		quote: newHTMLTag("blockquote"), block: newHTMLTag("pre"), bold: newHTMLTag("b"), italic: newHTMLTag("i"),
		underline: newHTMLTag("u"), strike: newHTMLTag("s"), spoiler: newHTMLTag("tg-spoiler"),
		code: newHTMLTag("code"), link: htmlLink,
	},
	multiline:           quote | block | bold | italic | underline | strike | spoiler | code,
	bullet:              "• ",
	rule:                textRule,
	bareMention:         regexp.MustCompile(`^\W@\w`),
	escapeEntities:      true,
	limitExcludesMarkup: true,
	isLinkSupported:     isTelegramLink,
	maxEntities:         100,
}

// TelegramText is a Telegram message without a parse mode, in which @name still notifies.
var TelegramText = &Dialect{bareMention: Telegram.bareMention}

// Discord is the Markdown of a Discord message.
var Discord = &Dialect{
	tags: map[style]tag{
		heading: markdownHeading, quote: markdownQuote, block: markdownFence, bold: newSymmetricTag("**"),
		italic: newSymmetricTag("*"), underline: newSymmetricTag("__"), strike: newSymmetricTag("~~"), spoiler: newSymmetricTag("||"),
		code: newSymmetricTag("`"), link: markdownLink,
	},
	maxHeadingLevel: 3,
	multiline:       block,
	rule:            textRule,
	mentions:        regexp.MustCompile(`^<(?:@[!&]?\d+|#\d+|a?:\w+:\d+|t:\d+(?::\w)?)>$`),
	bareMention:     atEveryone,
	tagStart:        tagStartChars,
	markdown:        true,
	delimiters:      map[rune]string{'*': `\*`, '_': `\_`, '~': `\~`, '`': "\\`", '|': `\|`, '\\': `\\`},
	bareLinks:       true, // Discord rejects a masked link whose label is a URL
	eagerDelimiters: true,
	lineStart:       markdownBlocks,
}

// anyMention matches a mention of a user or a group, including Zulip's @**name**.
var anyMention = regexp.MustCompile(`^\W@[\w*]`)

// GuardedText is plain text for a provider that still parses tags, Markdown links or mentions in it.
var GuardedText = &Dialect{tags: Plain.tags, bareLinks: true, rule: textRule, bareMention: anyMention, tagStart: tagStartChars, markdown: true}

// CommonMarkdown is the Markdown of Mattermost and Zulip. Zulip has no backslash escapes.
var CommonMarkdown = &Dialect{
	tags: map[style]tag{
		quote: markdownQuote, block: markdownFence, bold: newSymmetricTag("**"), italic: newSymmetricTag("*"),
		strike: newSymmetricTag("~~"), code: newSymmetricTag("`"), link: markdownLink,
	},
	multiline:   block,
	rule:        textRule,
	bareMention: anyMention,
	tagStart:    tagStartChars,
	markdown:    true,
	delimiters:  homoglyphs,
	lineStart:   markdownBlocks,
}

// BasicMarkdown is the Markdown that Rocket.Chat and a Teams card have in common.
var BasicMarkdown = &Dialect{
	tags:        map[style]tag{bold: newSymmetricTag("**"), link: markdownLink},
	rule:        textRule,
	bareMention: anyMention,
	tagStart:    tagStartChars,
	markdown:    true,
	delimiters:  homoglyphs,
	lineStart:   markdownBlocks,
}

// GoogleChat is the text message of Google Chat, whose delimiters are Slack's but which has no entities.
var GoogleChat = &Dialect{
	tags: map[style]tag{
		block: markdownFence, bold: newSymmetricTag("*"), italic: newSymmetricTag("_"), strike: newSymmetricTag("~"), code: newSymmetricTag("`"), link: plainLink,
	},
	multiline:  block,
	bullet:     "• ",
	rule:       textRule,
	bareLinks:  true,
	tagStart:   tagStartChars,
	delimiters: Slack.delimiters,
}
