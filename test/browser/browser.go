// Package browser drives a headless Chromium for Ginkgo suites, with the mouse and the keyboard.
package browser

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

const (
	patience = time.Minute
	// The widths are a laptop's and a phone's.
	wide, narrow, height = 1280, 375, 720
)

// expected is no complaint: a page may rightly have a status such as 404, and a spec may kill the server.
var expected = regexp.MustCompile(`^Failed to load resource: (the server responded with a status of 4|net::ERR_(CONNECTION_|INCOMPLETE_|EMPTY_))`)

// Tab is the only one of a browser.
type Tab struct {
	ctx        context.Context
	mu         sync.Mutex
	complaints []string
}

// Start runs a browser until the calling Ginkgo node ends.
func Start() *Tab {
	GinkgoHelper()
	options := append(slices.Clone(chromedp.DefaultExecAllocatorOptions[:]), chromedp.DisableGPU, chromedp.Flag("disable-component-update", true),
		// It has no business with any other host.
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	allocator, stop := chromedp.NewExecAllocator(context.Background(), options...)
	DeferCleanup(stop)
	ctx, closeTab := chromedp.NewContext(allocator)
	DeferCleanup(closeTab)
	Expect(chromedp.Do(ctx, chromedp.EmulateViewport(wide, height))).To(Succeed(), "these tests need Chromium on PATH; hack/chromium.sh installs it")
	t := &Tab{ctx: ctx}
	messages := chromedp.Console(ctx)
	go func() {
		for message, err := range messages {
			if err == nil && !expected.MatchString(message.Text) {
				t.mu.Lock()
				t.complaints = append(t.complaints, message.Text)
				t.mu.Unlock()
			}
		}
	}()
	return t
}

// Complaints are the scripts' errors and the breaches of the content security policy so far.
func (t *Tab) Complaints() []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.complaints)
}

func run[T any](t *Tab, action chromedp.Action[T]) T {
	GinkgoHelper()
	ctx, cancel := context.WithTimeout(t.ctx, patience)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	Expect(err).NotTo(HaveOccurred())
	return result
}

// load takes an action that leads to another page, and waits for that.
func (t *Tab) load(action chromedp.Action[chromedp.Void]) {
	GinkgoHelper()
	ctx, cancel := context.WithTimeout(t.ctx, patience)
	defer cancel()
	Expect(chromedp.RunResponse(ctx, action)).Error().NotTo(HaveOccurred())
}

// Open loads a page.
func (t *Tab) Open(url string) {
	GinkgoHelper()
	t.load(chromedp.Navigate(url))
}

// Click is for an element that leaves the page as it is, and Follow for one that leads to another.
func (t *Tab) Click(selector string) {
	GinkgoHelper()
	run(t, chromedp.Click(chromedp.CSS(selector)))
}

// Follow clicks a link or a form's button.
func (t *Tab) Follow(selector string) {
	GinkgoHelper()
	t.load(chromedp.Click(chromedp.CSS(selector)))
}

// Type replaces an input's text, key by key.
func (t *Tab) Type(name, text string) {
	GinkgoHelper()
	selector := fmt.Sprintf("input[name=%q]", name)
	run(t, chromedp.WaitVisible(chromedp.CSS(selector)))
	t.Eval(fmt.Sprintf("(input => { input.focus(); input.select() })(document.querySelector(%q))", selector))
	t.Keys(text)
}

// Keys go to whatever has the focus.
func (t *Tab) Keys(keys string) {
	GinkgoHelper()
	run(t, chromedp.KeyEvent(keys))
}

// Enter presses that key where it leads to another page.
func (t *Tab) Enter() {
	GinkgoHelper()
	t.load(chromedp.KeyEvent(kb.Enter))
}

// Eval gives an expression's value as text.
func (t *Tab) Eval(expression string) string {
	GinkgoHelper()
	return run(t, chromedp.Evaluate[string]("String("+expression+")"))
}

// Text gives a function for Eventually, which reads what a user sees of the elements that match, with single spaces.
func (t *Tab) Text(selector string) func() string {
	return func() string {
		GinkgoHelper()
		return t.Eval(fmt.Sprintf(`[...document.querySelectorAll(%q)].filter(one => one.checkVisibility()).map(one => one.innerText).join(" ").replace(/\s+/g, " ").trim()`, selector))
	}
}

// Inspect holds the page to a phone's width, and its controls to having names. With TROTH_TEST_SCREENSHOTS it saves pictures in that folder.
func (t *Tab) Inspect(name string) {
	GinkgoHelper()
	Expect(t.Eval(`[...document.querySelectorAll("input:not([type=hidden]), select, textarea, button:not([aria-hidden]), a")]
		.filter(one => !one.labels?.length && !one.ariaLabel && !one.textContent.trim()).map(one => one.outerHTML)`)).To(BeEmpty(), name)
	for _, look := range []struct {
		width int64
		theme string
	}{{narrow, "light"}, {wide, "dark"}, {wide, "light"}} {
		run(t, chromedp.EmulateViewport(look.width, height))
		Expect(chromedp.Call(t.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: look.theme}},
		})).Error().NotTo(HaveOccurred())
		Expect(t.Eval("document.documentElement.scrollWidth <= innerWidth")).To(Equal("true"), "%s is wider than %d pixels", name, look.width)
		if dir := os.Getenv("TROTH_TEST_SCREENSHOTS"); dir != "" {
			Expect(os.WriteFile(filepath.Join(dir, fmt.Sprintf("%s-%d-%s.png", name, look.width, look.theme)), run(t, chromedp.FullScreenshot(100)), 0o600)).To(Succeed())
		}
	}
}
