package condition

import (
	"errors"
	"math/big"
	"reflect"
	"regexp"
	"strconv"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
)

// A number in a condition is a CEL int if it is whole and fits, and a fraction
// otherwise. Each value thus has one form, and CEL's own == and `in` are exact.

// maxDigits bounds a number's length and exponent, and with them the work it can cause.
const maxDigits = 400

var errRange = errors.New("a number has too many digits to be compared exactly")

var decimal = regexp.MustCompile(`^-?(?:\d+\.?\d*|\.\d+)(?:[eE]([-+]?\d+))?$`)

func parseNumber(text string) (ref.Val, error) {
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return types.Int(n), nil
	}
	if len(text) > maxDigits {
		return nil, errRange
	}
	parts := decimal.FindStringSubmatch(text)
	if parts == nil {
		return nil, errors.New("not a number")
	}
	if parts[1] != "" {
		if exponent, err := strconv.Atoi(parts[1]); err != nil || exponent > maxDigits || exponent < -maxDigits {
			return nil, errRange
		}
	}
	r, ok := new(big.Rat).SetString(text)
	if !ok {
		return nil, errRange
	}
	return number(r), nil
}

func number(r *big.Rat) ref.Val {
	if r.IsInt() && r.Num().IsInt64() {
		return types.Int(r.Num().Int64())
	}
	return fraction{r}
}

// rational gives a number's value, or nil for anything else.
func rational(v ref.Val) *big.Rat {
	switch n := v.(type) {
	case types.Int:
		return new(big.Rat).SetInt64(int64(n))
	case fraction:
		return n.rat
	}
	return nil
}

// fraction is a CEL value for a number that is not an int.
type fraction struct{ rat *big.Rat }

var fractionType = types.NewOpaqueType("number")

func (fraction) Type() ref.Type { return fractionType }

func (f fraction) Value() any { return f.rat }

func (f fraction) Equal(other ref.Val) ref.Val {
	o, ok := other.(fraction)
	return types.Bool(ok && f.rat.Cmp(o.rat) == 0)
}

func (fraction) ConvertToNative(reflect.Type) (any, error) {
	return nil, errors.New("the number would be rounded")
}

func (fraction) ConvertToType(t ref.Type) ref.Val {
	if t == types.TypeType {
		return types.DoubleType
	}
	return types.NewErr("the number would be rounded")
}
