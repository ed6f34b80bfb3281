package manifest

import (
	"errors"
	"fmt"

	"sigs.k8s.io/yaml"
)

// maxSoleBytes bounds what a file of settings or of metadata expands to.
const maxSoleBytes = 1 << 20

var errSoleTooLarge = fmt.Errorf("it expands to more than %d MiB; make it smaller, or use fewer YAML aliases", maxSoleBytes>>20)

// Sole gives the one document of a file that is not empty, or nil. Parsing
// the file whole would take its first, and silently drop the rest.
func Sole(content []byte) (any, error) {
	found, err := allDocuments("", content, newBudget(maxSoleBytes, errSoleTooLarge))
	switch {
	case err != nil || len(found) == 0:
		return nil, err
	case len(found) > 1:
		return nil, errors.New("it holds several documents; merge them into one")
	}
	return found[0], nil
}

// DecodeSole is lenient, as the contract is: unknown keys and key case are ignored, and bare values may be strings.
func DecodeSole(content []byte, into any) error {
	document, err := Sole(content)
	if err != nil || document == nil {
		return err
	}
	// Only this library's decoder turns a number into a string where into has one.
	text, err := MarshalSorted(document)
	if err != nil {
		return err
	}
	return yaml.Unmarshal(text, into)
}
