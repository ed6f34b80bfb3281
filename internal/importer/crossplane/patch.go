package crossplane

import (
	"cmp"
	"slices"

	"github.com/troth-platform/troth/internal/importer/source"
)

// party is something that patches read or write.
type party struct {
	// read gives nil, with a warning or a refusal, for what is never there.
	read  func(from path, at source.Place) *term
	write func(w write, to path, at source.Place)
}

// writer makes a party's write of a tree.
func writer(tree *node) func(write, path, source.Place) {
	return func(w write, to path, at source.Place) {
		var err error
		if *tree, err = w.into(*tree, to); err != nil {
			at.Refuse("%s", err)
		}
	}
}

// route is what a type of patch does.
type route struct {
	from, to party
	combines bool
}

// routes are the types of a resource's patches.
func (r *run) routes(own party) map[string]route {
	routes := map[string]route{}
	for name, other := range map[string]party{"Composite": r.composite(), "Environment": r.environment()} {
		routes["From"+name+"FieldPath"], routes["CombineFrom"+name] = route{other, own, false}, route{other, own, true}
		routes["To"+name+"FieldPath"], routes["CombineTo"+name] = route{own, other, false}, route{own, other, true}
	}
	return routes
}

func (p *patch) apply(routes map[string]route, at source.Place) {
	way, known := routes[cmp.Or(p.Type, "FromCompositeFieldPath")]
	if !known {
		at.Child("type").Refuse("%s is no type of patch that may stand here", p.Type)
		return
	}
	how, known := mergePolicies[p.Policy.ToFieldPath]
	if !known {
		at.Child("policy.toFieldPath").Refuse("must be Replace, MergeObjects, ForceMergeObjects, or one of those merges with AppendArrays")
	}
	if options := p.Policy.MergeOptions; options != nil {
		how = merging{merges: true, keeps: options.KeepMapValues, appends: options.AppendSlice}
	}
	value := p.value(way, at)
	for i := 0; value != nil && i < len(p.Transforms); i++ {
		var err error
		if value, err = p.Transforms[i].apply(value); err != nil {
			at.Child("transforms").Index(i).Refuse("%s", err)
		} else if len(value.sure) > maxTermLength {
			at.Child("transforms").Index(i).Refuse("gives an expression of over %d KiB; shorten it", maxTermLength>>10)
			return
		}
	}
	if to := readPath(cmp.Or(p.ToFieldPath, p.FromFieldPath), at.Child("toFieldPath")); value != nil && to != nil {
		way.to.write(write{value, how}, to, at.Child("toFieldPath"))
	}
}

// value is what a patch reads, before its transforms.
func (p *patch) value(way route, at source.Place) *term {
	if !slices.Contains([]string{"", "Optional", "Required"}, p.Policy.FromFieldPath) {
		at.Child("policy.fromFieldPath").Refuse("must be Optional or Required")
	}
	read := func(text string, at source.Place) *term {
		return way.from.readField(text, p.Policy.FromFieldPath == "Required", at)
	}
	if !way.combines {
		if p.Combine != nil {
			at.Child("combine").Warn("has no effect on this type of patch, and is left out")
		}
		return read(p.FromFieldPath, at.Child("fromFieldPath"))
	}
	if at = at.Child("combine"); p.Combine == nil || p.Combine.Strategy != "string" || len(p.Combine.Variables) == 0 {
		at.Refuse("needs variables, and the strategy string")
		return nil
	}
	var variables []*term
	for i, variable := range p.Combine.Variables {
		variables = append(variables, read(variable.FromFieldPath, at.Child("variables").Index(i).Child("fromFieldPath")))
	}
	if slices.Contains(variables, nil) {
		return nil
	}
	combined, err := format(p.Combine.String.Format, variables)
	if err != nil {
		at.Refuse("%s", err)
	}
	return combined
}

func (p party) readField(text string, required bool, at source.Place) *term {
	from := readPath(text, at)
	if from == nil {
		return nil
	}
	if slices.Contains(from, any(wildcard)) {
		at.Refuse("only a toFieldPath may have a wildcard; read the whole list")
		return nil
	}
	value := p.read(from, at)
	switch {
	case !required:
		return value
	case value == nil:
		at.Refuse("is required, so the patch could never be applied; correct or remove it")
		return nil
	}
	return value.required()
}

func readPath(text string, at source.Place) path {
	parsed, err := parsePath(text)
	if err != nil {
		at.Refuse("%s", err)
	}
	return parsed
}
