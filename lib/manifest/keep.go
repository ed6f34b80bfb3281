package manifest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
)

// What tells Flux and Argo CD to leave an object.
const (
	fluxPrune   = "kustomize.toolkit.fluxcd.io/prune"
	argoOptions = "argocd.argoproj.io/sync-options"
	argoKeep    = "Prune=false,Delete=false"
	// markedKey is on what MarkKept has marked, and holds what its author gave as fluxPrune.
	markedKey = "troth.dev/marked"
)

// maxKeptBytes bounds one marked document, above what any pipeline may write.
const maxKeptBytes = 128 << 20

// Keep lists the kinds that outlast their output, as Kind or Kind.group, or else api.KeepAll.
type Keep []string

// Covers is also true of Namespaces and CRDs once anything is kept, since they would take it with them.
func (k Keep) Covers(kind schema.GroupKind) bool {
	holder := kind == schema.GroupKind{Kind: "Namespace"} || kind == schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
	return slices.ContainsFunc(k, func(entry string) bool {
		return holder || entry == api.KeepAll || strings.EqualFold(entry, kind.Kind) || strings.EqualFold(entry, kind.String())
	})
}

// MarkKept gives files in which Flux and Argo CD are told to leave what keep covers. A file with none of that is not touched.
func MarkKept(files map[string][]byte, keep Keep) (map[string][]byte, error) {
	if len(keep) == 0 {
		return files, nil
	}
	marked := maps.Clone(files)
	for name, content := range files {
		if !IsManifest(name) {
			continue
		}
		// Its worker reports a file that does not parse.
		documents, unread := Documents(name, content)
		if unread != nil || !keep.markAll(documents) {
			continue
		}
		var err error
		if marked[name], err = rewrite(name, documents); err != nil {
			return nil, fmt.Errorf("marking the objects to keep in %s: %w", name, err)
		}
	}
	return marked, nil
}

// markAll reports whether it has marked any.
func (k Keep) markAll(documents []any) (marked bool) {
	for _, document := range documents {
		fields, _ := document.(map[string]any)
		object := &unstructured.Unstructured{Object: fields}
		if items, isList := fields["items"].([]any); isList && strings.HasSuffix(object.GetKind(), "List") {
			marked = k.markAll(items) || marked
			continue
		}
		// A change would void the signature of what its author has encrypted.
		if object.GetName() == "" || fields["sops"] != nil || !k.Covers(object.GroupVersionKind().GroupKind()) {
			continue
		}
		annotations := labels.Merge(object.GetAnnotations(), labels.Set{markedKey: object.GetAnnotations()[fluxPrune], fluxPrune: "disabled"})
		annotations[argoOptions] = strings.TrimPrefix(annotations[argoOptions]+","+argoKeep, ",")
		object.SetAnnotations(annotations)
		marked = true
	}
	return marked
}

func rewrite(name string, documents []any) ([]byte, error) {
	encode, separator := func(document any) ([]byte, error) { return Marshal(document, maxKeptBytes) }, "---\n"
	if strings.EqualFold(path.Ext(name), ".json") {
		encode, separator = json.Marshal, "\n"
	}
	texts := make([][]byte, len(documents))
	for i, document := range documents {
		var err error
		if texts[i], err = encode(document); err != nil {
			return nil, err
		}
	}
	return bytes.Join(texts, []byte(separator)), nil
}

// UnmarkKept undoes MarkKept, so that two requests with different policies can share an object.
func UnmarkKept(object *unstructured.Unstructured) {
	annotations := object.GetAnnotations()
	authors, marked := annotations[markedKey]
	if !marked {
		return
	}
	delete(annotations, markedKey)
	if annotations[fluxPrune] = authors; authors == "" {
		delete(annotations, fluxPrune)
	}
	if annotations[argoOptions] = strings.TrimSuffix(strings.TrimSuffix(annotations[argoOptions], argoKeep), ","); annotations[argoOptions] == "" {
		delete(annotations, argoOptions)
	}
	object.SetAnnotations(annotations)
}
