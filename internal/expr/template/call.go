package template

import (
	"fmt"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"text/template/parse"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/shopspring/decimal"

	"github.com/tidings/tidings/internal/expr/fields"
)

// taggedValue is the type of a parameter that keeps its string tag, for helpers that return it unchanged.
type taggedValue any

// converters convert a value to a helper's parameter type. A nil result means a missing number, and makes the call
// return nil.
var converters = map[reflect.Type]func(*renderer, any) any{
	reflect.TypeFor[string]():          func(r *renderer, v any) any { return r.toText(v) },
	reflect.TypeFor[int]():             func(r *renderer, v any) any { return r.toInt(v) },
	reflect.TypeFor[bool]():            func(r *renderer, v any) any { return r.isTruthy(v) },
	reflect.TypeFor[[]any]():           func(r *renderer, v any) any { return r.toItems(v) },
	reflect.TypeFor[any]():             func(_ *renderer, v any) any { return unwrapValue(v) },
	reflect.TypeFor[taggedValue]():     func(_ *renderer, v any) any { return v },
	reflect.TypeFor[[]fields.Member](): func(r *renderer, v any) any { return r.toMembers(v) },
	reflect.TypeFor[decimal.Decimal](): func(r *renderer, v any) any {
		if isBlank(v) {
			return nil
		}
		return r.requireNumber(v)
	},
}

// constantParsers handle parameter types that are expensive to parse. Literals are parsed once, at compile time.
var constantParsers = map[reflect.Type]func(string) any{
	reflect.TypeFor[*regexp.Regexp](): func(text string) any { return compileRegex(text) },
	reflect.TypeFor[*time.Location](): func(text string) any { return loadZone(text) },
}

// parseSteps is the fixed cost of running one of constantParsers at render time.
const parseSteps = 1000

func (c *compiler) compileArguments(nodes []parse.Node) []expression {
	return mapSlice(nodes, func(node parse.Node) expression { return c.compileCommand(node, nil, nil) })
}

// compileCall compiles a helper call. piped is the previous command of the pipeline, or nil.
func (c *compiler) compileCall(name string, nodes []parse.Node, piped expression) expression {
	args := c.compileArguments(nodes)
	switch {
	case piped != nil && (name == "round" || name == "number"): // so that both round .x 1 and .x | round 1 work
		args, nodes = slices.Insert(args, 0, piped), nil
	case piped != nil:
		args = append(args, piped)
	}
	return bindHelper(name, helpers[name], args, nodes)
}

// bindHelper binds a helper to args. nodes holds the syntax nodes of the leading arguments. The helper's Go signature
// determines the argument count and types.
func bindHelper(name string, function any, args []expression, nodes []parse.Node) expression {
	helper := reflect.ValueOf(function)
	signature := helper.Type()
	implicitCount := 0 // 1 if the first parameter is the *renderer
	if signature.NumIn() > 0 && signature.In(0) == reflect.TypeFor[*renderer]() {
		implicitCount = 1
	}
	checkArgumentCount(name, signature, implicitCount, len(args))
	if name == "and" || name == "or" {
		return compileShortCircuit(args, name == "or")
	}

	parameters := make([]parameter, len(args))
	for i := range args {
		paramType := signature.In(min(implicitCount+i, signature.NumIn()-1))
		if signature.IsVariadic() && implicitCount+i >= signature.NumIn()-1 {
			paramType = paramType.Elem()
		}
		var node parse.Node
		if i < len(nodes) {
			node = nodes[i]
		}
		parameters[i] = parameter{paramType, selectConverter(paramType, node)}
	}
	return func(r *renderer, dot any) any {
		var buffer [5]reflect.Value
		in := append(buffer[:0], reflect.ValueOf(r))[:implicitCount]
		for i, arg := range args {
			value := arg(r, dot)
			r.helper = name
			value = parameters[i].convert(r, value)
			r.helper = ""
			switch paramType := parameters[i].paramType; {
			case value != nil:
				in = append(in, reflect.ValueOf(value))
			case paramType.Kind() == reflect.Interface:
				in = append(in, reflect.Zero(paramType))
			default:
				return nil
			}
		}
		r.helper = name
		r.chargeSteps(callSteps + len(in))
		result := r.normalizeResult(helper.Call(in)[0].Interface())
		r.helper = ""
		return result
	}
}

type parameter struct {
	paramType reflect.Type
	convert   func(*renderer, any) any
}

func checkArgumentCount(name string, signature reflect.Type, implicitCount, actual int) {
	expected, bound := signature.NumIn()-implicitCount, ""
	if signature.IsVariadic() {
		expected, bound = expected-1, "at least "
	}
	if actual == expected || actual > expected && signature.IsVariadic() {
		return
	}
	abortf("%s takes %s%s, not %d", name, bound, english.Plural(expected, "argument", ""), actual)
}

func selectConverter(paramType reflect.Type, node parse.Node) func(*renderer, any) any {
	parseText, hasParser := constantParsers[paramType]
	if !hasParser {
		return converters[paramType]
	}
	if text, isConstant := node.(*parse.StringNode); isConstant {
		parsed := parseText(text.Text)
		return func(*renderer, any) any { return parsed }
	}
	return func(r *renderer, value any) any {
		text := r.toText(value)
		r.chargeSteps(parseSteps + len(text)*callSteps)
		return parseText(text)
	}
}

// compileShortCircuit yields the first argument whose truth value equals stopValue, or else the last one.
func compileShortCircuit(args []expression, stopValue bool) expression {
	return func(r *renderer, dot any) (value any) {
		for _, arg := range args {
			r.chargeSteps(1)
			if value = arg(r, dot); r.isTruthy(value) == stopValue {
				break
			}
		}
		return value
	}
}

// normalizeResult converts a helper's return value to a template value, and enforces the size and step limits.
func (r *renderer) normalizeResult(value any) any {
	switch typed := value.(type) {
	case int:
		return fields.NumberFromInt(int64(typed))
	case decimal.Decimal:
		return fields.Number(typed.String())
	case []string:
		items := make([]any, len(typed))
		for i, item := range typed {
			items[i] = item
		}
		return r.normalizeResult(items)
	case []any:
		r.chargeSteps(len(typed))
		value = fields.NewList(typed)
		r.checkSize(fields.EstimateSize(value) / 2) // the estimate for a constructed list is high
	case []fields.Member:
		r.chargeSteps(len(typed))
		value = fields.NewObject(typed)
		r.checkSize(fields.EstimateSize(value) / 2)
	case string, jsonText, urlText, markdownText:
		size := fields.EstimateSize(unwrapValue(typed))
		r.chargeSteps(size / bytesPerStep)
		r.checkSize(size)
	}
	return value
}

// toInt converts a count or an index, clamped to the int32 range. A blank value is 0.
func (r *renderer) toInt(value any) int {
	if isBlank(value) {
		return 0
	}
	if n, err := strconv.ParseInt(r.toText(value), 10, 32); err == nil {
		return int(n)
	}
	limit := decimal.NewFromInt(math.MaxInt32)
	return int(decimal.Min(decimal.Max(r.requireNumber(value), limit.Neg()), limit).IntPart())
}

// toItems converts value to a list. A non-list becomes one element, like a form field that is sent once.
func (r *renderer) toItems(value any) []any {
	switch value := unwrapValue(value).(type) {
	case nil:
		return []any{}
	case *fields.List:
		r.chargeSteps(len(value.Items()))
		return value.Items()
	default:
		return []any{value}
	}
}

// toMembers returns an object's members sorted by key, or an empty slice for any other value.
func (r *renderer) toMembers(value any) []fields.Member {
	object, ok := unwrapValue(value).(*fields.Object)
	if !ok {
		return []fields.Member{}
	}
	r.chargeSteps(len(object.Members()))
	return object.SortedMembers()
}

// quoteValue returns value truncated and quoted, for an error message.
func (r *renderer) quoteValue(value any) string {
	return fmt.Sprintf("%q", abbreviateText(40, r.toText(value)))
}
