//go:build long

package sandbox_test

import (
	"regexp"
	"time"

	"github.com/chromedp/chromedp/kb"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/troth-platform/troth/test/browser"
)

var _ = Describe("the sandbox's console, in a browser", Ordered, func() {
	var s sandbox
	var tab *browser.Tab
	var console string
	BeforeAll(func() {
		s = newSandbox()
		console = regexp.MustCompile(`http://127\.0\.0\.1:\d+`).FindString(s.troth("up"))
		tab = browser.Start()
	})
	AfterEach(func() { Expect(tab.Complaints()).To(BeEmpty()) })
	// unreloaded holds a page to showing something without being loaded again.
	unreloaded := func(cause func(), selector string, shown OmegaMatcher) {
		GinkgoHelper()
		tab.Eval("window.same = true")
		cause()
		Eventually(tab.Text(selector)).Should(shown)
		Expect(tab.Eval("window.same")).To(Equal("true"))
	}
	size := func() string {
		return s.kubectl("platform", "get", "postgresql/orders", "--output=jsonpath={.spec.size}")
	}

	It("says what to do on an empty platform", func() {
		for name, advice := range map[string]string{"": "The platform offers nothing yet", "requests": "no request", "promises": "No Promises yet", "lost": "There is no such page"} {
			tab.Open(console + "/" + name)
			Expect(tab.Text("main")()).To(ContainSubstring(advice))
			tab.Inspect("empty-" + name)
		}
	})

	It("requests a database from its form, after a correction, and sees it turn Ready", func() {
		must(trothPath, "image", "load", pipelineImage)
		for _, name := range []string{"postgresql", "web-app"} {
			s.kubectl("platform", "apply", "--filename", sample(name+"/promise.yaml"))
			s.awaitReady("promise/" + name)
		}
		tab.Open(console)
		tab.Inspect("catalog")
		tab.Follow(`a[href="/new/postgresql"]`)
		tab.Inspect("form")
		unreloaded(func() { tab.Type("metadata.name", "My Orders") }, `[id="metadata.name:problems"]`, ContainSubstring("lower-case"))
		tab.Follow("#submit")
		Expect(tab.Text("#summary")()).To(Equal("Nothing was created. See Name."))
		unreloaded(func() { tab.Type("metadata.name", "orders") }, "#yaml", ContainSubstring("name: orders"))
		Expect(tab.Text(".problems")()).To(BeEmpty())

		// The pause keeps it from being Ready before its page has loaded.
		s.kubectl("platform", "label", "promise/postgresql", "kratix.io/paused=true")
		tab.Follow("#submit")
		Expect(tab.Text("#state")()).NotTo(BeElementOf("", "Ready"))
		unreloaded(func() { s.kubectl("platform", "label", "promise/postgresql", "kratix.io/paused-") }, "#state", Equal("Ready"))
		Expect(s.kubectl("worker-1", "get", "statefulsets", "--all-namespaces")).To(ContainSubstring("orders"))
		Expect(tab.Text("#live")()).To(ContainSubstring("worker-1"))
		tab.Inspect("request")
		for view, shown := range map[string]string{"logs": "256Mi of memory", "files": "kind: StatefulSet", "yaml": "size: small"} {
			tab.Follow("#tab-" + view)
			Expect(tab.Text("pre")()).To(ContainSubstring(shown))
			tab.Inspect("request-" + view)
		}
	})

	It("edits it, once the change has been shown", func() {
		tab.Follow("#edit")
		tab.Click(`input[name="spec.size"][value="medium"]`)
		tab.Follow("#submit")
		Expect(tab.Text("#review .removed, #review .added")()).To(Equal("- size: small + size: medium"))
		Expect(size()).To(Equal("small"))
		tab.Inspect("edit")
		tab.Follow("#save")
		Expect(size()).To(Equal("medium"))
		Eventually(tab.Text("#state, #outputs")).Should(And(HavePrefix("Ready"), ContainSubstring("A medium server")))
	})

	It("takes a request from the keyboard alone, with the API server's objection beside its field", func() {
		focused := func() string { return tab.Eval("document.activeElement.name || document.activeElement.innerText") }
		tabTo := func(name string) {
			GinkgoHelper()
			Eventually(func() string { tab.Keys(kb.Tab); return focused() }).WithPolling(0).WithTimeout(time.Minute).Should(HavePrefix(name))
		}
		tab.Open(console)
		tabTo("WebApp")
		tab.Enter()
		tabTo("metadata.name")
		tab.Keys("refused")
		tabTo("spec.image")
		tab.Keys("example.com/shop:1")
		tabTo("Optional settings")
		tab.Keys(" ")
		tabTo(":add")
		tab.Enter()
		Eventually(focused).Should(Equal("spec.env[0]#key"))
		tab.Keys("COLOUR" + kb.Tab + "blue")
		tabTo("spec.replicas")
		unreloaded(func() { tab.Keys("500") }, `[id="spec.replicas:problems"]`, Equal("Should be less than or equal to 100"))
		tab.Inspect("form-error")
		tab.Type("spec.replicas", "3")
		s.refuseServices("worker-1")
		tab.Enter()
		Expect(s.kubectl("platform", "get", "webapp/refused", "--output=jsonpath={.spec.replicas} {.spec.env}")).To(Equal(`3 {"COLOUR":"blue"}`))
		Eventually(tab.Text("#cause")).Should(ContainSubstring("this worker is full"))
		tab.Inspect("request-failed")
	})

	It("shows the fleet, and a Promise's rollout", func() {
		s.kubectl("platform", "patch", "promise/postgresql", "--type=merge", `--patch={"metadata":{"labels":{"kratix.io/promise-version":"v0.2.0"}},"spec":{"rollout":{"batchSize":1}}}`)
		tab.Open(console + "/promises/postgresql")
		Eventually(tab.Text("#rollout, #versions")).Should(And(ContainSubstring("1 of 1 moved, 1 ready"), ContainSubstring("v0.1.0")))
		tab.Inspect("promise")
		for name, shown := range map[string]string{"requests": "orders", "promises": "v0.2.0", "workers": "Reporting", "stores": "state.git"} {
			tab.Follow(`.top nav a[href="/` + name + `"]`)
			Expect(tab.Text("table")()).To(ContainSubstring(shown))
			tab.Inspect(name)
		}
	})

	It("remembers the theme", func() {
		background := func() string { return tab.Eval("getComputedStyle(document.body).backgroundColor") }
		light := background()
		tab.Click("#theme")
		tab.Open(console)
		Expect(background()).NotTo(Equal(light))
		tab.Click("#theme")
		Expect(background()).To(Equal(light))
		tab.Eval(`document.cookie = "troth-theme=; path=/; max-age=0"`)
	})

	It("catches up after the console is killed, and deletes the database", func() {
		tab.Open(console + "/requests/postgresql/default/orders")
		unreloaded(func() {
			s.kill("console")
			s.kubectl("platform", "patch", "postgresql/orders", "--type=merge", `--patch={"spec":{"size":"large"}}`)
		}, "#outputs", ContainSubstring("A large server"))
		Expect(tab.Text("#offline")()).To(BeEmpty())
		tab.Follow("#delete")
		tab.Inspect("delete")
		tab.Follow("#confirm")
		Eventually(tab.Text("main")).Should(ContainSubstring("orders has been deleted"))
		tab.Inspect("deleted")
		Expect(s.kubectl("worker-1", "get", "statefulsets", "--all-namespaces")).NotTo(ContainSubstring("orders"))
	})
})
