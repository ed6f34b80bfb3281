// Package outline words the view of a request or a Promise as trees, which troth explain and the console both show.
package outline

import (
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/troth-platform/troth/internal/trace"
)

// Aside is the state of a node that is only for information.
const Aside trace.State = ""

// Node is a line of a tree. Its texts come from users, pipelines and workers, and are not escaped.
type Node struct {
	State       trace.State
	Title, Text string
	// Details go on lines of their own.
	Details  []string
	Children []Node
}

func (n *Node) add(children ...Node) { n.Children = append(n.Children, children...) }

// Outliner makes trees.
type Outliner struct {
	Now time.Time
	// All leaves nothing out of long lists. More names the way to ask for that.
	All  bool
	More string
}

// Trees are what a deletion waits for, the way to the worker, and a rollout, where there are such.
func (o Outliner) Trees(view *trace.View) (trees []Node) {
	if len(view.Waits) > 0 {
		trees = append(trees, o.waits(view))
	}
	if way := o.way(view); len(way.Children)+len(way.Details) > 0 {
		trees = append(trees, way)
	}
	if view.Rollout != nil {
		trees = append(trees, Rollout(view.Rollout))
	}
	return trees
}

// StateOf is that of a condition.
func StateOf(ready metav1.ConditionStatus) trace.State {
	switch ready {
	case metav1.ConditionTrue:
		return trace.Done
	case metav1.ConditionFalse:
		return trace.Failed
	}
	return trace.Active
}

// NameOf is the kind, then namespace/name.
func NameOf(view *trace.View) string {
	return view.Kind + " " + strings.TrimPrefix(view.Namespace+"/"+view.Name, "/")
}

// Age is as kubectl writes it.
func Age(since, now time.Time) string { return duration.HumanDuration(max(now.Sub(since), 0)) }
