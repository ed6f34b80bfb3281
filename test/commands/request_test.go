package commands_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/workflow"
	"github.com/troth-platform/troth/internal/caller"
	"github.com/troth-platform/troth/internal/catalog"
	"github.com/troth-platform/troth/internal/draw"
	"github.com/troth-platform/troth/internal/request"
	"github.com/troth-platform/troth/internal/terminal"
)

const databaseSpec = `{type: object, properties: {
  size: {type: string, enum: [small, large], default: small, description: How much room it has.},
  version: {type: string, x-kubernetes-validations: [{rule: self == oldSelf, message: it cannot be upgraded}]},
  replicas: {type: integer, minimum: 1, maximum: 9}, share: {type: number}, public: {type: boolean}, port: {x-kubernetes-int-or-string: true},
  ports: {type: array, items: {type: integer}}, limits: {type: object, additionalProperties: {type: string}},
  users: {type: array, maxItems: 3, items: {type: object, required: [name], properties: {admin: {type: boolean}, name: {type: string}}}},
  free: {type: object, x-kubernetes-preserve-unknown-fields: true}}}`

func offerWith(name, group, spec string) catalog.Offer {
	GinkgoHelper()
	return catalog.OfferOf(promiseWith(name, group, spec))
}

func promiseWith(name, group, spec string) *api.Promise {
	GinkgoHelper()
	return new(decoded[api.Promise](fmt.Sprintf(`{metadata: {name: %s}, status: {status: Available}, spec: {api: {
  apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: databases.%[2]s}, spec: {group: %[2]s, scope: Namespaced,
  names: {kind: Database, plural: databases, shortNames: [dbs]}, versions: [{name: v1, served: true, storage: true,
  schema: {openAPIV3Schema: {type: object, description: A database., properties: {spec: %[3]s}}}}]}}}}`, name, group, spec)))
}

// drafted applies --set arguments, and --unset for those that start with a dash, to a stored spec if there is one.
func drafted(spec, stored string, args ...string) (*unstructured.Unstructured, error) {
	offer := offerWith("db", "example.com", spec)
	var before *unstructured.Unstructured
	if stored != "" {
		before = new(decoded[unstructured.Unstructured](`{apiVersion: example.com/v1, kind: Database, metadata: {namespace: shop, name: orders}, spec: ` + stored + `}`))
	}
	var set, unset []string
	for _, arg := range args {
		if path, removes := strings.CutPrefix(arg, "-"); removes {
			unset = append(unset, path)
		} else {
			set = append(set, arg)
		}
	}
	edits, err := request.Edits(unset, set)
	if err != nil {
		return nil, err
	}
	return request.Draft(context.Background(), &offer, request.AddressOf(&offer, "shop", "orders"), before, edits)
}

var _ = Describe("setting a request's fields", func() {
	DescribeTable("gives", func(stored, want string, args ...string) {
		draft, err := drafted(databaseSpec, stored, args...)
		Expect(err).NotTo(HaveOccurred())
		Expect(json.Marshal(draft.Object["spec"])).To(MatchYAML(want))
	},
		Entry("an empty spec, for the server to default", "", "{}"),
		Entry("each value its field's type", "", `{version: "1.10", replicas: 3, share: 0.5, public: false}`, "version=1.10", "spec.replicas=3", "share=.5", "public=false"),
		Entry("text as it is", "", `{version: "[a=b, c]"}`, "version=[a=b, c]"),
		Entry("empty text", "", `{version: ""}`, "version="),
		Entry("a port by number", "", "{port: 80}", "port=80"),
		Entry("a port by name", "", "{port: 25%}", "port=25%"),
		Entry("a list from commas", "", "{ports: [80, 443]}", "ports=80, 443"),
		Entry("an empty list", "{ports: [1]}", "{ports: []}", "ports="),
		Entry("objects from YAML, and items by index", "", "{users: [{name: a, admin: true}, {name: '7'}]}", "users=[{name: a}]", "users[0].admin=true", "users[1].name=7"),
		Entry("a map's key with dots", "", `{limits: {example.com/gpu: "1"}}`, `limits.example\.com/gpu=1`),
		Entry("what reads back the same, where no schema says", "", `{free: {a: 7, b: "007", c: "1.10", d: true, e: "no", f: {g: 1.5}}}`,
			"free.a=7", "free.b=007", "free.c=1.10", "free.d=true", "free.e=no", "free.f.g=1.5"),
		Entry("the rest as it was", "{replicas: 2, users: [{name: a}, {name: b}]}", "{size: large, users: [{name: b}]}", "size=large", "-replicas", "-users[0]", "-limits.none", "-ports[4]"),
	)

	It("sets labels as text, and prefers a field of the spec that is called metadata", func() {
		Expect(drafted(databaseSpec, "", "metadata.labels.tier=1")).To(HaveField("GetLabels()", HaveKeyWithValue("tier", "1")))
		Expect(drafted("{type: object, properties: {metadata: {type: string}}}", "", "metadata=a")).To(HaveField("Object", HaveKeyWithValue("spec", HaveKey("metadata"))))
	})

	DescribeTable("refuses", func(stored, message string, args ...string) {
		_, err := drafted(databaseSpec, stored, args...)
		Expect(err).To(MatchError(ContainSubstring(message)))
	},
		Entry(nil, "", "spec.replica: unknown field; did you mean replicas?", "replica=1"),
		Entry(nil, "", "troth catalog db -n shop", "replica=1"),
		Entry(nil, "", "did you mean large?", "size=lrage"),
		Entry(nil, "", "spec.public: must be true or false", "public=yes"),
		Entry(nil, "", "spec.share: must be a number", "share=NaN"),
		Entry(nil, "", "spec.users[0].name: is required", "users[0].admin=true"),
		Entry(nil, "{version: a}", "it cannot be upgraded", "version=b"),
		Entry(nil, "", "the list has 0 items, so the next is [0]", "ports[2000000000]=1"),
		Entry(nil, "{size: small}", "has no fields", "size.a=b"),
		Entry(nil, "{size: small}", "is not a list", "size[0]=b"),
		Entry(nil, "{}", "there is no field replica", "-replica"),
		Entry(nil, "", "not YAML or JSON", "users=[{"),
		Entry(nil, "", "only labels and annotations", "metadata.name=other"),
		Entry(nil, "", "write it as path=value", "size"),
		Entry(nil, "", "give the path alone", "-size=large"),
		Entry(nil, "", "a field's name is missing", "a..b=c"),
		Entry(nil, "", "an index is a number", "ports[-1]=1"),
		Entry(nil, "", "at most 32 parts", strings.Repeat("free.", 32)+"a=b"),
	)

	It("asks for a required field of a spec that was not mentioned", func() {
		_, err := drafted("{type: object, required: [owner], properties: {owner: {type: string}}}", "")
		invalid, _ := errors.AsType[*request.Invalid](err)
		Expect(invalid.Problems).To(ConsistOf(HaveField("Field", "spec.owner")))
	})
})

var _ = Describe("the catalog", func() {
	DescribeTable("finds", func(word, want string) {
		offered := catalog.Catalog{Items: []catalog.Offer{offerWith("mysql", "a.io", "{}"), offerWith("postgresql", "b.io", "{}"), {Name: "operators"}}}
		if offer, err := offered.FindKind(word); err == nil {
			Expect(offer.Name).To(Equal(want))
		} else {
			Expect(err).To(MatchError(HaveSuffix(want)))
		}
	},
		Entry(nil, "PostgreSQL", "postgresql"),
		Entry(nil, "Databases.b.io", "postgresql"),
		Entry(nil, "dbs.v1.a.io", "mysql"),
		Entry(nil, "data-base", "use one of mysql, postgresql"),
		Entry(nil, "database", "use one of mysql, postgresql"),
		Entry(nil, "postgres", "did you mean postgresql?"),
		Entry(nil, "operators", "has no requests; see troth explain promise/operators"),
	)

	It("keeps the kind of a Promise whose API has been broken, since its requests are still there", func() {
		offer := catalog.OfferOf(new(decoded[api.Promise](`{spec: {api: {kind: Typo}}, status: {kind: Database, apiVersion: a.io/v1, troth: {ready: {message: broken}}}}`)))
		Expect(offer).To(And(HaveField("Kind", "Database"), HaveField("Status", "Unavailable"), HaveField("Message", "broken"), HaveField("API", BeNil())))
	})

	It("keeps the version that is stored while an edit of it is held back", func() {
		promise := promiseWith("db", "example.com", "{}")
		promise.Status.PromiseSummary = api.PromiseSummary{Status: api.PromiseUnavailable, Kind: "Database", APIVersion: "example.com/v0"}
		Expect(catalog.OfferOf(promise).APIVersion).To(Equal("example.com/v0"))
	})

	It("describes the fields, the required ones first, by the paths that --set takes", func() {
		offer := offerWith("db", "example.com", strings.Replace(databaseSpec, "properties:", "required: [version, size], properties:", 1))
		var drawn strings.Builder
		draw.Offer(terminal.Screen{Writer: &drawn}, offer.Describe(), "shop")
		Expect(drawn.String()).To(Equal(`db
A database.
Kind Database, in example.com/v1

Fields
  version  string; required; cannot be changed
      Rule: it cannot be upgraded
  free  object; takes any field
  limits  map of string
  port  int-or-string
  ports  list of integer
  public  boolean
  replicas  integer; at least 1; at most 9
  share  number
  size  string; one of small, large; default small
      How much room it has.
  users  list of object; at most 3 items
    users[].name  string; required
    users[].admin  boolean

Request one
  troth request db NAME --set version=STRING --wait -n shop
`))
	})
})

var _ = DescribeTable("steering a workflow",
	func(action request.Action, labels, status, want string) {
		order, err := request.Decide(ordersWith("labels: {"+labels+"}", status), action)
		if err != nil {
			Expect(err).To(MatchError(ContainSubstring(want)))
		} else {
			Expect(order.Label + "=" + order.Value).To(Equal(want))
		}
	},
	Entry("reruns", request.Rerun, "", "", "kratix.io/manual-reconciliation=true"),
	Entry("refuses to rerun what is paused", request.Rerun, `kratix.io/paused: "true"`, "", "troth resume db/orders -n shop "),
	Entry("reruns the requests only of a Promise", request.RerunRequests, "", "", "troth rerun promise/db --requests"),
	Entry("pauses", request.Pause, `kratix.io/paused: "false"`, "", "kratix.io/paused=true"),
	Entry("ends a pause before a suspension", request.Resume, `kratix.io/paused: "true", kratix.io/workflow-suspended: "true"`, "", "kratix.io/paused="),
	Entry("ends a suspension", request.Resume, `kratix.io/workflow-suspended: "true"`, "", "kratix.io/workflow-suspended="),
	Entry("points at a paused Promise", request.Resume, "", onlyReady("Unknown", "Paused", ""), "troth resume promise/db"),
	Entry("refuses to rerun under a paused Promise", request.Rerun, "", onlyReady("Unknown", "Paused", workflow.PromisePausedMessage), "troth resume promise/db"),
	Entry("reruns what has just been resumed", request.Rerun, "", onlyReady("Unknown", "Paused", workflow.PausedMessage), "kratix.io/manual-reconciliation=true"),
	Entry("has nothing to resume", request.Resume, "", "", "="),
)

var _ = DescribeTable("the commands for requests refuse, before they call a cluster",
	func(message string, args ...string) {
		GinkgoT().Setenv("KUBERNETES_SERVICE_HOST", "")
		Expect(run(append(append([]string{"troth"}, args...), "--kubeconfig", kubeconfigOf(""))...)).To(And(HaveField("Code", 1), HaveField("Err", ContainSubstring(message))))
	},
	Entry(nil, "give one request as KIND/NAME", "explain", "orders"),
	Entry(nil, "give one request as KIND/NAME", "pause", "db/a", "db/b"),
	Entry(nil, "cannot be a name", "logs", "db/.."),
	Entry(nil, "cannot be a name", "request", "db", "Orders"),
	Entry(nil, "write it as path=value", "request", "db", "orders", "--set", "size"),
	Entry(nil, "--timeout goes with --wait", "request", "db", "orders", "--timeout", "1m"),
	Entry(nil, "--timeout must be above zero", "rerun", "db/orders", "--wait", "--timeout", "0"),
	Entry(nil, "--selector", "get", "-l", "a=b=c"),
)

var _ = DescribeTable("the commands for requests say what is wrong with a cluster",
	func(code int, message string) {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if code == http.StatusNotFound && (r.URL.Path == "/api" || r.URL.Path == "/apis") {
				w.Header().Set("Content-Type", "application/json")
				_, _ = w.Write([]byte("{}"))
				return
			}
			w.WriteHeader(code)
		}))
		defer server.Close()
		Expect(run("troth", "get", "--kubeconfig", kubeconfigOf(""), "--server", server.URL)).To(And(HaveField("Code", 1), HaveField("Err", ContainSubstring(message))))
	},
	Entry("that is no platform", http.StatusNotFound, "this cluster has no Promise API"),
	Entry("that does not know the caller", http.StatusUnauthorized, "credentials"),
)

var _ = It("follows a request through an outage, and stops when a namesake has taken its place", func(ctx context.Context) {
	first, replaced := ordersWith("", ""), ordersWith("", onlyReady("True", "Healthy", ""))
	replaced.Object.SetUID("2")
	var reads int
	reach := &caller.Client{WithWatch: interceptor.NewClient(nil, interceptor.Funcs{
		Watch: func(context.Context, client.WithWatch, client.ObjectList, ...client.ListOption) (watch.Interface, error) {
			return watch.NewFake(), nil
		},
		Get: func(_ context.Context, _ client.WithWatch, _ client.ObjectKey, object client.Object, _ ...client.GetOption) error {
			if reads++; reads == 1 {
				return errors.New("connection refused")
			}
			replaced.Object.DeepCopyInto(object.(*unstructured.Unstructured))
			return nil
		},
	})}
	last, err := request.Follow(ctx, reach, first, func(now *request.Subject) bool { return now.Verdict().Holds() })
	Expect(err).To(MatchError(request.ErrNotFound))
	Expect(last).To(BeIdenticalTo(first))
})
