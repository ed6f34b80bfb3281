package standin_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	plain   = `{apiVersion: v1, kind: ConfigMap, metadata: {generateName: c-}}`
	held    = `{apiVersion: v1, kind: Secret, metadata: {generateName: s-, finalizers: [example.com/hold]}}`
	release = `{"metadata":{"finalizers":null}}`
)

// newKind returns a CRD, and the manifest of an object of its kind.
func newKind(ctx context.Context) (crd *unstructured.Unstructured, manifest string) {
	group := namespace.Name + ".example.com"
	crd = create(ctx, `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: things.`+group+`},
  spec: {group: `+group+`, scope: Namespaced, names: {plural: things, kind: Thing},
    versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`)
	return crd, `{apiVersion: ` + group + `/v1, kind: Thing, metadata: {generateName: t-}}`
}

func remove(ctx context.Context, obj client.Object, propagation metav1.DeletionPropagation) {
	GinkgoHelper()
	Expect(cluster.Client.Delete(ctx, obj, client.PropagationPolicy(propagation))).To(Succeed())
}

var _ = Describe("a namespace", func() {
	It("always has a default service account", func(ctx SpecContext) {
		account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace.Name, Name: "default"}}
		Eventually(exists(ctx, account)).Should(BeTrue())
		Expect(cluster.Client.Delete(ctx, account)).To(Succeed())
		Eventually(exists(ctx, account)).Should(BeTrue())
	})

	It("goes after its content, and says what holds it", func(ctx SpecContext) {
		_, thing := newKind(ctx)
		content := []client.Object{create(ctx, thing), create(ctx, plain), create(ctx, workload("v1", "Service", "ports: [{port: 80}]"))}
		for _, each := range workloads {
			content = append(content, create(ctx, each.manifest))
		}
		blocker := create(ctx, held)

		Expect(cluster.Client.Delete(ctx, namespace)).To(Succeed())
		for _, obj := range content {
			Eventually(exists(ctx, obj)).Should(BeFalse())
		}
		Eventually(func(g Gomega) {
			g.Expect(exists(ctx, namespace)()).To(BeTrue())
			g.Expect(namespace.Status.Conditions).To(ConsistOf(HaveField("Message", HaveSuffix(": secrets has 1"))))
		}).Should(Succeed())

		patch(ctx, blocker, release)
		Eventually(exists(ctx, namespace)).Should(BeFalse())
	})
})

var _ = Describe("garbage", func() {
	It("is collected down a chain of owners, through a kind that came late", func(ctx SpecContext) {
		_, thing := newKind(ctx)
		root := create(ctx, plain)
		middle := create(ctx, thing, root)
		leaf := create(ctx, plain, middle)
		Consistently(exists(ctx, leaf)).Should(BeTrue())

		remove(ctx, root, metav1.DeletePropagationBackground)
		Eventually(exists(ctx, middle)).Should(BeFalse())
		Eventually(exists(ctx, leaf)).Should(BeFalse())
	})

	It("is collected when its owner's CRD is deleted", func(ctx SpecContext) {
		crd, thing := newKind(ctx)
		dependent := create(ctx, plain, create(ctx, thing))
		remove(ctx, crd, metav1.DeletePropagationBackground)
		Eventually(exists(ctx, dependent)).Should(BeFalse())
	})

	It("is collected if its owner went while the stand-in was down, though a namesake has come", func(ctx SpecContext) {
		const named = `{apiVersion: v1, kind: ConfigMap, metadata: {name: owner}}`
		owner := create(ctx, named)
		dependent := create(ctx, plain, owner)
		stopStandIn()
		remove(ctx, owner, metav1.DeletePropagationBackground)
		create(ctx, named)
		startStandIn()
		Eventually(exists(ctx, dependent)).Should(BeFalse())
	})

	It("is not an object that has an owner left", func(ctx SpecContext) {
		first, second := create(ctx, plain), create(ctx, plain)
		shared := create(ctx, plain, first, second)
		remove(ctx, first, metav1.DeletePropagationForeground)
		Eventually(exists(ctx, first)).Should(BeFalse())
		Expect(exists(ctx, shared)()).To(BeTrue())
		Expect(shared.GetOwnerReferences()).To(Equal(references(second)))
	})

	It("is not an object whose owner's kind is unknown", func(ctx SpecContext) {
		owner := create(ctx, plain)
		owner.SetKind("Unknown")
		Consistently(exists(ctx, create(ctx, plain, owner))).Should(BeTrue())
	})

	It("is not an orphan", func(ctx SpecContext) {
		owner := create(ctx, plain)
		orphan := create(ctx, plain, owner)
		remove(ctx, owner, metav1.DeletePropagationOrphan)
		Eventually(exists(ctx, owner)).Should(BeFalse())
		Consistently(exists(ctx, orphan)).Should(BeTrue())
		Expect(orphan.GetOwnerReferences()).To(BeEmpty())
	})

	It("goes before its owners in a foreground deletion", func(ctx SpecContext) {
		root := create(ctx, plain)
		leaf := create(ctx, held, create(ctx, plain, root))
		remove(ctx, root, metav1.DeletePropagationForeground)
		Eventually(func(g Gomega) {
			g.Expect(exists(ctx, leaf)()).To(BeTrue())
			g.Expect(leaf.GetDeletionTimestamp()).NotTo(BeNil())
		}).Should(Succeed())
		Consistently(exists(ctx, root)).Should(BeTrue())

		Eventually(func(g Gomega) {
			g.Expect(exists(ctx, leaf)()).To(BeTrue())
			g.Expect(leaf.GetFinalizers()).To(HaveLen(1))
		}).Should(Succeed())
		patch(ctx, leaf, release)
		Eventually(exists(ctx, root)).Should(BeFalse())
	})

	It("does not deadlock a foreground deletion of a cycle", func(ctx SpecContext) {
		first := create(ctx, plain)
		second := create(ctx, plain, first)
		first.SetOwnerReferences(references(second))
		Expect(cluster.Client.Update(ctx, first)).To(Succeed())
		remove(ctx, first, metav1.DeletePropagationForeground)
		Eventually(exists(ctx, first)).Should(BeFalse())
		Eventually(exists(ctx, second)).Should(BeFalse())
	})
})
