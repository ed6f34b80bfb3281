package catalog

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"
)

// Type is the sort of value that a field takes.
type Type string

// The types. All but the last three have OpenAPI's names.
const (
	String      Type = "string"
	Integer     Type = "integer"
	Number      Type = "number"
	Boolean     Type = "boolean"
	Array       Type = "array"
	Object      Type = "object"
	Map         Type = "map"
	IntOrString Type = "int-or-string"
	Any         Type = "any"
)

// Field is one place in a request.
type Field struct {
	// Name is absent for the items of an array and the values of a map.
	Name string `json:"name,omitempty"`
	// Path starts at the request, as in spec.size. In it [] stands for any item, and * for any key.
	Path        string `json:"path"`
	Type        Type   `json:"type"`
	Description string `json:"description,omitempty"`
	// Required is true if whoever writes the parent must write this too. A field with a default is not.
	Required bool            `json:"required,omitempty"`
	Default  json.RawMessage `json:"default,omitempty"`
	// Immutable is true if it has the rule self == oldSelf.
	Immutable bool `json:"immutable,omitempty"`
	Bounds
	// Rules are the messages of its CEL rules, or the rules where they have none.
	Rules []string `json:"rules,omitempty"`
	// Fields are an object's: the required ones first, then by name. Open is true if it takes others too.
	Fields []Field `json:"fields,omitempty"`
	Open   bool    `json:"open,omitempty"`
	// Element describes an array's items, or a map's values.
	Element *Field `json:"element,omitempty"`
}

// Bounds limit a value, as they do in OpenAPI.
type Bounds struct {
	Enum             []json.RawMessage `json:"enum,omitempty"`
	Format           string            `json:"format,omitempty"`
	Pattern          string            `json:"pattern,omitempty"`
	Minimum          *float64          `json:"minimum,omitempty"`
	Maximum          *float64          `json:"maximum,omitempty"`
	ExclusiveMinimum bool              `json:"exclusiveMinimum,omitempty"`
	ExclusiveMaximum bool              `json:"exclusiveMaximum,omitempty"`
	MultipleOf       *float64          `json:"multipleOf,omitempty"`
	MinLength        *int64            `json:"minLength,omitempty"`
	MaxLength        *int64            `json:"maxLength,omitempty"`
	MinItems         *int64            `json:"minItems,omitempty"`
	MaxItems         *int64            `json:"maxItems,omitempty"`
}

// Described is an offer with its fields.
type Described struct {
	Offer
	// Fields are the request's own top-level ones, which is usually spec alone.
	Fields []Field `json:"fields"`
}

// Describe adds the fields.
func (o *Offer) Describe() Described {
	described := Described{Offer: *o, Fields: []Field{}}
	if root := o.Schema(); root != nil {
		described.Fields = append(described.Fields, slices.DeleteFunc(fieldsOf("", root), func(field Field) bool {
			return slices.Contains([]string{"apiVersion", "kind", "metadata", "status"}, field.Name)
		})...)
	}
	return described
}

var pathEscapes = strings.NewReplacer(`\`, `\\`, `.`, `\.`, `[`, `\[`, `=`, `\=`)

func fieldsOf(path string, of *props) (fields []Field) {
	for _, name := range slices.Sorted(maps.Keys(of.Properties)) {
		field := fieldOf(strings.TrimPrefix(path+"."+pathEscapes.Replace(name), "."), new(of.Properties[name]))
		field.Name, field.Required = name, slices.Contains(of.Required, name) && field.Default == nil
		fields = append(fields, field)
	}
	optional := func(field Field) bool { return !field.Required }
	required := slices.DeleteFunc(slices.Clone(fields), optional)
	return append(required, slices.DeleteFunc(fields, func(field Field) bool { return field.Required })...)
}

func fieldOf(path string, of *props) Field {
	field := Field{
		Path: path, Type: cmp.Or(Type(of.Type), Any), Description: strings.TrimSpace(of.Description), Fields: fieldsOf(path, of),
		Open: of.XPreserveUnknownFields != nil && *of.XPreserveUnknownFields,
		Bounds: Bounds{
			Format: of.Format, Pattern: of.Pattern, MultipleOf: of.MultipleOf,
			Minimum: of.Minimum, Maximum: of.Maximum, ExclusiveMinimum: of.ExclusiveMinimum, ExclusiveMaximum: of.ExclusiveMaximum,
			MinLength: of.MinLength, MaxLength: of.MaxLength, MinItems: of.MinItems, MaxItems: of.MaxItems,
		},
	}
	if of.Default != nil {
		field.Default = of.Default.Raw
	}
	for _, value := range of.Enum {
		if len(value.Raw) > 0 { // A null has no text.
			field.Enum = append(field.Enum, value.Raw)
		}
	}
	for _, rule := range of.XValidations {
		bare := strings.Join(strings.Fields(rule.Rule), "")
		field.Immutable = field.Immutable || bare == "self==oldSelf" || bare == "oldSelf==self"
		field.Rules = append(field.Rules, cmp.Or(rule.Message, rule.Rule))
	}
	switch extra := of.AdditionalProperties; {
	case of.XIntOrString:
		field.Type = IntOrString
	case of.Items != nil && of.Items.Schema != nil:
		field.Element = new(fieldOf(path+"[]", of.Items.Schema))
	case extra != nil && extra.Schema != nil:
		field.Type, field.Element = Map, new(fieldOf(path+".*", extra.Schema))
	case extra != nil && extra.Allows:
		field.Open = true
	}
	return field
}

// Child is the field that a key names in an object or a map, or nil if the schema does not describe it.
func (f *Field) Child(key string) *Field {
	if f == nil {
		return nil
	}
	if f.Type == Map {
		return f.Element
	}
	if at := slices.IndexFunc(f.Fields, func(field Field) bool { return field.Name == key }); at >= 0 {
		return &f.Fields[at]
	}
	return nil
}

// Root is the request as a field.
func (d Described) Root() *Field { return &Field{Type: Object, Fields: d.Fields} }

// Leaves are the fields below f, in order, but for the objects that have fields of their own.
func (f *Field) Leaves() (leaves []*Field) {
	for i := range f.Fields {
		if field := &f.Fields[i]; len(field.Fields) > 0 {
			leaves = append(leaves, field.Leaves()...)
		} else {
			leaves = append(leaves, field)
		}
	}
	return leaves
}

// Needed are the leaves without which no request is accepted. An absent spec is taken as an empty one.
func (f *Field) Needed() (needed []*Field) {
	for i := range f.Fields {
		switch field := &f.Fields[i]; {
		case len(field.Fields) > 0 && (field.Required || field.Path == "spec"):
			needed = append(needed, field.Needed()...)
		case field.Required:
			needed = append(needed, field)
		}
	}
	return needed
}

// Short is Path as --set takes it, which is without spec.
func (f *Field) Short() string {
	short, inSpec := strings.CutPrefix(f.Path, "spec.")
	if first, _, _ := strings.Cut(strings.ReplaceAll(short, "[", "."), "."); inSpec && first != "spec" {
		return short
	}
	return f.Path
}
