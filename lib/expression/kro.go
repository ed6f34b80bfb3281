package expression

import (
	"crypto/md5" //nolint:gosec // It is offered for checksums.
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"hash"
	"hash/fnv"
	"slices"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
)

// kroFunctions give the results that kro's do, so that an imported definition keeps its objects' names.
// CEL checks the arguments' types before it calls a binding.
func kroFunctions() []cel.EnvOption {
	item := cel.TypeParamType("T")
	list, entries := cel.ListType(item), cel.MapType(cel.TypeParamType("K"), cel.DynType)
	function := func(name string, result *cel.Type, binding func(...ref.Val) ref.Val, args ...*cel.Type) cel.EnvOption {
		return cel.Function(name, cel.Overload(name+"_call", args, result, cel.FunctionBinding(binding)))
	}
	return []cel.EnvOption{
		function("random.seededString", cel.StringType, seededString, cel.IntType, cel.StringType),
		function("random.seededInt", cel.IntType, seededInt, cel.IntType, cel.IntType, cel.StringType),
		function("hash.fnv64a", cel.BytesType, digest(func() hash.Hash { return fnv.New64a() }), cel.StringType),
		function("hash.sha256", cel.BytesType, digest(sha256.New), cel.StringType),
		function("hash.md5", cel.BytesType, digest(md5.New), cel.StringType),
		function("json.marshal", cel.StringType, marshal, cel.DynType),
		function("json.unmarshal", cel.DynType, unmarshal, cel.StringType),
		function("lists.setAtIndex", list, splice(1), list, cel.IntType, item),
		function("lists.insertAtIndex", list, splice(0), list, cel.IntType, item),
		function("lists.removeAtIndex", list, splice(1), list, cel.IntType),
		function("omit", cel.DynType, func(...ref.Val) ref.Val { return types.OptionalNone }),
		cel.Function("merge", cel.MemberOverload("map_merge", []*cel.Type{entries, entries}, entries, cel.BinaryBinding(merge))),
	}
}

// seededString picks a character with each 32-bit word of the seed's SHA-256. It therefore repeats after eight.
func seededString(args ...ref.Val) ref.Val {
	const alphabet = "0123456789abcdefghijklmnopqrstuvwxyz"
	length, sum := args[0].(types.Int), sha256.Sum256([]byte(args[1].(types.String)))
	if length <= 0 || length > MaxValueBytes {
		return types.NewErr("random.seededString takes a length from 1 to %d", MaxValueBytes)
	}
	text := make([]byte, length)
	for i := range text {
		text[i] = alphabet[binary.BigEndian.Uint32(sum[i*4%len(sum):])%uint32(len(alphabet))]
	}
	return types.String(text)
}

// seededInt is at least its first argument, and less than its second.
func seededInt(args ...ref.Val) ref.Val {
	low, high, sum := args[0].(types.Int), args[1].(types.Int), sha256.Sum256([]byte(args[2].(types.String)))
	if low >= high {
		return types.NewErr("random.seededInt takes a minimum that is less than its maximum")
	}
	return low + types.Int(binary.BigEndian.Uint64(sum[:])%uint64(high-low)) //nolint:gosec // Both overflows cancel out.
}

func digest(algorithm func() hash.Hash) func(...ref.Val) ref.Val {
	return func(args ...ref.Val) ref.Val {
		sum := algorithm()
		sum.Write([]byte(args[0].(types.String)))
		return types.Bytes(sum.Sum(nil))
	}
}

func marshal(args ...ref.Val) ref.Val {
	value, _, err := new(converter).convert(args[0], 0)
	if err != nil {
		return types.WrapErr(err)
	}
	text, err := json.Marshal(value)
	if err != nil {
		return types.WrapErr(err)
	}
	return types.String(text)
}

// unmarshal reads every number as a double.
func unmarshal(args ...ref.Val) ref.Val {
	var value any
	if err := json.Unmarshal([]byte(args[0].(types.String)), &value); err != nil {
		return types.NewErr("json.unmarshal: %s", err)
	}
	return types.DefaultTypeAdapter.NativeToValue(value)
}

// splice takes so many items out of a list at an index, and puts any further argument there.
func splice(removed int) func(...ref.Val) ref.Val {
	return func(args ...ref.Val) ref.Val {
		if weight(args[0]) > MaxCost {
			return types.WrapErr(errTooLarge)
		}
		items, index := elements(args[0].(traits.Lister)), int(args[1].(types.Int))
		if index < 0 || index > len(items)-removed {
			return types.NewErr("a list of %d has no place %d", len(items), index)
		}
		return types.NewRefValList(types.DefaultTypeAdapter, slices.Replace(items, index, index+removed, args[2:]...))
	}
}

// merge is shallow, and the second map wins.
func merge(first, second ref.Val) ref.Val {
	merged := map[ref.Val]ref.Val{}
	for _, entries := range []traits.Mapper{first.(traits.Mapper), second.(traits.Mapper)} {
		for _, key := range elements(entries) {
			merged[key] = entries.Get(key)
		}
	}
	return types.NewRefValMap(types.DefaultTypeAdapter, merged)
}
