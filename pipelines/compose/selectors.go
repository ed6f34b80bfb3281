package compose

import (
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/lib/expression"
)

// label is one pair of a destination selector.
type label struct {
	at         *field.Path
	key, value *expression.Template
}

func (c *compiler) selectors(selectors []api.Selector, at *field.Path) (labels []label) {
	for i, selector := range selectors {
		at := at.Index(i).Child("matchLabels")
		compile := func(text, key string) *expression.Template {
			template, errs := c.env.Text(text, at.Key(key))
			if c.refuse(errs...); template != nil {
				c.confine(template.Expressions, nil, "the Destination is chosen before anything is read there, so a selector may refer only to "+requestVariable)
			}
			return template
		}
		for _, key := range sortedKeys(selector.MatchLabels) {
			labels = append(labels, label{at, compile(key, key), compile(selector.MatchLabels[key], key)})
		}
	}
	return labels
}

// matchLabels leaves out a pair of which either half is an optional with no value.
func (e *evaluation) matchLabels() (map[string]string, error) {
	labels := map[string]string{}
	for _, l := range e.selectors {
		key, present, err := e.text(l.key)
		var value string
		if present {
			value, present, err = e.text(l.value)
		}
		if err != nil {
			return nil, err
		}
		if !present {
			continue
		}
		if earlier, repeated := labels[key]; repeated && earlier != value {
			return nil, fmt.Errorf("%s: no Destination can have both %q and %q", l.at.Key(key), earlier, value)
		}
		if errs := validation.ValidateLabels(map[string]string{key: value}, l.at); len(errs) > 0 {
			return nil, errs[0]
		}
		labels[key] = value
	}
	return labels, nil
}
