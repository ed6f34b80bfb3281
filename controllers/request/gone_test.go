package request

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	toolscache "k8s.io/client-go/tools/cache"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
)

var _ = DescribeTable("whether a deleted request slipped past its finalizer",
	func(finalizers []string, deleting *metav1.Time, want bool) {
		request := &unstructured.Unstructured{}
		request.SetKind("Thing")
		request.SetFinalizers(finalizers)
		request.SetDeletionTimestamp(deleting)
		last, err := compact(request)
		Expect(err).NotTo(HaveOccurred())
		_, got := slipped(last)
		Expect(got).To(Equal(want))
		_, got = slipped(toolscache.DeletedFinalStateUnknown{Obj: last})
		Expect(got).To(BeFalse(), "when its end was missed")
	},
	Entry("it went while it had one", []string{api.CleanupFinalizer}, nil, true),
	Entry("it was released, by Troth or by hand", []string{api.CleanupFinalizer}, new(metav1.Now()), false),
	Entry("the finalizer was taken off first", nil, nil, false),
)
