package template

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"text/template/parse"

	"github.com/tidings/tidings/internal/expr/fields"
)

// A template compiles to closures: statements write output, and expressions return values.
type (
	statement  func(r *renderer, dot any) controlFlow
	expression func(r *renderer, dot any) any
)

// controlFlow is a statement's signal to the enclosing loop.
type controlFlow int

const (
	flowNormal controlFlow = iota
	flowContinue
	flowBreak
)

// compiledTemplate is the main template, or one declared with {{define}}.
type compiledTemplate struct {
	body      statement
	variables int
}

type compiler struct {
	templates map[string]*compiledTemplate
	current   *compiledTemplate
	scope     []string // the visible variables; each index is the variable's slot in the frame
	nesting   int
	position  parse.Pos

	allowsIncludes bool
	includes       []string
}

// mainName is the main template's name, chosen not to collide with a {{define}} name.
const mainName = "\x00"

// compile sets l.main, l.definitions and l.includes from l.source.
func (l *Line) compile(allowsIncludes bool) (err error) {
	trees, err := parse.Parse(mainName, l.source, "", "", helpers)
	if err != nil {
		reason := strings.TrimPrefix(err.Error(), "template: ")
		return errors.New(strings.ReplaceAll(reason, mainName+":", "line ") + findSyntaxHint(reason))
	}
	c := compiler{templates: make(map[string]*compiledTemplate, len(trees)), allowsIncludes: allowsIncludes}
	defer func() {
		if recovered := recover(); recovered != nil {
			err = convertPanic(recovered, l.source, c.position, "")
		}
	}()
	for name := range trees {
		c.templates[name] = &compiledTemplate{variables: 1}
	}
	for name, tree := range trees {
		c.current, c.scope = c.templates[name], []string{"$"}
		c.current.body = c.compileList(tree.Root)
	}
	slices.Sort(c.includes)
	l.main, l.definitions, l.includes = c.templates[mainName], c.templates, slices.Compact(c.includes)
	if len(trees) > 1 && parse.IsEmptyTree(trees[mainName].Root) {
		l.selectEntryPoint()
	}
	return nil
}

// selectEntryPoint handles a template that only has {{define}} blocks, as in a file from Alertmanager.
func (l *Line) selectEntryPoint() {
	names := slices.Sorted(maps.Keys(l.definitions))[1:] // mainName sorts first
	if len(names) == 1 {
		l.main = l.definitions[names[0]]
		return
	}
	l.entryPointErr = fmt.Errorf(`has only the define blocks %q; add {{template "NAME" .}} at the end, with the name of the one to send`, names)
	l.main = &compiledTemplate{variables: 1, body: func(*renderer, any) controlFlow {
		abortf("%s", l.entryPointErr)
		return flowNormal
	}}
}

// syntaxHints maps parse errors caused by other languages' syntax to the equivalent template syntax.
var syntaxHints = []struct {
	reason *regexp.Regexp
	hint   string
}{
	{regexp.MustCompile(`bad character U\+002D`), `for a key with a dash, write index .labels "app-name"`},
	{regexp.MustCompile(`bad character U\+005B|unexpected "\.\d`), `for an element of a list, write (index .alerts 0).status`},
	{regexp.MustCompile(`unexpected "[=!<>]" in operand`), `to compare, write eq .status "firing" or lt .stock 3`},
	{regexp.MustCompile(`function "routeLabels" not defined`), `there are no routes; write the value, or use .CommonLabels`},
	{regexp.MustCompile(`function "humanize" not defined`), `write number or round`},
	{regexp.MustCompile(`function "humanize1024" not defined`), `write bytes`},
	{regexp.MustCompile(`function "humanizePercentage" not defined`), `write percent`},
	{regexp.MustCompile(`function "humanizeTimestamp" not defined`), `write datetime`},
	{regexp.MustCompile(`function "split" not defined`), `write splitList, and index for an element`},
	{regexp.MustCompile(`function "(env|expandenv)" not defined`), `templates cannot read the environment; a catalog file can, with ${NAME}`},
	{regexp.MustCompile(`undefined variable "\$(labels|value)"`), `$labels and $value belong to Prometheus rules; inside range .Alerts, write .Labels or .Annotations`},
	{regexp.MustCompile(`function ".*" not defined`), `it is not a helper name, and a field begins with a dot`},
}

func findSyntaxHint(reason string) string {
	for _, entry := range syntaxHints {
		if entry.reason.MatchString(reason) {
			return "; " + entry.hint
		}
	}
	return ""
}

func (c *compiler) compileList(list *parse.ListNode) statement {
	var statements []statement
	if list != nil {
		for _, node := range list.Nodes {
			statements = append(statements, c.compileStatement(node))
		}
	}
	return func(r *renderer, dot any) controlFlow {
		r.chargeSteps(1 + len(statements))
		for _, statement := range statements {
			if flow := statement(r, dot); flow != flowNormal {
				return flow
			}
		}
		return flowNormal
	}
}

func (c *compiler) compileStatement(node parse.Node) statement {
	c.position = node.Position()
	switch node := node.(type) {
	case *parse.TextNode:
		text := string(node.Text)
		return func(r *renderer, _ any) controlFlow {
			r.out.writeMarkup(text)
			return flowNormal
		}
	case *parse.ActionNode:
		value, prints := c.compilePipeline(node.Pipe), len(node.Pipe.Decl) == 0
		formats := isFormatting(node.Pipe)
		return func(r *renderer, dot any) controlFlow {
			before := r.keyUsage
			if value := value(r, dot); prints {
				r.countOutput(value, formats, before)
				r.printValue(value)
			}
			return flowNormal
		}
	case *parse.IfNode:
		return c.compileBranch(&node.BranchNode)
	case *parse.WithNode:
		return c.compileBranch(&node.BranchNode)
	case *parse.RangeNode:
		return c.compileRange(node)
	case *parse.TemplateNode:
		return c.compileTemplateCall(node)
	case *parse.BreakNode:
		return func(*renderer, any) controlFlow { return flowBreak }
	case *parse.ContinueNode:
		return func(*renderer, any) controlFlow { return flowContinue }
	default:
		abortf("%s is not supported", node)
		return nil
	}
}

// endScope truncates the scope to its first size variables.
func (c *compiler) endScope(size int) { c.scope = c.scope[:size] }

func (c *compiler) compileBranch(node *parse.BranchNode) statement {
	defer c.endScope(len(c.scope))
	test, setsDot := c.compilePipeline(node.Pipe), node.NodeType == parse.NodeWith
	then, otherwise := c.compileBlock(node.List), c.compileBlock(node.ElseList)
	hasElse := node.ElseList != nil
	return func(r *renderer, dot any) controlFlow {
		value := test(r, dot)
		isTrue := r.isTruthy(value)
		r.countTest(value, isTrue, hasElse)
		switch {
		case !isTrue:
			return otherwise(r, dot)
		case setsDot:
			return then(r, value)
		default:
			return then(r, dot)
		}
	}
}

func (c *compiler) compileBlock(list *parse.ListNode) statement {
	defer c.endScope(len(c.scope))
	if c.nesting++; c.nesting > maxNesting {
		abortf("if, with and range nest more than %d deep", maxNesting)
	}
	defer func() { c.nesting-- }()
	return c.compileList(list)
}

func (c *compiler) compileRange(node *parse.RangeNode) statement {
	defer c.endScope(len(c.scope))
	collection := c.compileCommands(node.Pipe)
	slots := c.declareVariables(node.Pipe)
	body, otherwise := c.compileBlock(node.List), c.compileBlock(node.ElseList)
	return func(r *renderer, dot any) controlFlow {
		value := unwrapValue(collection(r, dot))
		iterationCount, element := r.iterateElements(value)
		if iterationCount <= 0 {
			for _, slot := range slots {
				r.vars[r.frame+slot] = value
			}
			return otherwise(r, dot)
		}
		for i := range iterationCount {
			key, value := element(i)
			switch len(slots) {
			case 1:
				r.vars[r.frame+slots[0]] = value
			case 2:
				if key == nil {
					key = fields.NumberFromInt(int64(i))
				}
				r.vars[r.frame+slots[0]], r.vars[r.frame+slots[1]] = key, value
			}
			if body(r, value) == flowBreak {
				break
			}
		}
		return flowNormal
	}
}

// iterateElements returns the length of a range operand and an accessor. The key is nil except for objects.
func (r *renderer) iterateElements(value any) (count int, element func(int) (key, value any)) {
	switch value := value.(type) {
	case *fields.List:
		items := value.Items()
		return len(items), func(i int) (any, any) { return nil, items[i] }
	case *fields.Object:
		members := value.SortedMembers()
		return len(members), func(i int) (any, any) { return members[i].Key, members[i].Value }
	}
	if _, isNumber := fields.ToDecimal(value); !isNumber && !isBlank(value) {
		abortf("range needs a list, an object or a count, not %s", r.quoteValue(value))
	}
	return r.toInt(value), func(i int) (any, any) {
		r.chargeSteps(1)
		return nil, fields.NumberFromInt(int64(i))
	}
}

func (c *compiler) compileTemplateCall(node *parse.TemplateNode) statement {
	name, call := node.Name, (*renderer).callDefinition
	if c.templates[name] == nil {
		if !c.allowsIncludes || name == "" {
			abortf("no template %q is defined here", name)
		}
		c.includes, call = append(c.includes, name), (*renderer).includeTemplate
	}
	argument := newLiteral(nil)
	if node.Pipe != nil {
		argument = c.compilePipeline(node.Pipe)
	}
	return func(r *renderer, dot any) controlFlow {
		call(r, name, argument(r, dot))
		return flowNormal
	}
}
