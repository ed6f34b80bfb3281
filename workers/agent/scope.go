package agent

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// namespacesNamed bounds how many of its namespaces an agent lists in a message.
const namespacesNamed = 10

// scope is the namespaces to which an agent's rights on the worker are narrowed. An empty one is the whole cluster.
type scope []string

func (s scope) validate() error {
	for _, namespace := range s {
		if len(validation.IsDNS1123Label(namespace)) > 0 {
			return fmt.Errorf("namespaces: %q is not a namespace's name; correct it", namespace)
		}
	}
	return nil
}

func (s scope) covers(r ref) bool { return len(s) == 0 || slices.Contains(s, r.namespace) }

// watched is the namespace in which to watch for an object, and is empty for all.
func (s scope) watched(r ref) string {
	if len(s) == 0 {
		return ""
	}
	return r.namespace
}

func (s scope) String() string {
	listed := strings.Join(s[:min(len(s), namespacesNamed)], ", ")
	if len(s) > namespacesNamed {
		listed += fmt.Sprintf(" and %d more", len(s)-namespacesNamed)
	}
	return listed
}

// refuseReading says why the agent cannot read a resource in a namespace, or in all.
func (s scope) refuseReading(resource, namespace string) error {
	where := "across the cluster"
	if namespace != "" {
		where = "in namespace " + namespace
	}
	return fmt.Errorf("%s cannot be read %s: this worker's agent is limited to the namespaces %s; name one of them, or lift the limit", resource, where, s)
}

// refuse says why the agent leaves alone an object that its scope does not cover.
func (s scope) refuse(r ref) finding {
	if r.namespace == "" {
		return failed("%s: is cluster-wide, and this worker's agent is limited to the namespaces %s; place it on another worker, or lift the limit", r, s)
	}
	return failed("%s: this worker's agent is limited to the namespaces %s; use one of them, or join the worker again with %s among its --namespace flags",
		r, s, r.namespace)
}
