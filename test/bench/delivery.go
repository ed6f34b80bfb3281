package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/lib/names"
	"github.com/troth-platform/troth/lib/workload"
)

// work gives a Work with one file of about 1 KB. With no request it is a dependency, which goes to every Destination.
func (s *site) work(name, request string) ([]byte, error) {
	group := api.WorkloadGroup{
		ID: names.MD5("."), Directory: ".",
		DestinationSelectors: []api.SourcedSelector{{Source: api.SourcePromise, Selector: api.Selector{MatchLabels: s.labels()}}},
	}
	file := fmt.Appendf(nil, "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: %s}\ndata: {text: %s}\n", name, strings.Repeat(rand.Text(), 38))
	if err := new(workload.Packer).Pack(&group, map[string][]byte{measuredFile: file}); err != nil {
		return nil, err
	}
	return json.Marshal(api.Work{
		TypeMeta:   metav1.TypeMeta{APIVersion: api.GroupVersion.String(), Kind: "Work"},
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{api.PipelineNameLabel: "render"}},
		Spec:       api.WorkSpec{PromiseName: s.id, ResourceName: request, WorkloadGroups: []api.WorkloadGroup{group}},
	})
}

// deliver creates Works, and times them until as many files as the scenario's size are in Git.
func (t *trial) deliver(ctx context.Context, s *site, works ...[]byte) (inGit time.Duration, _ cost, _ error) {
	c, err := t.measure(ctx, s, t.String(), func() error {
		files, started := s.remote.expect(), time.Now()
		if err := s.post(ctx, s.path(platformAPI, "works"), works...); err != nil {
			return err
		}
		ended, err := files.await(ctx, t.size)
		inGit = ended.Sub(started)
		return err
	})
	return inGit, c, err
}

func delivery(slow bool) func(context.Context, *trial) error {
	return func(ctx context.Context, t *trial) error {
		s, err := t.newSite(ctx, t.platform, burstDestinations)
		if err != nil {
			return err
		}
		works := make([][]byte, t.size)
		for i := range works {
			name := fmt.Sprint("work-", i)
			if works[i], err = s.work(name, name); err != nil {
				return err
			}
		}
		floor := t.w()
		if slow {
			s.remote.delay.Store(int64(t.pushDelay))
			floor.Name, floor.Value = "W + delay", floor.Value+t.pushDelay.Seconds()
		}
		inGit, c, err := t.deliver(ctx, s, works...)
		if err != nil {
			return err
		}
		written := t.Time("in Git", inGit).Against(floor)
		pushes := t.addCost(c, t.size, "a Work").pushes
		switch {
		case !slow:
			t.target(written, 7)
		case t.pushDelay == defaultPushDelay && t.stores == 1:
			t.target(pushes, 10)
		}
		return nil
	}
}

func fanout(ctx context.Context, t *trial) error {
	s, err := t.newSite(ctx, t.platform, t.size)
	if err != nil {
		return err
	}
	work, err := s.work("dependency", "")
	if err != nil {
		return err
	}
	inGit, c, err := t.deliver(ctx, s, work)
	if err != nil {
		return err
	}
	t.target(t.Time("in Git", inGit).Against(t.w()), 3)
	t.addCost(c, t.size, "a Destination")
	return nil
}
