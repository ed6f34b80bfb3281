package webhook

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/pipelines"
)

// maxStatusBytes leaves room for the rest of a request in one etcd value.
const maxStatusBytes = 512 << 10

// objectMap has objects by Kind.apiVersion, and then by name.
type objectMap map[string]map[string]*unstructured.Unstructured

type syncRequest struct {
	Controller *controller                `json:"controller"`
	Parent     *unstructured.Unstructured `json:"parent"`
	Children   objectMap                  `json:"children"`
	Related    objectMap                  `json:"related"`
	Finalizing bool                       `json:"finalizing"`
}

type syncReply struct {
	Status             map[string]any   `json:"status"`
	Children           []map[string]any `json:"children"`
	ResyncAfterSeconds float64          `json:"resyncAfterSeconds"`
	Finalized          bool             `json:"finalized"`
}

// digest leaves out what changes with each write of the platform's own part of the status.
func (r syncRequest) digest(ignoreStatus bool) (sum [sha256.Size]byte, err error) {
	r.Parent = r.Parent.DeepCopy()
	if r.Parent.SetResourceVersion(""); ignoreStatus {
		delete(r.Parent.Object, "status")
	}
	text, err := json.Marshal(r)
	return sha256.Sum256(text), err
}

func (r *syncReply) statusUpdate() (pipelines.StatusUpdate, error) {
	if text, _ := json.Marshal(r.Status); len(text) > maxStatusBytes { //nolint:errchkjson // It was decoded from JSON.
		return pipelines.StatusUpdate{}, fmt.Errorf("status is over %d KiB; keep the bulk in a child", maxStatusBytes>>10)
	}
	status := runtime.DeepCopyJSON(r.Status)
	conditions, _ := status["conditions"].([]any)
	for _, condition := range conditions {
		// Metacontroller stores any text here. The platform fills in its own time, and the hook is shown what it gave.
		if fields, _ := condition.(map[string]any); !isTime(fields["lastTransitionTime"]) {
			delete(fields, "lastTransitionTime")
		}
	}
	update, err := pipelines.ReadStatus(status)
	if err != nil {
		return update, fmt.Errorf("status: %w", err)
	}
	given, _ := r.Status["conditions"].([]any)
	for i := range min(len(given), len(update.Given)) {
		update.Given[i], _ = given[i].(map[string]any)
	}
	return update, nil
}

func isTime(value any) bool {
	text, _ := value.(string)
	_, err := time.Parse(time.RFC3339, text)
	return err == nil
}

// parent is the request with the status that the hook last returned, beside the fields of other steps.
func (e *evaluation) parent() *unstructured.Unstructured {
	parent := e.Object.DeepCopy()
	parent.SetManagedFields(nil)
	status, _ := parent.Object["status"].(map[string]any)
	if status == nil {
		status = map[string]any{}
	}
	if e.state.ObservedGeneration > 0 {
		status["observedGeneration"] = e.state.ObservedGeneration
	}
	if parent.Object["status"] = status; len(status) == 0 {
		delete(parent.Object, "status")
	}
	return parent
}

// controller is the CompositeController that a step stands for.
type controller struct {
	metav1.TypeMeta `json:",inline"`
	Metadata        metav1.ObjectMeta `json:"metadata"`
	Spec            controllerSpec    `json:"spec"`
}

type controllerSpec struct {
	ParentResource      parentResource              `json:"parentResource"`
	ChildResources      []api.ChildResource         `json:"childResources,omitempty"`
	Hooks               map[hookRole]controllerHook `json:"hooks"`
	ResyncPeriodSeconds int32                       `json:"resyncPeriodSeconds,omitempty"`
	GenerateSelector    bool                        `json:"generateSelector,omitempty"`
}

type parentResource struct {
	APIVersion          string `json:"apiVersion"`
	Resource            string `json:"resource"`
	IgnoreStatusChanges bool   `json:"ignoreStatusChanges,omitempty"`
}

type controllerHook struct {
	Version string `json:"version,omitempty"`
	Webhook struct {
		URL     string           `json:"url"`
		Timeout *metav1.Duration `json:"timeout,omitempty"`
	} `json:"webhook"`
}

func (e *evaluation) controller() *controller {
	hooks := map[hookRole]controllerHook{}
	for role, hook := range map[hookRole]*api.Hook{syncRole: &e.Sync, finalizeRole: e.Finalize, customizeRole: e.Customize} {
		if hook != nil {
			shown := controllerHook{Version: hook.Version}
			shown.Webhook.URL, shown.Webhook.Timeout = endpoint{role, hook}.address(), hook.Timeout
			hooks[role] = shown
		}
	}
	named := e.pipeline.Metadata
	return &controller{
		TypeMeta: metav1.TypeMeta{APIVersion: "metacontroller.k8s.io/v1alpha1", Kind: "CompositeController"},
		Metadata: metav1.ObjectMeta{Name: named.Name, Labels: named.Labels, Annotations: named.Annotations},
		Spec: controllerSpec{
			ParentResource: parentResource{APIVersion: e.Object.GetAPIVersion(), Resource: e.Plural, IgnoreStatusChanges: e.IgnoreStatusChanges},
			ChildResources: e.ChildResources, Hooks: hooks, ResyncPeriodSeconds: e.ResyncPeriodSeconds, GenerateSelector: e.GenerateSelector,
		},
	}
}
