package workflow

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
)

var _ = DescribeTable("a request's annotation",
	func(key, value, keep, refusal string) {
		request := &unstructured.Unstructured{}
		request.SetName("app")
		request.SetAnnotations(map[string]string{key: value})
		promise := &api.Promise{ObjectMeta: metav1.ObjectMeta{Name: "web"}}
		promise.Spec.Deletion.Keep = []string{"Secret"}
		read := wishesOf(request, promise)
		Expect(strings.Join(read.keep, " ")).To(Equal(keep))
		if refusal == "" {
			Expect(read.unreadable).NotTo(HaveOccurred())
		} else {
			Expect(read.unreadable).To(MatchError(ContainSubstring(refusal)))
			Expect(read.annotations).To(BeEmpty())
		}
	},
	Entry(nil, api.KeepAnnotation, " Cluster.example.com , Secret", "Cluster.example.com Secret", ""),
	Entry(nil, api.KeepAnnotation, "pvc,PersistentVolumeClaim", "all", `"pvc"`),
	Entry(nil, api.DependsOnAnnotation, "db/orders, cache/sessions", "Secret", ""),
	Entry(nil, api.DependsOnAnnotation, "db/other-namespace/orders", "Secret", "PROMISE/NAME"),
	Entry(nil, api.DependsOnAnnotation, strings.Repeat("db/orders,", 32)+"db/orders", "Secret", "more than 32"),
	Entry(nil, api.BesideAnnotation, "db/orders,db/billing", "Secret", "name one"),
	Entry(nil, api.BesideAnnotation, "web/app", "Secret", "itself"),
)
