package console_test

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/test/identity"
	"github.com/troth-platform/troth/test/scene"
)

// The console has the administrator's kubeconfig throughout, and must lend nothing of it.
var _ = Describe("a console with sign-in", Ordered, func() {
	const secretNote = "the red team's own"
	var s *scene.Scene
	var address, redSpace, blueSpace string
	var request *unstructured.Unstructured

	// admit gives a user a namespace, with every right on requests there.
	admit := func(user, namespace string) *rbacv1.RoleBinding {
		GinkgoHelper()
		meta := metav1.ObjectMeta{Namespace: namespace, Name: user}
		s.Create(&rbacv1.Role{ObjectMeta: meta, Rules: []rbacv1.PolicyRule{
			{APIGroups: []string{s.ID + ".example.com"}, Resources: []string{"things"}, Verbs: []string{"*"}},
			{APIGroups: []string{api.GroupVersion.Group}, Resources: []string{"works"}, Verbs: []string{"get", "list"}},
		}})
		binding := &rbacv1.RoleBinding{
			ObjectMeta: meta, RoleRef: rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: user},
			Subjects: []rbacv1.Subject{{APIGroup: rbacv1.GroupName, Kind: rbacv1.UserKind, Name: identity.UserPrefix + user}},
		}
		s.Create(binding)
		return binding
	}
	as := func(user, namespace string) *visitor {
		GinkgoHelper()
		v := newVisitor(address)
		// The API server may not have fetched the provider's keys yet.
		Eventually(v.signIn).WithArguments(user, "/").Should(says(http.StatusOK))
		Eventually(v.open).WithArguments("/?namespace=" + namespace).Should(says(http.StatusOK, "Thing"))
		return v
	}
	// path has the kind, which is all that a user who may not read Promises knows.
	path := func() string { return "/requests/thing/" + redSpace + "/ledger" }
	views := []string{"", "?tab=logs", "?tab=files", "?tab=yaml", "/edit", "/delete", "/approve", "/events", "/events?tab=yaml"}

	BeforeAll(func() {
		s = newPlatform()
		offerDatabase(s, composition())
		redSpace, blueSpace = s.ID, s.ID+"-blue"
		s.Namespace(blueSpace)
		admit("red", redSpace)
		admit("blue", blueSpace)
		request = s.Request("ledger", fmt.Sprintf("{owner: red, note: %q}", secretNote))
		s.AwaitReady(request)
		address = freeAddress()
		serve(address, provider.Args("http://"+address)...)
	})

	It("shows nothing before it, and leads back to the page that was asked for", func() {
		v := newVisitor(address)
		for _, target := range []string{"/", "/requests?everywhere", "/promises", "/workers", "/stores", "/namespaces", "/new/thing", path(), path() + "/events"} {
			Expect(v.open(target)).To(says(http.StatusUnauthorized, "Sign in to Troth"), target)
		}
		Expect(v.post(path()+"/delete", url.Values{":uid": {string(request.GetUID())}, ":csrf": {""}})).To(says(http.StatusUnauthorized))
		as("red", redSpace)
		back := v.signIn("red", path()+"?tab=yaml")
		Expect(back).To(says(http.StatusOK, secretNote))
		Expect(back.text(".user span")).To(Equal("oidc:red"))
		Expect(back.press(".user button")).To(says(http.StatusUnauthorized))
		Expect(v.open(path())).To(says(http.StatusUnauthorized))
	})

	It("lets a user work in their own namespace, as themselves", func() {
		red := as("red", redSpace)
		Expect(red.open("/requests").texts("tbody th")).To(ConsistOf("ledger"))
		files := red.open(path() + "?tab=files")
		Expect(files).To(says(http.StatusOK, secretNote, "it holds a Secret"))
		Expect(files.source).NotTo(ContainSubstring("pass-"))
		Eventually(red.open(path()).follow()).Should(Receive(ContainSubstring(secretNote)))
		for _, target := range []string{"/promises", "/workers", "/stores"} {
			Expect(red.open(target)).To(says(http.StatusForbidden, "oidc:red"), target)
		}

		made := s.NewRequest("made", "{}")
		DeferCleanup(s.Remove, made)
		shown := red.open("/").press(".offer a").fill("metadata.name", "made").fill("spec.owner", "red").press("#submit")
		shown = shown.press("#edit").fill("spec.size", "large").fill("spec.replicas", "9").press("#submit").press("#save")
		Eventually(s.Ready(made)).Should(ContainSubstring(api.AwaitingApprovalReason))
		Expect(red.open(shown.url.Path).has("#approve")).To(BeFalse())
		Expect(red.open(shown.url.Path + "/approve").press("#confirm").Status).To(BeElementOf(http.StatusForbidden, http.StatusConflict))
		Expect(s.Status(made).Troth.Approval.Approver).To(BeEmpty())
		shown.press("#delete").press("#confirm")
		s.AwaitGone(made)
	})

	It("shows a user of another namespace nothing, by page or by event stream", func() {
		blue := as("blue", blueSpace)
		for _, word := range []string{"thing", s.ID, "things." + s.ID + ".example.com"} {
			for _, view := range views {
				of := func(name string) *page { return blue.open("/requests/" + word + "/" + redSpace + "/" + name + view) }
				there, absent := of("ledger"), of("absent")
				Expect(there.source).NotTo(Or(ContainSubstring("red team"), ContainSubstring(string(request.GetUID()))))
				Expect(there.Text).To(MatchRegexp("do not have the right|no such Promise"), word+view)
				// Not even whether it exists.
				Expect(there.reply).To(Equal(reply{absent.Status, strings.ReplaceAll(absent.Text, "absent", "ledger")}))
			}
		}
		for _, list := range []string{"/requests?everywhere", "/requests?everywhere&promise=thing", "/requests?namespace=" + redSpace, "/requests?q=led&namespace=" + redSpace} {
			Expect(blue.open(list).source).NotTo(ContainSubstring("ledger"), list)
		}
		Expect(blue.open("/?namespace=" + redSpace)).To(says(http.StatusOK, "You may request nothing"))
		Expect(blue.open("/namespaces").Text).To(Equal("[]"))
	})

	It("lets a user of another namespace change nothing by a direct POST", func() {
		red, blue := as("red", redSpace), as("blue", blueSpace)
		before := stored(request)
		// Blue posts exactly what Red's own pages would, but for the token.
		review := red.open(path()+"/edit").fill("spec.size", "large").press("#submit")
		values := url.Values{
			":uid": {review.value(":uid")}, ":start": {review.value(":start")}, ":reviewed": {review.value(":reviewed")},
			":step": {"save"}, ":generation": {"1"}, "spec.size": {"large"},
		}
		for _, token := range []string{blue.open("/new/thing").value(":csrf"), review.value(":csrf")} {
			values.Set(":csrf", token)
			for _, action := range []string{"edit", "rerun", "pause", "resume", "approve", "delete"} {
				Expect(blue.post(path()+"/"+action, values).Status).To(BeElementOf(http.StatusForbidden, http.StatusNotFound), action)
			}
		}
		form := blue.open("/new/thing").fill("metadata.namespace", redSpace).fill("spec.owner", "blue")
		for _, name := range []string{"ledger", "planted"} {
			Expect(form.fill("metadata.name", name).press("#submit")).To(says(http.StatusUnprocessableEntity, "oidc:blue"))
		}
		Expect(stored(request).Object).To(Equal(before.Object))
		Expect(red.open("/requests").texts("tbody th")).To(ConsistOf("ledger"))
		Expect(red.post(path()+"/edit", values)).To(says(http.StatusOK, "has been changed"))
	})

	It("ends the stream of a user who loses the right", func() {
		binding := admit("green", redSpace)
		green := as("green", redSpace)
		pages := green.open(path()).follow()
		Eventually(pages).Should(Receive(ContainSubstring(secretNote)))
		s.Remove(binding)
		Eventually(green.open).WithArguments(path()).ShouldNot(says(http.StatusOK))
		s.Patch(request, `{"spec": {"note": "written afterwards"}}`)
		for shown := range pages {
			Expect(shown).NotTo(ContainSubstring("afterwards"))
		}
	})

	It("renews a large token once for all a browser's tabs, until the provider refuses", func() {
		user := identity.User{Life: 8 * time.Second}
		for range 200 {
			user.Groups = append(user.Groups, rand.Text())
		}
		provider.Set("amber", user)
		admit("amber", redSpace)
		amber := as("amber", redSpace)
		// The stream ends with the token that it began with.
		Eventually(amber.open(path()).follow()).Should(BeClosed())
		var tabs sync.WaitGroup
		for range 4 {
			tabs.Go(func() {
				defer GinkgoRecover()
				Expect(amber.open(path())).To(says(http.StatusOK))
			})
		}
		tabs.Wait()
		provider.Set("amber", identity.User{Barred: true})
		Eventually(amber.open).WithPolling(time.Second).WithArguments(path()).Should(says(http.StatusUnauthorized))
	})

	It("finishes only a sign-in that the same browser began, once, and leads nowhere else", func() {
		v := newVisitor(address)
		begun := v.open("/auth/sign-in?next=//example.com/").url.String() + "&user=red"
		Expect(newVisitor(address).open(begun)).To(says(http.StatusUnauthorized, "was not begun in this browser"))
		Expect(v.open(begun).url.String()).To(Equal(v.base + "/"))
		Expect(v.open(begun)).To(says(http.StatusUnauthorized))
		v = newVisitor(address)
		replayed := strings.Replace(v.open("/auth/sign-in").url.String(), "nonce=", "nonce=other", 1)
		Expect(v.open(replayed + "&user=red")).To(says(http.StatusUnauthorized, "for another sign-in"))
	})

	It("keeps a session across a restart only with its key", func() {
		other, key := freeAddress(), filepath.Join(GinkgoT().TempDir(), "key")
		Expect(os.WriteFile(key, []byte(rand.Text()), 0o600)).To(Succeed())
		flags := provider.Args("http://" + other)
		stop := serve(other, append(flags, "--session-key-file", key)...)
		v := newVisitor(other)
		Expect(v.signIn("red", path())).To(says(http.StatusOK))
		stop()
		stop = serve(other, append(flags, "--session-key-file", key)...)
		Expect(v.open(path())).To(says(http.StatusOK))
		stop()
		serve(other, flags...)
		Expect(v.open(path())).To(says(http.StatusUnauthorized))
	})

	It("says so if the API server does not accept the client's tokens", func() {
		other := freeAddress()
		serve(other, append(provider.Args("http://"+other), "--oidc-client-id", "stranger")...)
		Expect(newVisitor(other).signIn("red", "/")).To(says(http.StatusUnauthorized, "the API server refuses its token", "audience stranger"))
	})

	It("answers only to its own name", func() {
		v := newVisitor(address)
		misnamed := v.request(http.MethodGet, "/auth/sign-in", nil)
		misnamed.Host = "localhost"
		Expect(v.send(misnamed)).To(says(http.StatusMisdirectedRequest))
	})
})
