package expression

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
	apiservercel "k8s.io/apiserver/pkg/cel"
)

var errTooLarge = fmt.Errorf("the value is larger than the limit of %d MiB", MaxValueBytes>>20)

// converter makes JSON values of CEL's. It counts their size as it goes, since a cheap expression can repeat a large value.
type converter struct{ bytes int }

// convert gives a value as unstructured objects hold it, sharing nothing with its source. An optional with no value is not present.
func (c *converter) convert(value ref.Val, depth int) (converted any, present bool, err error) {
	if optional, is := value.(*types.Optional); is {
		if !optional.HasValue() {
			c.bytes++
			return nil, false, nil
		}
		return c.convert(optional.GetValue(), depth)
	}
	if depth > maxDepth {
		return nil, false, fmt.Errorf("the value is nested more than %d deep", maxDepth)
	}
	switch value := value.(type) {
	case traits.Lister:
		converted, err = c.list(value, depth)
	case traits.Mapper:
		converted, err = c.object(value, depth)
	default:
		converted, err = scalar(value)
	}
	text, _ := converted.(string)
	if c.bytes += len(text) + 4; err == nil && c.bytes > MaxValueBytes {
		err = errTooLarge
	}
	return converted, err == nil, err
}

func (c *converter) list(list traits.Lister, depth int) ([]any, error) {
	items := []any{}
	for iterator := list.Iterator(); iterator.HasNext() == types.True; {
		item, present, err := c.convert(iterator.Next(), depth+1)
		if err != nil {
			return nil, err
		}
		if present {
			items = append(items, item)
		}
	}
	return items, nil
}

func (c *converter) object(entries traits.Mapper, depth int) (map[string]any, error) {
	object := map[string]any{}
	for _, key := range elements(orderedMap{entries}) {
		name, isText := key.(types.String)
		if !isText {
			return nil, fmt.Errorf("a map has a key of type %s, and JSON has only strings", key.Type().TypeName())
		}
		c.bytes += len(name)
		entry, present, err := c.convert(entries.Get(key), depth+1)
		if err != nil {
			return nil, err
		}
		if present {
			object[string(name)] = entry
		}
	}
	return object, nil
}

func scalar(value ref.Val) (any, error) {
	switch value := value.(type) {
	case types.Null:
		return nil, nil
	case types.Bool, types.Int, types.String:
		return value.Value(), nil
	case types.Uint:
		if value > math.MaxInt64 {
			return nil, errors.New("a number is too large for a Kubernetes object")
		}
		return int64(value), nil
	case types.Double:
		if math.IsNaN(float64(value)) || math.IsInf(float64(value), 0) {
			return nil, errors.New("a number is not finite")
		}
		// As JSON would read it back, so that a stored value equals a fresh one.
		if whole := int64(value); types.Double(whole) == value && math.Abs(float64(value)) < 1<<53 {
			return whole, nil
		}
		return float64(value), nil
	case types.Bytes:
		return base64.StdEncoding.EncodeToString(value), nil
	case types.Timestamp:
		return value.UTC().Format(time.RFC3339Nano), nil
	case types.Duration:
		return value.String(), nil
	case *apiservercel.Quantity: // Arithmetic gives a pointer.
		return scalar(*value)
	case apiservercel.Quantity:
		quantity := value.DeepCopy() // String writes to its receiver.
		return quantity.String(), nil
	case apiservercel.URL, apiservercel.IP, apiservercel.CIDR, apiservercel.Semver:
		return fmt.Sprint(value.Value()), nil
	case *types.Err:
		return nil, value
	}
	return nil, fmt.Errorf("JSON has no value of type %s", value.Type().TypeName())
}
