package expression

import (
	"crypto/sha1" //nolint:gosec // It is offered for checksums.
	"crypto/sha512"
	"encoding/json"
	"hash/adler32"
	"regexp"
	"slices"
	"strings"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
)

// transformFunctions are what Crossplane's transforms and merge policies do, and CEL's libraries lack.
func transformFunctions() []cel.EnvOption {
	text, anything := cel.StringType, cel.DynType
	function := func(name string, result *cel.Type, binding func(...ref.Val) ref.Val, args ...*cel.Type) cel.EnvOption {
		return cel.Function(name, cel.Overload(name+"_call", args, result, cel.FunctionBinding(binding)))
	}
	method := func(name string, result *cel.Type, binding func(...ref.Val) ref.Val, args ...*cel.Type) cel.EnvOption {
		return cel.Function(name, cel.MemberOverload(name+strings.Repeat("_arg", len(args)), args, result, cel.FunctionBinding(binding)))
	}
	return []cel.EnvOption{
		function("hash.sha1", cel.BytesType, digest(sha1.New), text),
		function("hash.sha512", cel.BytesType, digest(sha512.New), text),
		function("hash.adler32", cel.IntType, adler, text),
		function("json.text", text, asText, anything),
		method("trimPrefix", text, trim(strings.TrimPrefix), text, text),
		method("trimSuffix", text, trim(strings.TrimSuffix), text, text),
		method("findGroup", text, findGroup, text, text, cel.IntType),
		method("deepMerge", anything, deepMerge, anything, anything),
		method("deepMerge", anything, deepMerge, anything, anything, cel.MapType(text, cel.BoolType)),
	}
}

func adler(args ...ref.Val) ref.Val {
	return types.Int(adler32.Checksum([]byte(args[0].(types.String))))
}

// asText is a string as it is, and anything else as JSON.
func asText(args ...ref.Val) ref.Val {
	if text, is := args[0].(types.String); is {
		return text
	}
	return marshal(args...)
}

func trim(cut func(text, affix string) string) func(...ref.Val) ref.Val {
	return func(args ...ref.Val) ref.Val {
		return types.String(cut(string(args[0].(types.String)), string(args[1].(types.String))))
	}
}

// findGroup gives a group of the first match, of which 0 is the whole.
func findGroup(args ...ref.Val) ref.Val {
	if weight(args[0])*weight(args[1]) > MaxCost {
		return types.WrapErr(errTooLarge)
	}
	pattern, err := regexp.Compile(string(args[1].(types.String)))
	if err != nil {
		return types.WrapErr(err)
	}
	groups, group := pattern.FindStringSubmatch(string(args[0].(types.String))), args[2].(types.Int)
	if group < 0 || group >= types.Int(len(groups)) {
		return types.NewErr("the text has no match for group %d of %s", group, pattern)
	}
	return types.String(groups[group])
}

// merging says who wins. By default the second value does, but for maps, which are merged key by key.
type merging struct {
	// keep lets the first value win, unless it is empty.
	keep bool
	// appends adds to a list the items that it lacks.
	appends bool
}

func deepMerge(args ...ref.Val) ref.Val {
	var how merging
	if len(args) > 2 {
		options := args[2].(traits.Mapper)
		for _, name := range elements(options) {
			switch set := options.Get(name) == types.True; name {
			case types.String("keep"):
				how.keep = set
			case types.String("append"):
				how.appends = set
			default:
				return types.NewErr("deepMerge has the options keep and append")
			}
		}
	}
	var values [2]any
	for i := range values {
		var err error
		if values[i], _, err = new(converter).convert(args[i], 0); err != nil {
			return types.WrapErr(err)
		}
	}
	return types.DefaultTypeAdapter.NativeToValue(how.merge(values[0], values[1]))
}

func (how merging) merge(first, second any) any {
	switch first := first.(type) {
	case map[string]any:
		if second, is := second.(map[string]any); is {
			for key, value := range second {
				first[key] = how.merge(first[key], value)
			}
			return first
		}
	case []any:
		if second, is := second.([]any); is && how.appends {
			has := map[string]bool{}
			for _, item := range first {
				has[encoded(item)] = true
			}
			return append(first, slices.DeleteFunc(second, func(item any) bool { return has[encoded(item)] })...)
		}
	}
	if zeroer, is := types.DefaultTypeAdapter.NativeToValue(first).(traits.Zeroer); how.keep && is && !zeroer.IsZeroValue() {
		return first
	}
	return second
}

func encoded(value any) string {
	text, _ := json.Marshal(value) //nolint:errchkjson // The converter gives only what JSON can hold.
	return string(text)
}
