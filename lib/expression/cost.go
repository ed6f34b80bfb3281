package expression

import (
	"fmt"
	"math/bits"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/checker"
	"github.com/google/cel-go/common"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
	"github.com/google/cel-go/interpreter"
	"k8s.io/apiserver/pkg/cel/library"
)

// Costs are in CEL's units, of about one operation each.
const (
	// MaxCost is what one run of an expression may cost, as in Kubernetes.
	MaxCost = 1_000_000
	// MaxScopeCost is what all expressions of one Scope may cost together.
	MaxScopeCost = 10_000_000
	// MaxValueBytes is the size of one result, or of a string on the way to it.
	MaxValueBytes = 4 << 20

	// maxEstimate is for the worst case, which real input seldom comes near. With the assumed
	// sizes it admits two nested loops, and not three.
	maxEstimate = 30_000_000
	// assumedItems and assumedLength stand in for bounds that a schema does not give.
	assumedItems  = 256
	assumedLength = 1024

	maxSourceLength = 16 << 10
	maxRange        = 10_000
	maxDepth        = 100
)

func checkCost(env *cel.Env, checked *cel.Ast, variables map[string]*Type) error {
	estimator := &costs{library.CostEstimator{SizeEstimator: &sizes{variables: variables}}}
	estimate, err := env.EstimateCost(checked, estimator)
	const advice = "nest fewer loops, or give the lists in the schema a smaller maxItems"
	switch {
	case err != nil:
		return err
	case estimate.Min > MaxCost:
		return fmt.Errorf("would run too long: its estimated cost is at least %d, and the limit is %d; %s", estimate.Min, MaxCost, advice)
	case estimate.Max > maxEstimate:
		return fmt.Errorf("could run too long: its estimated cost is up to %d, and the limit is %d; %s", estimate.Max, maxEstimate, advice)
	}
	return nil
}

// listEstimates replace those of cel-go's list functions, and so must follow them in an environment.
func listEstimates() cel.EnvOption {
	estimates := []checker.CostOption{
		checker.OverloadCostEstimate("lists_range", estimateRange),
		checker.OverloadCostEstimate("list_slice", estimateSlice),
		checker.OverloadCostEstimate("list_distinct", estimateComparing),
	}
	for _, overload := range sortOverloads() {
		estimates = append(estimates, checker.OverloadCostEstimate(overload, estimateComparing))
	}
	return cel.CostEstimatorOptions(estimates...)
}

func sortOverloads() (ids []string) {
	for _, t := range []*cel.Type{cel.IntType, cel.UintType, cel.DoubleType, cel.BoolType, cel.DurationType, cel.TimestampType, cel.StringType, cel.BytesType} {
		ids = append(ids, "list_"+t.TypeName()+"_sort", "list_"+t.TypeName()+"_sortByAssociatedKeys")
	}
	return ids
}

// limitCost leaves the price of sorting, which cel-go takes to be quadratic, to costs.
func limitCost() []cel.ProgramOption {
	var unpriced []interpreter.CostTrackerOption
	for _, overload := range sortOverloads() {
		unpriced = append(unpriced, interpreter.OverloadCostTracker(overload, func([]ref.Val, ref.Val) *uint64 { return nil }))
	}
	return []cel.ProgramOption{cel.CostTracking(&costs{}), cel.CostTrackerOptions(unpriced...), cel.CostLimit(MaxCost)}
}

// estimateComparing has each item compared with each. cel-go takes that many for the length of the result too.
func estimateComparing(estimator checker.CostEstimator, list *checker.AstNode, args []checker.AstNode) *checker.CallEstimate {
	size := estimateSlice(estimator, list, args).ResultSize
	return &checker.CallEstimate{CostEstimate: size.Multiply(*size).AsCost(), ResultSize: size}
}

// estimateRange assumes a size for a computed range, which cel-go takes to be endless.
func estimateRange(_ checker.CostEstimator, _ *checker.AstNode, args []checker.AstNode) *checker.CallEstimate {
	size := checker.SizeEstimate{Max: assumedItems}
	if length, constant := args[0].Expr().AsLiteral().(types.Int); constant && length >= 0 {
		size = checker.FixedSizeEstimate(uint64(length))
	}
	return &checker.CallEstimate{CostEstimate: size.AsCost(), ResultSize: &size}
}

// estimateSlice takes a slice to be no longer than its list, whatever its bounds.
func estimateSlice(_ checker.CostEstimator, list *checker.AstNode, _ []checker.AstNode) *checker.CallEstimate {
	size := checker.SizeEstimate{Max: assumedItems}
	if known := (*list).ComputedSize(); known != nil {
		size.Max = known.Max
	}
	return &checker.CallEstimate{CostEstimate: size.AsCost(), ResultSize: &size}
}

// sizes bounds values by their schemas.
type sizes struct {
	library.CostEstimator
	variables map[string]*Type
}

func (s *sizes) EstimateSize(node checker.AstNode) *checker.SizeEstimate {
	if path := node.Path(); len(path) > 0 {
		t := s.variables[path[0]]
		for _, key := range path[1:] {
			if key == "@keys" {
				t = nil
			}
			t = t.child(key)
		}
		if t != nil && t.size > 0 {
			return &checker.SizeEstimate{Max: t.size}
		}
	}
	switch node.Type().Kind() {
	case types.StringKind, types.BytesKind:
		return &checker.SizeEstimate{Max: assumedLength}
	case types.BoolKind, types.IntKind, types.UintKind, types.DoubleKind:
		return &checker.SizeEstimate{Min: 1, Max: 1}
	}
	return &checker.SizeEstimate{Max: assumedItems}
}

// costs adds to Kubernetes' prices those of this package's functions, and of calls that are resolved only at run time.
type costs struct{ library.CostEstimator }

func (c *costs) EstimateCallCost(function, overload string, target *checker.AstNode, args []checker.AstNode) *checker.CallEstimate {
	estimate := c.CostEstimator.EstimateCallCost(function, overload, target, args)
	if estimate != nil && (function == "replace" || function == "split" || function == "findAll") {
		// Their worst case, a match at every character, would refuse any chain of them. The assumed sizes hold instead.
		estimate.ResultSize = nil
	}
	return estimate
}

func (c *costs) CallCost(function, overload string, args []ref.Val, result ref.Val) *uint64 {
	var cost uint64
	switch function {
	case operators.Add:
		if _, isList := result.(traits.Lister); isList {
			cost = deepWeight(args[1], MaxCost)
		} else {
			cost = weight(result)
		}
	case weighedFunction:
		cost = deepWeight(result, MaxCost)
	case "cel.@mapInsert":
		cost = deepWeight(args[len(args)-1], MaxCost)
	case "lists.setAtIndex", "lists.insertAtIndex":
		cost = weight(result) + deepWeight(args[2], MaxCost)
	case orderedFunction:
		// With each round of a loop, cel-go's own accounting has a longer stack to search.
		items := weight(result)
		cost = items + items*items/100
	case "sort", "@sortByAssociatedKeys":
		items := weight(result)
		cost = items * uint64(bits.Len64(items)) //nolint:gosec // A length is not negative.
	case operators.In:
		if _, isList := args[1].(traits.Lister); !isList {
			return nil
		}
		cost = weight(args[1])
	case "findGroup":
		cost = weight(args[0]) * weight(args[1])
	case "random.seededString", "random.seededInt", "hash.fnv64a", "hash.sha256", "hash.md5", "json.marshal", "json.unmarshal",
		"lists.removeAtIndex", "merge", "base64.encode", "base64.decode", "format",
		"hash.sha1", "hash.sha512", "hash.adler32", "json.text", "trimPrefix", "trimSuffix", "deepMerge",
		replaceFunction, joinFunction:
		cost = weight(result)
		for _, arg := range args {
			cost += weight(arg)
		}
	default:
		return c.CostEstimator.CallCost(function, overload, args, result)
	}
	return &cost
}

// weight is the cost of going through a value once, without descending.
func weight(value ref.Val) uint64 {
	switch value := value.(type) {
	case types.String:
		return 1 + uint64(float64(len(value))*common.StringTraversalCostFactor)
	case types.Bytes:
		return 1 + uint64(float64(len(value))*common.StringTraversalCostFactor)
	case traits.Sizer:
		if size, known := value.Size().(types.Int); known && size > 0 {
			return uint64(size)
		}
	}
	return 1
}

// deepWeight is the cost of going through all of a value. It stops counting once that is over most.
func deepWeight(value ref.Val, most uint64) uint64 {
	if optional, is := value.(*types.Optional); is && optional.HasValue() {
		return deepWeight(optional.GetValue(), most)
	}
	members, hasMembers := value.(traits.Iterable)
	if !hasMembers {
		return weight(value)
	}
	total := uint64(1)
	for iterator := members.Iterator(); total <= most && iterator.HasNext() == types.True; {
		member := iterator.Next()
		if entries, isMap := value.(traits.Mapper); isMap {
			member = entries.Get(member)
		}
		total += deepWeight(member, most-total)
	}
	return total
}
