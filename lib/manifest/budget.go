package manifest

import (
	"fmt"
	"strings"
)

const (
	// maxBytes bounds a set of files, both as written and with YAML aliases expanded.
	maxBytes = 128 << 20
	// maxValues bounds their keys and values, each of which takes far more memory than text.
	maxValues = 4_000_000
	// maxDepth bounds nesting, since writing YAML indents each line by it.
	maxDepth = 256
	// maxGrowth bounds what a file expands to as a multiple of its size, so that many small ones cost no more than a large one.
	maxGrowth = 100
	// freeGrowth is what any file may expand to.
	freeGrowth = 128 << 10

	// foldWidth is the column at which the YAML library breaks a line of words.
	foldWidth = 80
)

var (
	errTooLarge      = fmt.Errorf("the manifests exceed %d MiB, counting what YAML aliases expand to; split them across pipelines", maxBytes>>20)
	errTooManyValues = fmt.Errorf("the manifests hold more than %d keys and values; split them across pipelines", maxValues)
	errTooDeep       = fmt.Errorf("it nests more than %d levels deep; flatten it", maxDepth)
	errGrows         = fmt.Errorf("it expands to more than %d times its size; use fewer YAML aliases, or nest it less", maxGrowth)
)

// budget is what decoded values may still take up, were they written as YAML with no alias.
type budget struct {
	bytes, values int
	// growth is the share of bytes that the file in hand has left.
	growth   int
	tooLarge error
}

func newBudget(bytes int, tooLarge error) *budget {
	return &budget{bytes: bytes, values: maxValues, growth: bytes, tooLarge: tooLarge}
}

func (b *budget) startFile(size int) { b.growth = max(freeGrowth, maxGrowth*size) }

func (b *budget) spent() bool { return b.bytes < 0 || b.values < 0 }

// spend accounts for one key or value, whose text is empty unless it is a string.
func (b *budget) spend(text string, depth int) error {
	indent := 2 * depth
	folds := min(strings.Count(text, " "), len(text)/max(foldWidth-indent, 1))
	size := 1 + len(text) + indent*(strings.Count(text, "\n")+folds) + depth
	b.bytes, b.growth, b.values = b.bytes-size, b.growth-size, b.values-1
	switch {
	case depth > maxDepth:
		return errTooDeep
	case b.bytes < 0:
		return b.tooLarge
	case b.values < 0:
		return errTooManyValues
	case b.growth < 0:
		return errGrows
	}
	return nil
}

// spendAll accounts for a value in JSON's types.
func (b *budget) spendAll(value any, depth int) error {
	text, _ := value.(string)
	if err := b.spend(text, depth); err != nil {
		return err
	}
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			if err := b.spendAll(item, depth+1); err != nil {
				return err
			}
		}
	case map[string]any:
		for key, field := range value {
			if err := b.spend(key, depth+1); err != nil {
				return err
			}
			if err := b.spendAll(field, depth+1); err != nil {
				return err
			}
		}
	}
	return nil
}
