package template

import (
	"slices"
	"strconv"
	"strings"
	"text/template/parse"
	"time"

	"github.com/tidings/tidings/internal/expr/fields"
)

func newLiteral(value any) expression { return func(*renderer, any) any { return value } }

// compilePipeline compiles the commands of pipe and the assignment of their result.
func (c *compiler) compilePipeline(pipe *parse.PipeNode) expression {
	commands := c.compileCommands(pipe)
	slots := c.declareVariables(pipe)
	if len(slots) == 0 {
		return commands
	}
	return func(r *renderer, dot any) any {
		value := commands(r, dot)
		r.vars[r.frame+slots[0]] = value
		return value
	}
}

func (c *compiler) compileCommands(pipe *parse.PipeNode) expression {
	var result expression
	for _, command := range pipe.Cmds {
		result = c.compileCommand(command.Args[0], command.Args[1:], result)
	}
	position := pipe.Position()
	return func(r *renderer, dot any) any {
		r.position = position
		return result(r, dot)
	}
}

// declareVariables returns the slots of the variables that pipe declares or assigns.
func (c *compiler) declareVariables(pipe *parse.PipeNode) (slots []int) {
	for _, variable := range pipe.Decl {
		if !pipe.IsAssign {
			c.scope = append(c.scope, variable.Ident[0])
			c.current.variables = max(c.current.variables, len(c.scope))
		}
		slots = append(slots, c.resolveSlot(variable.Ident[0]))
	}
	return slots
}

func (c *compiler) resolveSlot(name string) int {
	for slot, declared := range slices.Backward(c.scope) {
		if declared == name {
			return slot
		}
	}
	abortf("the variable %s is not defined", name)
	return 0
}

// compileCommand compiles head with its arguments. piped is the previous command of the pipeline, or nil.
func (c *compiler) compileCommand(head parse.Node, args []parse.Node, piped expression) expression {
	c.position = head.Position()
	if name, ok := head.(*parse.IdentifierNode); ok {
		return c.compileCall(name.Ident, args, piped)
	}
	receiver, path := c.compileOperand(head)
	if len(args) == 0 && piped == nil {
		return compileFieldPath(receiver, path)
	}
	if last := len(path) - 1; last >= 0 {
		owner, method, arguments := compileFieldPath(receiver, path[:last]), path[last], c.compileArguments(args)
		if piped != nil {
			arguments = append(arguments, piped)
		}
		switch {
		case method == "Format":
			return bindHelper("date", helpers["date"], append(arguments, owner), nil)
		case method == "Remove":
			return bindHelper("omit", helpers["omit"], append([]expression{owner}, arguments...), nil)
		case timeMethods[method] != nil:
			return bindHelper(method, timeMethods[method], append(arguments, owner), nil)
		}
	}
	abortf("%s is not a helper, so it takes no arguments", head)
	return nil
}

// compileOperand compiles node to a receiver and the field path that follows it.
func (c *compiler) compileOperand(node parse.Node) (receiver expression, path []string) {
	dot := func(_ *renderer, dot any) any { return dot }
	switch node := node.(type) {
	case *parse.DotNode:
		return dot, nil
	case *parse.FieldNode:
		return dot, node.Ident
	case *parse.VariableNode:
		slot := c.resolveSlot(node.Ident[0])
		return func(r *renderer, _ any) any { return r.vars[r.frame+slot] }, node.Ident[1:]
	case *parse.ChainNode:
		return c.compileCommand(node.Node, nil, nil), node.Field
	case *parse.PipeNode:
		return c.compilePipeline(node), nil
	case *parse.StringNode:
		return newLiteral(constant(node.Text)), nil
	case *parse.BoolNode:
		return newLiteral(node.True), nil
	case *parse.NumberNode:
		return newLiteral(convertNumberNode(node)), nil
	default:
		return newLiteral(nil), nil
	}
}

// convertNumberNode preserves a literal's text if it is valid JSON, and converts Go-only syntax (0x1F, 1_000, 'a').
func convertNumberNode(node *parse.NumberNode) fields.Number {
	switch {
	case fields.CheckJSON([]byte(node.Text)) == nil:
		return fields.Number(node.Text)
	case node.IsInt:
		return fields.NumberFromInt(node.Int64)
	case !node.IsFloat:
		abortf("%s is not a real number", node.Text)
	}
	return fields.Number(strconv.FormatFloat(node.Float64, 'f', -1, 64))
}

// compileFieldPath returns an expression that resolves path, or yields nil if any segment is missing.
func compileFieldPath(receiver expression, path []string) expression {
	if len(path) == 0 {
		return receiver
	}
	return func(r *renderer, dot any) any {
		value := receiver(r, dot)
		r.chargeSteps(len(path))
		for _, name := range path {
			value = r.lookupChild(value, name)
		}
		r.countField(value)
		if value == nil && r.missing != nil {
			r.missing[strings.Join(path, ".")] = true
		}
		return value
	}
}

// lookupChild returns the field name of parent, or else the result of the emulated Go method of that name.
func (r *renderer) lookupChild(parent any, name string) any {
	switch value := fields.LookupChild(parent, name).(type) {
	case nil:
	case time.Time:
		if _, top := parent.(*fields.Set); top {
			return value.In(r.zone)
		}
		return value
	default:
		return value
	}
	if name == "" || name[0] < 'A' || name[0] > 'Z' {
		return nil
	}
	switch parent.(type) {
	case time.Time, string:
		return r.callTimeMethod(parent, name)
	default:
		return r.lookupAlertField(parent, name)
	}
}
