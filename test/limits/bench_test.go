//go:build long && linux

package limits_test

import (
	"bytes"
	"fmt"
	"testing"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/lib/workload"
	"github.com/troth-platform/troth/pipelines"
	"github.com/troth-platform/troth/pipelines/bundle"
)

// BenchmarkReceive is the manager's work from an upload's bytes to a Work's Chunks.
func BenchmarkReceive(b *testing.B) {
	for _, files := range []int{1, 10_000} {
		sent := bundle.Bundle{Output: map[string][]byte{}}
		for i := range files {
			sent.Output[fmt.Sprint(i)] = noise(32 << 20 / files)
		}
		packed, err := sent.Pack()
		if err != nil {
			b.Fatal(err)
		}
		b.Run(fmt.Sprintf("32MiB/files=%d", files), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				received, err := bundle.Read(bytes.NewReader(packed))
				if err != nil {
					b.Fatal(err)
				}
				result, err := pipelines.Interpret(received, api.ActionConfigure)
				if err != nil {
					b.Fatal(err)
				}
				if err := new(workload.Packer).PackSealed(b.Context(), nil, &api.WorkloadGroup{}, result.Groups[0].Files); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

// BenchmarkRefuse counts the sender's time and memory too.
func BenchmarkRefuse(b *testing.B) {
	for _, files := range []int{1, 1024} {
		b.Run(fmt.Sprintf("1GiB/files=%d", files), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if upload(files, 1<<30) == nil {
					b.Fatal("it was taken")
				}
			}
		})
	}
}
