package promise

import (
	"fmt"
	"slices"
	"strings"

	apimeta "k8s.io/apimachinery/pkg/api/meta"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/internal/loop"
	"github.com/troth-platform/troth/controllers/workflow"
	"github.com/troth-platform/troth/pipelines"
)

// warmth is what is known of one pipeline that is meant to be warm.
type warmth struct {
	// pipeline starts its line of the condition's message.
	pipeline string
	obstacle string
	known    bool
}

// notePools closes the pools of revisions that have gone, and says which pipelines run as Jobs though they are meant to be warm.
func (r *reconciler) notePools(s *workflow.Subject, revisions []api.PromiseRevision) {
	pools, keeps := r.Executor.(pipelines.Pools)
	if !keeps || s.Definition.Invalid != nil {
		return
	}
	current, versions := pipelines.Revision{Version: s.Version, Hash: s.Definition.Hash}, make([]string, len(revisions))
	for i := range revisions {
		versions[i] = revisions[i].Spec.Version
	}
	pools.Retain(s.Owner.Promise, current, versions)

	var all []warmth
	for _, owner := range []pipelines.Owner{s.Owner, {Promise: s.Owner.Promise, Name: "any"}} {
		for _, action := range []api.WorkflowAction{api.ActionConfigure, api.ActionDelete} {
			for _, pipeline := range s.Definition.For(owner, action) {
				like := &pipelines.Run{Ref: pipelines.Ref{Owner: owner}, Action: action, Pipeline: pipeline, Revision: current, Defaults: r.Settings.Workflows}
				if like.IsWarm() {
					one := warmth{pipeline: fmt.Sprintf("The %s %s pipeline %q", owner.WorkflowType(), action, pipeline.Metadata.Name)}
					one.obstacle, one.known = pools.Obstacle(like)
					all = append(all, one)
				}
			}
		}
	}
	if len(all) == 0 {
		apimeta.RemoveStatusCondition(&s.Status.Conditions, api.WarmCondition)
		return
	}
	var earlier string
	if said := apimeta.FindStatusCondition(s.Status.Conditions, api.WarmCondition); said != nil && said.ObservedGeneration == s.Object.GetGeneration() {
		earlier = said.Message
	}
	if verdict := warmVerdict(all, earlier); s.Set(api.WarmCondition, verdict) && !verdict.Holds() {
		s.Announce(verdict)
	}
}

// warmVerdict keeps what was said earlier of a pipeline that is not known now, so that a restart changes nothing.
func warmVerdict(all []warmth, earlier string) loop.Verdict {
	var lines []string
	said := strings.Split(earlier, "\n")
	for _, one := range all {
		start := one.pipeline + " runs as a Job: "
		if at := slices.IndexFunc(said, func(line string) bool { return strings.HasPrefix(line, start) }); !one.known && at >= 0 {
			lines = append(lines, said[at])
		} else if one.obstacle != "" {
			lines = append(lines, start+strings.ReplaceAll(one.obstacle, "\n", " "))
		}
	}
	if len(lines) > 0 {
		return loop.False("RunsAsJob", strings.Join(lines, "\n"))
	}
	return loop.True("NoObstacle", "Nothing is known to keep its pipelines from warm pods")
}
