package wire

import (
	"bytes"
	"io"
	"net"
	"strings"
	"testing"

	"github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func TestWire(t *testing.T) {
	RegisterFailHandler(ginkgo.Fail)
	ginkgo.RunSpecs(t, "Wire")
}

var _ = ginkgo.Describe("a link", func() {
	var sender, receiver *Link
	ginkgo.BeforeEach(func() {
		near, far := net.Pipe()
		sender, receiver = Local(near, MaxReportBytes), Remote(far, far, MaxReportBytes)
		ginkgo.DeferCleanup(sender.Close)
		ginkgo.DeferCleanup(receiver.Close)
	})

	ginkgo.It("keeps its messages apart, whether or not their bodies are read", func() {
		large := bytes.Repeat([]byte("x"), 10*MaxReportBytes)
		sender.Send(Order{Drop: "a"}, large)
		sender.unsent <- net.Buffers{header(0, 0)}
		sender.Send(Order{Drop: "b"}, large)
		var order Order
		Expect(receiver.Receive(&order)).To(HaveField("N", BeEquivalentTo(len(large))))
		body, err := receiver.Receive(&order)
		Expect(order.Drop, err).To(Equal("b"))
		Expect(io.ReadAll(body)).To(Equal(large))
	})

	ginkgo.It("refuses a message that is too long", func() {
		sender.Send(Order{Drop: strings.Repeat("x", MaxReportBytes)}, nil)
		Expect(receiver.Receive(&Order{})).Error().To(MatchError(ContainSubstring("the limit is 65536")))
	})

	ginkgo.It("closes, and does not wait, if the other end does not read", func() {
		for range 3 * maxUnsent {
			sender.Send(Order{}, make([]byte, 4096))
		}
		Expect(sender.Receive(&Report{})).Error().To(MatchError(io.ErrClosedPipe))
	})
})

// FuzzReceive checks that whatever a pod sends, each message takes some of it, so that the reading ends.
func FuzzReceive(f *testing.F) {
	report := []byte(`{"held": [{"id": "a"}], "outcome": {"id": "a", "failure": {"step": 1}}}`)
	f.Add(bytes.Join([][]byte{header(len(report), 2), report, []byte("ab"), header(0, 0), header(1<<30, 1<<30)}, nil))
	f.Fuzz(func(t *testing.T, sent []byte) {
		conn, _ := net.Pipe()
		link, count := Remote(conn, bytes.NewReader(sent), MaxReportBytes), 0
		for range Each[Report](link) {
			count++
		}
		NewWithT(t).Expect(count).To(BeNumerically("<=", len(sent)/len(header(0, 0))))
	})
}
