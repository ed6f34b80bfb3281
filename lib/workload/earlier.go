package workload

import (
	"context"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
)

// GroupAt gives a group as the Work had it at a definition, or as it is now if it keeps no such output. It is nil if there is none.
func GroupAt(work *api.Work, definition, id string) *api.WorkloadGroup {
	groups := work.Spec.WorkloadGroups
	if earlier := EarlierAt(work, definition); earlier != nil {
		groups = earlier.WorkloadGroups
	}
	if at := slices.IndexFunc(groups, func(group api.WorkloadGroup) bool { return group.ID == id }); at >= 0 {
		return &groups[at]
	}
	return nil
}

// EarlierAt gives the output that a Work keeps of another definition than its own, or nil.
func EarlierAt(work *api.Work, definition string) *api.EarlierOutput {
	at := slices.IndexFunc(work.Spec.Earlier, func(earlier api.EarlierOutput) bool { return earlier.Definition == definition })
	if at < 0 || definition == work.Spec.Definition {
		return nil
	}
	return &work.Spec.Earlier[at]
}

// Shelve moves the files of groups into Chunks, where they take no room from the Work's next output.
func (p *Packer) Shelve(ctx context.Context, live client.Reader, groups []api.WorkloadGroup) (shelved []api.WorkloadGroup, _ error) {
	for _, group := range groups {
		if len(group.Workloads) > 0 {
			files, err := UnpackSealed(ctx, live, p.Work.Namespace, &group)
			if group.Workloads, group.Chunks = nil, nil; err == nil {
				err = p.chunk(&group, files)
			}
			if err != nil {
				return nil, err
			}
		}
		shelved = append(shelved, group)
	}
	return shelved, nil
}
