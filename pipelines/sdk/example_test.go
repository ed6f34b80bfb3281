package sdk_test

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/troth-platform/troth/pipelines/sdk"
)

type greeting = sdk.Object[struct{ Text string }, struct{}]

type configMap struct {
	APIVersion string            `json:"apiVersion"`
	Kind       string            `json:"kind"`
	Metadata   sdk.Metadata      `json:"metadata"`
	Data       map[string]string `json:"data"`
}

func greet(_ context.Context, _ sdk.Run, request greeting) (sdk.Result, error) {
	name := request.Metadata.UniqueName("greeting", 63)
	return sdk.Result{
		Objects: map[string][]any{"greeting.yaml": {configMap{
			APIVersion: "v1", Kind: "ConfigMap", Metadata: sdk.Metadata{Namespace: "default", Name: name},
			Data: map[string]string{"text": cmp.Or(request.Spec.Text, "Hello")},
		}}},
		Status:      map[string]string{"configMap": name},
		Destination: map[string]string{"environment": "dev"},
	}, nil
}

// A container's program is one call.
func ExampleMain() {
	sdk.Main(greet)
}

// A test calls the pipeline itself.
func ExamplePipeline() {
	result, _ := greet(context.Background(), sdk.Run{}, greeting{Metadata: sdk.Metadata{Namespace: "shop", Name: "front"}})
	text, _ := sdk.Marshal(result.Objects["greeting.yaml"]...)
	fmt.Print(string(text))
	// Output:
	// apiVersion: v1
	// data:
	//   text: Hello
	// kind: ConfigMap
	// metadata:
	//   name: greeting-front-0c15709e9dc0
	//   namespace: default
}

// A pipeline can hold its workflow until something else has happened.
func ExampleWait() {
	type order = sdk.Object[struct{}, struct{ Paid bool }]
	sdk.Main(func(_ context.Context, _ sdk.Run, request order) (sdk.Result, error) {
		if !request.Status.Paid {
			return sdk.Result{Wait: &sdk.Wait{Message: "Waiting for payment", RetryAfter: time.Minute}}, nil
		}
		return sdk.Result{}, nil
	})
}
