package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
)

const (
	// siteLabel holds a site's id, on all that it has outside its namespace.
	siteLabel = "bench.troth.dev/site"

	platformAPI = "/apis/platform.kratix.io/v1alpha1"
)

// site is one scenario's own namespace, Git remote, state stores, Destinations and Promises.
type site struct {
	*platform
	id     string
	remote *remote
	// fleet is set while it has a Promise with settled requests that another scenario may use.
	fleet *promise
}

// newSite removes the last site, and makes one with a remote. With no Destinations it has no state store.
func (b *bench) newSite(ctx context.Context, p *platform, destinations int) (*site, error) {
	if err := b.clear(ctx); err != nil {
		return nil, err
	}
	remote, err := startRemote(ctx, p.address, max(1, min(b.stores, destinations)))
	if err != nil {
		return nil, err
	}
	s := &site{platform: p, id: "bench-" + strings.ToLower(rand.Text()[:6]), remote: remote}
	b.standing = s
	if err := s.Create(ctx, &corev1.Namespace{ObjectMeta: s.meta(s.id)}); err != nil {
		return nil, err
	}
	// Kubernetes refuses pods until there is one, and then waits before it tries again.
	if err := s.await(ctx, 1, query{what: "service accounts", path: s.path("/api/v1", "serviceaccounts")}, exists); err != nil || destinations == 0 {
		return s, err
	}
	return s, s.addDestinations(ctx, destinations)
}

func (s *site) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: name, Labels: s.labels()}
}

func (s *site) numbered(i int) string { return fmt.Sprintf("%s-%d", s.id, i) }

func (s *site) labels() map[string]string { return map[string]string{siteLabel: s.id} }

func (s *site) path(group, resource string) string {
	return group + "/namespaces/" + s.id + "/" + resource
}

// own selects the site's objects of a kind that has no namespace.
func (s *site) own(what, path string) query {
	return query{what: what, path: path, labels: siteLabel + "=" + s.id}
}

func (s *site) addDestinations(ctx context.Context, count int) error {
	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: s.id, Name: "git"},
		Data:       map[string][]byte{"username": []byte(gitUser), "password": []byte(s.remote.password), "ca.crt": s.remote.authority},
	}
	if err := s.Create(ctx, secret); err != nil {
		return err
	}
	stores := len(s.remote.repositories)
	for i, repo := range s.remote.repositories {
		if err := s.Create(ctx, &api.GitStateStore{ObjectMeta: s.meta(s.numbered(i)), Spec: api.GitStateStoreSpec{
			StateStoreCore: api.StateStoreCore{SecretRef: &corev1.SecretReference{Namespace: s.id, Name: secret.Name}},
			URL:            repo.url, Branch: branch, AuthMethod: api.AuthBasic,
		}}); err != nil {
			return err
		}
	}
	if err := s.await(ctx, stores, s.own("ready state stores", platformAPI+"/gitstatestores"), holds(meta.ReadyCondition)); err != nil {
		return err
	}
	destinations, err := encode(count, func(i int) any {
		name, store := s.numbered(i), api.StateStoreReference{Kind: api.GitStateStoreKind, Name: s.numbered(i % stores)}
		return api.Destination{
			TypeMeta: metav1.TypeMeta{APIVersion: api.GroupVersion.String(), Kind: "Destination"}, ObjectMeta: s.meta(name),
			Spec: api.DestinationSpec{Path: name, StrictMatchLabels: true, StateStoreRef: store},
		}
	})
	if err != nil {
		return err
	}
	if err := s.post(ctx, platformAPI+"/destinations", destinations...); err != nil {
		return err
	}
	return s.await(ctx, count, s.own("ready Destinations", platformAPI+"/destinations"), holds(meta.ReadyCondition))
}

// clear removes the standing site.
func (b *bench) clear(ctx context.Context) error {
	s := b.standing
	if s == nil {
		return nil
	}
	started := time.Now()
	s.fleet = nil
	if err := s.remove(ctx); err != nil {
		// It still stands, so the run's end tries again while the remote is there to take the deletions.
		return fmt.Errorf("removing the namespace %[1]s and what has the label %[2]s=%[1]s: %[3]w", s.id, siteLabel, err)
	}
	if elapsed := time.Since(started); elapsed > progressInterval {
		say("Removed %s in %s", s.id, elapsed.Round(time.Second))
	}
	b.standing = nil
	return s.remote.close()
}

// remove deletes each kind only once those that need it have gone.
func (s *site) remove(ctx context.Context) error {
	s.remote.ignore()
	s.remote.delay.Store(0)
	labelled, inside := client.MatchingLabels(s.labels()), client.InNamespace(s.id)
	for _, kind := range []struct {
		object client.Object
		scope  client.DeleteAllOfOption
		left   query
	}{
		{&api.Promise{}, labelled, s.own("Promises", platformAPI+"/promises")},
		{&api.Work{}, inside, query{what: "Works", path: s.path(platformAPI, "works")}},
		{&api.Destination{}, labelled, s.own("Destinations", platformAPI+"/destinations")},
		{&api.GitStateStore{}, labelled, s.own("state stores", platformAPI+"/gitstatestores")},
		{&batchv1.Job{}, inside, query{what: "pods", path: s.path("/api/v1", "pods")}},
	} {
		if err := s.DeleteAllOf(ctx, kind.object, kind.scope, client.PropagationPolicy(metav1.DeletePropagationBackground)); err != nil {
			return err
		}
		if err := s.await(ctx, 0, kind.left, exists); err != nil {
			return err
		}
	}
	if err := s.Delete(ctx, &corev1.Namespace{ObjectMeta: s.meta(s.id)}); client.IgnoreNotFound(err) != nil {
		return err
	}
	return s.await(ctx, 0, s.own("namespaces", "/api/v1/namespaces"), exists)
}
