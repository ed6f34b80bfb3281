package console_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/troth-platform/troth/test/scene"
)

var _ = Describe("a form", Ordered, func() {
	var s *scene.Scene
	var v *visitor
	BeforeAll(func() {
		s = newPlatform()
		offerDatabase(s, composition())
		v = visitLocally(s.ID)
	})
	blank := func(name string) *page {
		GinkgoHelper()
		return v.open("/").press(".offer a").fill("metadata.name", name)
	}
	edit := func(request client.Object) *page {
		GinkgoHelper()
		return v.open(pathOf(s, request)).press("#edit")
	}

	It("is found in the catalog, by its description too", func() {
		Expect(v.open("/")).To(says(http.StatusOK, "Thing", "A <b>database</b> for a team.", "v1"))
		Expect(v.open("/?q=TEAM+database").texts(".offer a")).To(ConsistOf("Thing"))
		Expect(v.open("/?q=queue")).To(says(http.StatusOK, "Nothing matches “queue”"))
		Expect(v.open("/new/queue")).To(says(http.StatusNotFound, "There is no such Promise"))
	})

	It("asks first for what is required, and folds the rest away with its defaults in view", func() {
		form := blank("db")
		Expect(form.texts(`[id="spec:field"] > .field > label`)).To(ConsistOf("Owner required"))
		Expect(form.text(`[id="spec:fold"]:not([open]) > summary`)).To(ContainSubstring("Replicas: 1 · Size: small"))
		Expect(form).To(says(http.StatusOK, "The team that <i>pays</i>.", "At least 1 · at most 9"))
		Expect(form.has(".problems p")).To(BeFalse())
	})

	It("makes a request of groups, lists and maps, whose YAML is the same request", func() {
		form := blank("whole").fill("spec.owner", "shop").fill("spec.size", "large").fill("spec.replicas", "3").fill("spec.extra#yaml", "tuning: {pages: 9007199254740993}").
			press(button("add", "spec.backup")).fill("spec.backup.schedule", "daily").
			press(button("add", "spec.users")).fill("spec.users[0].name", "dropped").
			press(button("add", "spec.users")).fill("spec.users[1].name", "app").fill("spec.users[1].admin", "false").
			press(button("remove", "spec.users[0]")).
			press(button("add", "spec.settings")).fill("spec.settings[0]#key", "a.b").fill("spec.settings[0]", "007").
			press(button("add", "metadata.labels")).fill("metadata.labels[0]#key", "team").fill("metadata.labels[0]", "shop").
			press(button("grow", "spec.note")).fill("spec.note", "\none\ntwo\n").
			press("#check")
		Expect(form).To(says(http.StatusOK, "It would be accepted"))
		const spec = `{owner: shop, size: large, replicas: 3, region: north, note: "\none\ntwo\n", extra: {tuning: {pages: 9007199254740993}},
  backup: {schedule: daily, keepDays: 7}, users: [{name: app, admin: false}], settings: {a.b: "007"}}`
		request := s.NewRequest("whole", spec)
		request.SetLabels(map[string]string{"team": "shop"})
		Expect(request.MarshalJSON()).To(MatchYAML(form.find("#yaml").Text()))
		Expect(v.open(pathOf(s, request))).To(says(http.StatusNotFound))

		DeferCleanup(s.Remove, request)
		Expect(form.press("#submit").url.Path).To(Equal(pathOf(s, request)))
		Expect(specOf(request)).To(MatchYAML(spec))
		Expect(edit(request).press("#submit")).To(says(http.StatusOK, "Saving would change nothing"))
	})

	It("shows the API server's objections beside their fields, and keeps what was typed", func() {
		form := blank("Not A Name").press("#submit")
		Expect(form.problems("metadata.name")).To(ContainSubstring("lower-case"))
		form = form.fill("metadata.name", "flawed").fill("spec.replicas", "10").
			press(button("add", "spec.settings")).fill("spec.settings[0]#key", "a.b").fill("spec.settings[0]", "too long").press("#submit")
		Expect(form).To(says(http.StatusUnprocessableEntity, "Nothing was created"))
		Expect(form.problems("spec.owner")).To(Equal("This is required"))
		Expect(form.problems("spec.replicas")).To(Equal("Should be less than or equal to 9"))
		Expect(form.problems("spec.settings[0]")).To(ContainSubstring("5"))
		Expect(form.has(`[id="spec:fold"][open]`)).To(BeTrue())

		form = form.fill("spec.owner", "shop").fill("spec.replicas", "3").press(button("remove", "spec.settings[0]")).
			press(button("add", "spec.users")).press(button("add", "spec.users")).press(button("remove", "spec.users[0]")).fill("spec.users[1].name", "root").press("#submit")
		Expect(form.texts(".problems p")).To(HaveLen(2))
		Expect(form.problems("spec.replicas")).To(Equal("A small one has at most 2 replicas"))
		Expect(form.problems("spec.users[1].name")).To(Equal("That name is reserved"))
		Expect(form.value("spec.owner")).To(Equal("shop"))
		Expect(v.open("/requests")).To(says(http.StatusOK, "No requests yet"))
	})

	It("does not overwrite a request that has the name, or lose a form to a wrong namespace", func() {
		request := s.Request("taken", "{owner: first}")
		form := blank("taken").fill("spec.owner", "second").press("#submit")
		Expect(form.problems("metadata.name")).To(Equal("Another request has this name"))
		Expect(form.fill("metadata.namespace", "absent").press("#submit").problems("metadata.namespace")).To(Equal("There is no such namespace"))
		Expect(specOf(request)).To(ContainSubstring("first"))
	})

	It("hands back what was typed when the console has restarted", func() {
		address := freeAddress()
		stop := serve(address, "-n", s.ID)
		form := newVisitor(address).open("/new/thing").fill("spec.owner", "shop").press(button("grow", "spec.note")).fill("spec.note", "one\ntwo")
		stop()
		serve(address, "-n", s.ID)
		refusal := form.press("#submit")
		Expect(refusal).To(says(http.StatusForbidden, "That form is out of date"))
		Expect(refusal.press("#recover").text("#yaml")).To(ContainSubstring("note: |- one two owner: shop"))
		Expect(v.open("/requests")).To(says(http.StatusOK, "No requests yet"))
	})

	It("shows a change before saving it, and keeps what it has no input for", func() {
		request := s.NewRequest("edited", `{owner: shop, note: "a\r\nb", extra: {deep: [1, {x: null}]}}`)
		request.SetAnnotations(map[string]string{"example.com/kept": "yes"})
		s.Create(request)
		before := specOf(request)
		form := edit(request)
		Expect(form.has(named("spec.region") + "[disabled]")).To(BeTrue())
		review := form.fill("spec.size", "large").press("#submit")
		Expect(review.texts("#review .removed, #review .added")).To(Equal([]string{"- size: small", "+ size: large"}))
		Expect(specOf(request)).To(Equal(before))
		Expect(review.press("#save")).To(says(http.StatusOK, "edited has been changed"))
		Expect(string(specOf(request))).To(Equal(strings.Replace(string(before), "small", "large", 1)))
		Expect(stored(request).GetAnnotations()).To(HaveKey("example.com/kept"))
	})

	It("notices a concurrent edit, and keeps both", func() {
		request := s.Request("shared", "{owner: shop}")
		review := edit(request).fill("spec.size", "large").press("#submit")
		s.Patch(request, `{"spec": {"replicas": 2}}`)
		review = review.press("#save")
		Expect(review).To(says(http.StatusOK, "Someone else has changed it"))
		Expect(review.texts("#theirs .added")).To(ConsistOf("+ replicas: 2"))
		Expect(specOf(request)).To(ContainSubstring("size: small"))
		review.press("#save")
		Expect(specOf(request)).To(And(ContainSubstring("size: large"), ContainSubstring("replicas: 2")))

		form := edit(request)
		s.Patch(request, `{"spec": {"replicas": 4}}`)
		Expect(form.fill("spec.size", "small").press("#submit")).To(says(http.StatusUnprocessableEntity, "at most 2 replicas", "+ replicas: 4"))
		Expect(form.fill("spec.replicas", "1").press("#submit")).To(says(http.StatusOK, "would replace some of theirs"))
	})

	It("saves nothing that was typed after the review, or onto a namesake", func() {
		request := s.Request("replaced", "{owner: shop}")
		review := edit(request).fill("spec.size", "large").press("#submit").fill("spec.owner", "other").press("#save")
		Expect(review.texts("#review .added")).To(ContainElement("+ owner: other"))
		Expect(stored(request).GetGeneration()).To(BeEquivalentTo(1))
		s.Remove(request)
		request = s.Request("replaced", "{owner: shop}")
		Expect(review.press("#save")).To(says(http.StatusConflict, "It has been replaced"))
		Expect(stored(request).GetGeneration()).To(BeEquivalentTo(1))
	})
})

// corpus holds public Promises, each in a folder with its example request. It is not part of the project.
const corpus = "../../../shared/corpus/kratix"

// enter fills a form in with a value, pressing what a user would have to.
func enter(form *page, name string, value any) *page {
	GinkgoHelper()
	members, isGroup := value.(map[string]any)
	if !isGroup {
		if strings.Contains(fmt.Sprint(value), "\n") {
			form = form.press(button("grow", name))
		}
		return form.fill(name, fmt.Sprint(value))
	}
	if form.has(button("add", name)) {
		form = form.press(button("add", name))
	}
	for key, member := range members {
		form = enter(form, name+"."+key, member)
	}
	return form
}

var _ = It("makes each public Promise's example request with its form", func() {
	examples, err := filepath.Glob(filepath.Join(corpus, "*", "resource-request.yaml"))
	Expect(err).NotTo(HaveOccurred())
	if len(examples) == 0 {
		Skip("there are no public Promises in " + corpus)
	}
	read := func(path string) *unstructured.Unstructured {
		content, err := os.ReadFile(path)
		Expect(err).NotTo(HaveOccurred())
		object := &unstructured.Unstructured{}
		Expect(object.UnmarshalJSON(scene.Raw(string(content)).Raw)).To(Succeed())
		return object
	}
	// Jobs never start on a bare API server, so nothing tries to pull the Promises' images.
	cluster.StartJobManager()
	s, v := scene.New(cluster.Client), visitLocally("default")
	const skipDeletion = `{"metadata": {"annotations": {"troth.dev/skip-delete-workflow": "true"}}}`
	promises := map[string]*unstructured.Unstructured{}
	for _, file := range examples {
		promises[file] = read(filepath.Join(filepath.Dir(file), "promise.yaml"))
		s.Create(promises[file])
		s.Patch(promises[file], skipDeletion)
	}
	for _, file := range examples {
		By(file)
		example := read(file)
		Eventually(func() error { return cluster.Client.Create(ctx, example, client.DryRunAll) }).Should(Succeed())
		form := v.open("/new/"+promises[file].GetName()).fill("metadata.name", example.GetName())
		Expect(enter(form, "spec", read(file).Object["spec"]).press("#submit").url.Path).To(HavePrefix("/requests/"))
		Expect(stored(example).Object["spec"]).To(Equal(example.Object["spec"]))
		s.Patch(example, skipDeletion)
		s.Remove(example)
	}
})
