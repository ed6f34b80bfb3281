package agent

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/lib/names"
)

const (
	// systemNamespace holds the inventories on the worker.
	systemNamespace = "troth-agent-system"
	inventoryPrefix = "inventory-"
	inventoryKey    = "inventory.json"
	// inventoryLabel holds the placement's id, and api.DestinationLabel keeps apart what different Destinations left.
	inventoryLabel = "troth.dev/inventory"

	// inventoryFormat rises only for a change that an older agent would misread. Every format stays readable.
	inventoryFormat = 1
)

type savedInventory struct {
	Format    int          `json:"format"`
	Placement string       `json:"placement,omitempty"`
	Objects   []savedClaim `json:"objects"`
}

type savedClaim struct {
	Group     string `json:"group,omitempty"`
	Version   string `json:"version"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
	Rank      int    `json:"rank,omitempty"`
	Hash      string `json:"hash,omitempty"`
}

func (i *inventory) encode() string {
	saved := savedInventory{Format: inventoryFormat, Placement: i.placement}
	for _, r := range slices.SortedFunc(maps.Keys(i.claims), ref.compare) {
		c := i.claims[r].saved(r)
		saved.Objects = append(saved.Objects, savedClaim{r.Group, c.version, r.Kind, r.namespace, r.name, c.rank, c.hash})
	}
	content, _ := json.Marshal(saved) //nolint:errchkjson // Strings and numbers always encode.
	return string(content)
}

// decodeInventory reads the content of the object that holder names.
func decodeInventory(holder, content string) *inventory {
	loaded := &inventory{claims: map[ref]claim{}}
	var saved savedInventory
	err := json.Unmarshal([]byte(content), &saved)
	switch {
	case saved.Format > inventoryFormat:
		loaded.unreadable = fmt.Errorf("%s has inventory format %d, and this agent reads up to %d; upgrade the agent", holder, saved.Format, inventoryFormat)
	case err != nil || saved.Format < 1:
		loaded.unreadable = fmt.Errorf("%s is not a valid inventory; delete it and restart the agent", holder)
	default:
		loaded.placement = saved.Placement
		for _, c := range saved.Objects {
			loaded.claims[ref{schema.GroupKind{Group: c.Group, Kind: c.Kind}, c.Namespace, c.Name}] = claim{c.Version, c.Rank, c.Hash}
		}
	}
	if loaded.unreadable != nil {
		loaded.unread = content
	}
	return loaded
}

// shelf keeps one Destination's inventories in ConfigMaps on the worker.
type shelf struct {
	worker      *worker
	destination string
}

func (s shelf) name(id string) string {
	return inventoryPrefix + id + "-" + names.ID(s.destination)[:8]
}

func (s shelf) load(ctx context.Context) (map[string]*inventory, error) {
	c, err := s.worker.client()
	if err != nil {
		return nil, err
	}
	var list corev1.ConfigMapList
	if err := c.List(ctx, &list, client.InNamespace(systemNamespace), client.MatchingLabels{api.DestinationLabel: names.Label(s.destination)}); err != nil {
		return nil, err
	}
	inventories := map[string]*inventory{}
	for _, item := range list.Items {
		if id := item.Labels[inventoryLabel]; item.Name == s.name(id) {
			inventories[id] = decodeInventory("ConfigMap "+systemNamespace+"/"+item.Name+" on the worker", item.Data[inventoryKey])
		}
	}
	return inventories, nil
}

func (s shelf) put(ctx context.Context, id, content string) error {
	return s.worker.inSystemNamespace(ctx, func(c client.Client) error {
		return c.Apply(ctx, corev1apply.ConfigMap(s.name(id), systemNamespace).
			WithLabels(map[string]string{inventoryLabel: id, api.DestinationLabel: names.Label(s.destination)}).
			WithData(map[string]string{inventoryKey: content}), client.FieldOwner(fieldManager), client.ForceOwnership)
	})
}

func (s shelf) remove(ctx context.Context, id string) error {
	c, err := s.worker.client()
	if err != nil {
		return err
	}
	return client.IgnoreNotFound(c.Delete(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: systemNamespace, Name: s.name(id)}}))
}
