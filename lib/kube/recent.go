package kube

import (
	"context"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Marks are, for each kind, a resource version after which this process has created no such object. The zero value is ready.
type Marks struct {
	lock   sync.Mutex
	byKind map[schema.GroupKind]mark
}

type mark struct {
	// version is the highest that a write has given.
	version string
	// doubts counts the creations whose outcome was lost. Only a write that starts after the last of them makes the version trusted.
	doubts  int
	trusted bool
}

func (m *Marks) of(kind schema.GroupKind) mark {
	m.lock.Lock()
	defer m.lock.Unlock()
	return m.byKind[kind]
}

func (m *Marks) change(kind schema.GroupKind, edit func(*mark)) {
	m.lock.Lock()
	defer m.lock.Unlock()
	if m.byKind == nil {
		m.byKind = map[schema.GroupKind]mark{}
	}
	changed := m.byKind[kind]
	edit(&changed)
	m.byKind[kind] = changed
}

func (m *mark) doubt() { m.trusted, m.doubts = false, m.doubts+1 }

// raise takes in a write that started when the mark was start.
func (m *mark) raise(start mark, version string) {
	if order, err := resourceversion.CompareResourceVersion(version, m.version); err != nil || order > 0 {
		m.version = version
	}
	m.trusted = m.trusted || start.doubts == m.doubts
}

// Create notes the new object for ListRecent.
func (c Clients) Create(ctx context.Context, object client.Object, options ...client.CreateOption) error {
	err := c.marking(object, func() error { return c.Client.Create(ctx, object, options...) })
	if err != nil && c.Marks != nil {
		c.Marks.change(c.kindOf(object), (*mark).doubt)
	}
	return err
}

// marking makes a write. It must be one that gives the object another resource version only by changing it.
func (c Clients) marking(object client.Object, write func() error) error {
	if c.Marks == nil {
		return write()
	}
	kind, read := c.kindOf(object), object.GetResourceVersion()
	start := c.Marks.of(kind)
	err := write()
	if err == nil && object.GetResourceVersion() != read {
		c.Marks.change(kind, func(m *mark) { m.raise(start, object.GetResourceVersion()) })
	}
	return err
}

// ListRecent asks the API server for a list that has whatever was created before this process's last write of the kind, and by that write.
// It may lack other changes of the last moment. The server answers from its memory, whereas for a fully consistent list one with an
// older etcd decodes every object of the kind, which makes a burst quadratic.
func (c Clients) ListRecent(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	if c.Marks == nil {
		return c.Live.List(ctx, list, options...)
	}
	kind, all := c.kindOf(list), (&client.ListOptions{}).ApplyOptions(options)
	kind.Kind = strings.TrimSuffix(kind.Kind, "List")
	if last := c.Marks.of(kind); last.trusted {
		all.Raw = &metav1.ListOptions{ResourceVersion: last.version, ResourceVersionMatch: metav1.ResourceVersionMatchNotOlderThan}
	}
	err := c.Live.List(ctx, list, all)
	if apierrors.HasStatusCause(err, metav1.CauseTypeResourceVersionTooLarge) {
		// As after a restore of etcd.
		c.Marks.change(kind, func(m *mark) { *m = mark{doubts: m.doubts + 1} })
	}
	return err
}

// FromServerCache has a list answered from the API server's memory, like ListRecent, for a reader that has written nothing.
// It may lack changes of the last moment.
func FromServerCache() client.ListOption {
	return &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: "0"}}
}

func (c Clients) kindOf(object runtime.Object) schema.GroupKind {
	kind, _ := c.GroupVersionKindFor(object)
	return kind.GroupKind()
}
