package compose

import (
	"cmp"
	"fmt"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/lib/expression"
	"github.com/troth-platform/troth/pipelines"
)

const defaultSecretName = "${request.metadata.name}-connection"

type connection struct {
	at      *field.Path
	name    *expression.Template
	details []detail
}

type detail struct {
	key      string
	template *expression.Template
	needs    []need
}

func (c *compiler) connection(spec *api.ConnectionDetails, at *field.Path) *connection {
	if spec == nil {
		return nil
	}
	if c.ForPromise {
		c.refuse(field.Forbidden(at, "connection details go beside a request; move them to spec.workflows.resource.configure"))
		return nil
	}
	name, errs := c.env.Text(cmp.Or(spec.SecretName, defaultSecretName), at.Child("secretName"))
	if c.refuse(errs...); name != nil {
		c.confine(name.Expressions, nil, "the Secret's name may refer only to "+requestVariable)
	}
	compiled := &connection{at: at, name: name}
	for _, key := range sortedKeys(spec.Data) {
		at := at.Child("data").Key(key)
		for _, problem := range validation.IsConfigMapKey(key) {
			c.refuse(field.Invalid(at, key, problem))
		}
		template, errs := c.env.Text(spec.Data[key], at)
		if c.refuse(errs...); template != nil {
			compiled.details = append(compiled.details, detail{key, template, c.read(template.Expressions, true)})
		}
	}
	return compiled
}

// renderConnection changes the Secret only once every detail is at hand, so that no client reads half of them, or loses one.
func (e *evaluation) renderConnection() *pipelines.Connection {
	if e.connection == nil || e.DryRun {
		return &pipelines.Connection{}
	}
	name, named, err := e.text(e.connection.name)
	if err == nil && named && len(validation.IsDNS1123Subdomain(name)) > 0 {
		err = fmt.Errorf("%s: %q cannot name a Secret; use lower-case letters, digits, dots and hyphens", e.connection.at.Child("secretName"), name)
	}
	if err != nil {
		e.fail(err)
		return nil
	}
	if !named {
		return &pipelines.Connection{}
	}
	data := map[string][]byte{}
	for _, d := range e.connection.details {
		availability := e.availability(d.needs)
		if availability == leftOut {
			continue
		}
		var text string
		var present bool
		if availability == available {
			text, present, err = e.text(d.template)
		}
		switch variable, _ := missingIn(err); {
		case variable == requestVariable:
			e.fail(fmt.Errorf("%s: reads a field that the request lacks; set it there, or read it with .?", e.connection.at.Child("data").Key(d.key)))
			return nil
		case availability != available || isMissingOnWorker(err):
			e.Unready = cmp.Or(e.Unready, fmt.Sprintf("the connection detail %s has no value yet", d.key))
			return nil
		case err != nil:
			e.fail(fmt.Errorf("%s: cannot be evaluated, and the cause may quote a Secret; see that it gives UTF-8 text", e.connection.at.Child("data").Key(d.key)))
			return nil
		case present:
			data[d.key] = []byte(text)
		}
	}
	return &pipelines.Connection{Name: name, Data: data}
}
