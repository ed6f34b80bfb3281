package console_test

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"

	"github.com/PuerkitoBio/goquery"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

// visitor keeps cookies, follows redirects, and posts forms as a browser does.
type visitor struct {
	*http.Client
	base string
}

func newVisitor(address string) *visitor {
	GinkgoHelper()
	jar, err := cookiejar.New(nil)
	Expect(err).NotTo(HaveOccurred())
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(provider.Authority)
	return &visitor{&http.Client{Jar: jar, Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}}, "http://" + address}
}

// reply is what a page is judged by.
type reply struct {
	Status int
	// Text is that of the main part, with single spaces.
	Text string
}

type page struct {
	reply
	dom     *goquery.Document
	visitor *visitor
	url     *url.URL
	header  http.Header
	source  string
}

// GomegaString keeps the tree out of a failure's message.
func (p *page) GomegaString() string { return fmt.Sprintf("%s: %+v", p.url, p.reply) }

func (v *visitor) request(method, target string, values url.Values) *http.Request {
	GinkgoHelper()
	if strings.HasPrefix(target, "/") {
		target = v.base + target
	}
	request, err := http.NewRequestWithContext(ctx, method, target, strings.NewReader(values.Encode()))
	Expect(err).NotTo(HaveOccurred())
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	return request
}

func (v *visitor) send(request *http.Request) *page {
	GinkgoHelper()
	response, err := v.Do(request)
	Expect(err).NotTo(HaveOccurred())
	defer response.Body.Close()
	source, err := io.ReadAll(response.Body)
	Expect(err).NotTo(HaveOccurred())
	p := &page{visitor: v, url: response.Request.URL, header: response.Header, source: string(source)}
	p.dom, err = goquery.NewDocumentFromReader(strings.NewReader(p.source))
	Expect(err).NotTo(HaveOccurred())
	p.reply = reply{response.StatusCode, cmp.Or(p.text("main"), p.text("body"))}
	return p
}

func (v *visitor) open(target string) *page {
	GinkgoHelper()
	return v.send(v.request(http.MethodGet, target, nil))
}

func (v *visitor) post(target string, values url.Values) *page {
	GinkgoHelper()
	return v.send(v.request(http.MethodPost, target, values))
}

// signIn starts at a page, and gives the one that the provider leads back to.
func (v *visitor) signIn(user, from string) *page {
	GinkgoHelper()
	return v.open(v.open(from).press("#sign-in").url.String() + "&user=" + user)
}

func spaced(text string) string { return strings.Join(strings.Fields(text), " ") }

func (p *page) text(selector string) string { return spaced(p.dom.Find(selector).Text()) }

func (p *page) texts(selector string) []string {
	return p.dom.Find(selector).Map(func(_ int, one *goquery.Selection) string { return spaced(one.Text()) })
}

func (p *page) has(selector string) bool { return p.dom.Find(selector).Length() > 0 }

func (p *page) find(selector string) *goquery.Selection {
	GinkgoHelper()
	Expect(p.has(selector)).To(BeTrue(), "%s is not on %s", selector, p.GomegaString())
	return p.dom.Find(selector)
}

func named(name string) string { return fmt.Sprintf("[name=%q]", name) }

// button selects one of those that reshape a form.
func button(verb, input string) string {
	return fmt.Sprintf(`button[name=":%s"][value=%q]`, verb, input)
}

func (p *page) value(name string) string {
	GinkgoHelper()
	return p.find(named(name)).AttrOr("value", "")
}

// problems are those beside an input.
func (p *page) problems(name string) string {
	GinkgoHelper()
	return spaced(p.find(fmt.Sprintf("[id=%q]", name+":problems")).Text())
}

func (p *page) fill(name, text string) *page {
	GinkgoHelper()
	switch input := p.find(named(name)); {
	case input.Is("textarea"):
		input.SetText(text)
	case input.Is("select"):
		input.Children().RemoveAttr("selected")
		p.find(fmt.Sprintf("%s > [value=%q]", named(name), text)).SetAttr("selected", "")
	case input.Is("[type=radio]"):
		input.RemoveAttr("checked")
		p.find(fmt.Sprintf("%s[value=%q]", named(name), text)).SetAttr("checked", "")
	default:
		input.SetAttr("value", strings.ReplaceAll(text, "\n", ""))
	}
	return p
}

// press follows a link, or posts a button's form.
func (p *page) press(selector string) *page {
	GinkgoHelper()
	pressed := p.find(selector).First()
	form := pressed.Closest("form")
	target, err := p.url.Parse(cmp.Or(pressed.AttrOr("href", ""), pressed.AttrOr("formaction", ""), form.AttrOr("action", "")))
	Expect(err).NotTo(HaveOccurred())
	if pressed.Is("a") {
		return p.visitor.open(target.String())
	}
	values := url.Values{}
	for _, input := range form.Find("input, select, textarea").AddSelection(pressed).Filter("[name]").EachIter() {
		text := input.AttrOr("value", "")
		switch {
		case input.Closest("[disabled]").Length() > 0, input.Is("[type=radio]:not([checked])"):
			continue
		case input.Is("textarea"):
			text = input.Text()
		case input.Is("select"):
			text = input.Find("[selected]").AddSelection(input.Children()).AttrOr("value", "")
		}
		values.Add(input.AttrOr("name", ""), strings.ReplaceAll(text, "\n", "\r\n"))
	}
	return p.visitor.post(target.String(), values)
}

// follow gives the text of each page that a page's stream sends, and is closed when that ends.
func (p *page) follow() <-chan string {
	GinkgoHelper()
	listening, cancel := context.WithCancel(ctx) //nolint:gosec // DeferCleanup calls it.
	DeferCleanup(cancel)
	response, err := p.visitor.Do(p.visitor.request(http.MethodGet, p.find("#live").AttrOr("data-stream", ""), nil).WithContext(listening)) //nolint:bodyclose // The reader does.
	Expect(err).NotTo(HaveOccurred())
	Expect(response.Header.Get("Content-Type")).To(Equal("text/event-stream"))
	pages := make(chan string, 1000)
	go func() {
		defer GinkgoRecover()
		defer close(pages)
		defer response.Body.Close()
		lines := bufio.NewScanner(response.Body)
		lines.Buffer(nil, 1<<20)
		for lines.Scan() {
			if data, isData := strings.CutPrefix(lines.Text(), "data: "); isData {
				var html string
				Expect(json.Unmarshal([]byte(data), &html)).To(Succeed())
				dom, err := goquery.NewDocumentFromReader(strings.NewReader(html))
				Expect(err).NotTo(HaveOccurred())
				pages <- spaced(dom.Text())
			}
		}
	}()
	return pages
}

func says(status int, fragments ...string) OmegaMatcher {
	all := []OmegaMatcher{HaveField("Status", status)}
	for _, fragment := range fragments {
		all = append(all, HaveField("Text", ContainSubstring(fragment)))
	}
	return WithTransform(func(p *page) reply { return p.reply }, And(all...))
}
