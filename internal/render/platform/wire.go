package platform

import (
	"encoding/json"
	"errors"
	"io"
	"mime"
	"net/http"

	jsonpatch "github.com/evanphx/json-patch/v5"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/troth-platform/troth/lib/manifest"
)

func reply(w http.ResponseWriter, code int, value any) {
	encoded, err := json.Marshal(value)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", runtime.ContentTypeJSON)
	w.WriteHeader(code)
	_, _ = w.Write(encoded) // A caller that has gone needs no answer.
}

func refuse(w http.ResponseWriter, err error) {
	refusal, is := errors.AsType[*apierrors.StatusError](err)
	if !is {
		refusal = apierrors.NewBadRequest(err.Error())
	}
	status := refusal.Status()
	status.APIVersion, status.Kind = "v1", "Status"
	reply(w, int(status.Code), status)
}

func (c Call) format() string {
	format, _, _ := mime.ParseMediaType(c.Header.Get("Content-Type"))
	return format
}

// edit gives what a call's body makes of an object, which it leaves as it is. A call that is no patch replaces it.
func edit(object *unstructured.Unstructured, call Call) (*unstructured.Unstructured, error) {
	body, err := io.ReadAll(call.Body)
	if err == nil {
		body, err = asJSON(body, call.format())
	}
	if err == nil && call.Info.Verb == "patch" {
		body, err = patched(object, body, types.PatchType(call.format()))
	}
	edited := &unstructured.Unstructured{}
	if err == nil {
		err = utiljson.Unmarshal(body, &edited.Object)
	}
	if err == nil && edited.Object == nil {
		err = errors.New("the body must be an object")
	}
	return edited, err
}

func asJSON(body []byte, format string) ([]byte, error) {
	var value any
	var err error
	switch format {
	case runtime.ContentTypeProtobuf:
		value, _, err = scheme.Codecs.UniversalDeserializer().Decode(body, nil, nil)
	case runtime.ContentTypeYAML, string(types.ApplyYAMLPatchType):
		value, err = manifest.Sole(body)
	default:
		return body, nil
	}
	if err != nil {
		return nil, err
	}
	return json.Marshal(value)
}

// patched takes a server-side apply for a merge, since no field has a manager here.
func patched(object *unstructured.Unstructured, patch []byte, format types.PatchType) ([]byte, error) {
	before, err := json.Marshal(object.Object)
	if err != nil {
		return nil, err
	}
	switch format {
	case types.JSONPatchType:
		operations, err := jsonpatch.DecodePatch(patch)
		if err != nil {
			return nil, err
		}
		return operations.ApplyWithOptions(before, &jsonpatch.ApplyOptions{AccumulatedCopySizeLimit: maxBodyBytes})
	case types.StrategicMergePatchType:
		typed, err := scheme.Scheme.New(object.GroupVersionKind())
		if err != nil {
			return nil, errors.New("a custom kind takes no strategic merge patch; send a merge patch")
		}
		return strategicpatch.StrategicMergePatch(before, patch, typed)
	default:
		return jsonpatch.MergePatch(before, patch)
	}
}
