package compose

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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
		for _, key := range sortedKeys(selector.MatchLabels) {
			labels = append(labels, label{at, c.selectorText(key, at.Key(key)), c.selectorText(selector.MatchLabels[key], at.Key(key))})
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

func (c *compiler) selectorText(text string, at *field.Path) *expression.Template {
	template, errs := c.env.Text(text, at)
	if c.refuse(errs...); template != nil {
		c.confine(template.Expressions, nil, "the Destination is chosen before anything is read there, so a selector may refer only to "+requestVariable)
	}
	return template
}

// demand is one of a selector's matchExpressions.
type demand struct {
	at       *field.Path
	operator metav1.LabelSelectorOperator
	// texts are the key, and then the values.
	texts []*expression.Template
}

func (c *compiler) demands(selectors []api.Selector, at *field.Path) (demands []demand) {
	for i, selector := range selectors {
		for j, written := range selector.MatchExpressions {
			at := at.Index(i).Child("matchExpressions").Index(j)
			// The key and the values are checked once they are known.
			outline := metav1.LabelSelectorRequirement{Key: "key", Operator: written.Operator, Values: make([]string, len(written.Values))}
			c.refuse(validation.ValidateLabelSelectorRequirement(outline, validation.LabelSelectorValidationOptions{}, at)...)
			compiled := demand{at, written.Operator, []*expression.Template{c.selectorText(written.Key, at.Child("key"))}}
			for k, value := range written.Values {
				compiled.texts = append(compiled.texts, c.selectorText(value, at.Child("values").Index(k)))
			}
			demands = append(demands, compiled)
		}
	}
	return demands
}

// matchExpressions leaves out one of which any part is an optional with no value.
func (e *evaluation) matchExpressions() (all []metav1.LabelSelectorRequirement, _ error) {
	for _, d := range e.demands {
		var texts []string
		for _, template := range d.texts {
			if text, present, err := e.text(template); err != nil {
				return nil, err
			} else if present {
				texts = append(texts, text)
			}
		}
		if len(texts) < len(d.texts) {
			continue
		}
		rendered := metav1.LabelSelectorRequirement{Key: texts[0], Operator: d.operator, Values: texts[1:]}
		if errs := validation.ValidateLabelSelectorRequirement(rendered, validation.LabelSelectorValidationOptions{}, d.at); len(errs) > 0 {
			return nil, errs[0]
		}
		all = append(all, rendered)
	}
	return all, nil
}
