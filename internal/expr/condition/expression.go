package condition

import (
	"fmt"
	"regexp"
	"strconv"
)

var (
	expressionSyntax = regexp.MustCompile(`^\s*([^=!<>~]*[^=!<>~\s])\s*(==|=~|!~|!=|>=|<=|=|>|<)\s*(.*?)\s*$`)
	operatorSymbols  = map[string]string{"eq": "=", "ne": "!=", "gt": ">", "gte": ">=", "lt": "<", "lte": "<=", "matches": "=~", "not_matches": "!~"}
)

// ParseExpression parses the one-line form of a condition: a field, an operator's symbol and a value, which may be quoted.
func ParseExpression(expression string) (Spec, error) {
	parts := expressionSyntax.FindStringSubmatch(expression)
	if parts == nil {
		return Spec{}, fmt.Errorf("%q is not a condition such as host=db-2, price>100 or name=~^db", expression)
	}
	spec := Spec{Field: parts[1], Op: "eq", Value: parts[3]}
	for op, symbol := range operatorSymbols {
		if symbol == parts[2] {
			spec.Op = op
		}
	}
	if unquoted, err := strconv.Unquote(parts[3]); err == nil {
		spec.Value = unquoted
	}
	return spec, nil
}

// GetOperatorSymbol returns the symbol that [ParseExpression] reads as op, or "" if op has none.
func GetOperatorSymbol(op string) string { return operatorSymbols[op] }
