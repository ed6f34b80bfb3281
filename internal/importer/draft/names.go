package draft

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gobuffalo/flect"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/troth-platform/troth/pipelines/compose"
)

// maxID leaves room for the ending that makes an id unique.
const maxID = 48

// Names are those of a kind whose definition gives no plural. kro finds its plurals with the same library.
func Names(kind string) apiextensionsv1.CustomResourceDefinitionNames {
	singular := strings.ToLower(kind)
	return apiextensionsv1.CustomResourceDefinitionNames{Kind: kind, Singular: singular, Plural: flect.Pluralize(singular)}
}

// IDs are the names that a composition's resources have taken, in lower case.
type IDs map[string]bool

// Take gives a valid id that is as close to a name as it can be, and has not been given before.
func (taken IDs) Take(name string) string {
	var stem string
	for i, word := range strings.FieldsFunc(name, func(r rune) bool { return r != '_' && !isLetter(r) && (r < '0' || r > '9') }) {
		if i > 0 {
			word = strings.ToUpper(word[:1]) + word[1:]
		}
		stem += word
	}
	if stem == "" || !isLetter(rune(stem[0])) {
		stem = "resource" + stem
	}
	if stem = stem[:min(len(stem), maxID)]; compose.IsReserved(stem) || slices.Contains(keywords, stem) {
		stem += "Resource"
	}
	id := stem
	for n := 2; taken[strings.ToLower(id)]; n++ {
		id = fmt.Sprint(stem, n)
	}
	taken[strings.ToLower(id)] = true
	return id
}

func isLetter(r rune) bool { return r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' }

// keywords are the words that CEL keeps from being variables.
var keywords = strings.Fields("as break const continue else for function if import let loop namespace package return var void while")
