package main

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
)

var _ = Describe("a tally", func() {
	It("gives the time at which it first had a size", func(ctx SpecContext) {
		t := newTally("files")
		t.add("a", time.Unix(1, 0))
		t.add("a", time.Unix(2, 0))
		t.remove("a", "")
		t.add("b", time.Unix(3, 0))
		t.add("c", time.Unix(4, 0))
		t.add("counted late", time.Unix(3, 0))
		Expect(t.await(ctx, 1)).To(Equal(time.Unix(1, 0)))
		Expect(t.await(ctx, 3)).To(Equal(time.Unix(4, 0)))
		Expect(t.await(ctx, 2)).To(Equal(time.Unix(4, 0)))
	})

	It("says how far it got, and why", func(ctx SpecContext) {
		t := newTally("requests")
		t.add("a", time.Now())
		t.remove("b", "No Destination matches")
		ended, cancel := context.WithCancel(ctx)
		cancel()
		Expect(t.await(ended, 2)).Error().To(MatchError(ContainSubstring("2 requests; there are 1 (b: No Destination matches)")))
	})
})

// The server is scripted, since a real one cannot be made to drop or expire a watch at a chosen event.
var _ = Describe("following objects", func() {
	item := func(name, version, conditionType string) string {
		return fmt.Sprintf(`{"metadata": {"name": %q, "resourceVersion": %q}, "status": {"conditions": [{"type": %q, "status": "True"}]}}`, name, version, conditionType)
	}
	list := func(items string) string { return `{"metadata": {"resourceVersion": "1"}, "items": [` + items + `]}` }
	event := func(eventType, object string) string {
		return fmt.Sprintf(`{"type": %q, "object": %s}`, eventType, object)
	}
	const expired = `{"type": "ERROR", "object": {"kind": "Status", "status": "Failure", "code": 410}}`

	// follow answers lists in turn, and watches by the version from which they start. Other watches stay silent.
	follow := func(ctx context.Context, q query, watches map[string]string, lists ...string) *tally {
		GinkgoHelper()
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch events := watches[r.FormValue("resourceVersion")]; {
			case r.FormValue("watch") == "" && len(lists) == 0:
				http.NotFound(w, r)
			case r.FormValue("watch") == "":
				fmt.Fprint(w, lists[0])
				lists = lists[1:]
			case events == "":
				<-r.Context().Done()
			default:
				fmt.Fprint(w, events)
			}
		}))
		DeferCleanup(server.Close)
		q.path = "/things"
		p := &platform{raw: discovery.NewDiscoveryClientForConfigOrDie(&rest.Config{Host: server.URL}).RESTClient()}
		found, err := p.follow(ctx, q, holds("Ready"))
		Expect(err).NotTo(HaveOccurred())
		return found
	}
	patience := SpecTimeout(time.Minute)

	It("counts those that hold, across a dropped stream", func(ctx SpecContext) {
		found := follow(ctx, query{}, map[string]string{
			"1": event("ADDED", item("b", "2", "Reconciling")) + event("DELETED", item("a", "3", "Ready")),
			"3": event("MODIFIED", item("b", "4", "Ready")) + event("ADDED", item("c", "5", "Ready")) + event("ADDED", item("d", "6", "Ready")),
		}, list(item("a", "1", "Ready")))
		Expect(found.await(ctx, 3)).NotTo(BeZero())
		Consistently(found.size).Should(Equal(3))
	}, patience)

	DescribeTable("drops those that went while a watch had expired", func(ctx SpecContext, later []string) {
		found := follow(ctx, query{}, map[string]string{"1": expired}, append([]string{list(item("a", "1", "Ready"))}, later...)...)
		Expect(found.awaitNone(ctx)).To(Succeed())
	},
		Entry("alone", []string{`{"metadata": {"resourceVersion": "9"}, "items": []}`}, patience),
		Entry("with their kind", nil, patience),
	)

	It("gives up on one that has stalled", func(ctx SpecContext) {
		found := follow(ctx, query{mustWork: true}, map[string]string{"1": event("ADDED", item("a", "2", "Stalled"))}, list(""))
		Expect(found.await(ctx, 1)).Error().To(MatchError(ContainSubstring("/things/a has stalled")))
	}, patience)

	It("does not pass off a gap as nothing new", func(ctx SpecContext) {
		found := follow(ctx, query{fromNow: true}, map[string]string{"1": expired}, list(item("old", "1", "Ready")))
		Expect(found.await(ctx, 1)).Error().To(MatchError(ContainSubstring("may have been missed")))
		Expect(found.size()).Error().To(HaveOccurred())
	}, patience)
})
