package terminal_test

import (
	"encoding/json"
	"math/rand"
	"os"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"

	"github.com/troth-platform/troth/internal/terminal"
)

func TestTerminal(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "terminal")
}

func drives(text string) bool {
	return !utf8.ValidString(text) || strings.ContainsFunc(text, func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' })
}

var _ = DescribeTable("cleaning text",
	func(given, want string) { Expect(terminal.Text(given)).To(Equal(want)) },
	Entry("keeps letters, tabs and line ends", "größe\t日本\n\ufffd", "größe\t日本\n\ufffd"),
	Entry("shows an escape sequence", "\x1b]0;title\a", `\x1b]0;title\x07`),
	Entry("shows a return, which would hide the line", "failed\rok", `failed\x0dok`),
	Entry("takes CRLF as a line end", "a\r\nb", "a\nb"),
	Entry("shows the one-byte and the two-byte CSI", "\x9b2J\u009b2J", `\x9b2J\u009b2J`),
	Entry("shows a change of direction", "a\u202eb", `a\u202eb`),
)

var _ = It("puts text on one line", func() {
	Expect(terminal.Line(" a\n\tb \x1b\n")).To(Equal(`a b \x1b`))
})

var _ = It("cleans a stream as it would the whole, wherever the writes are cut", func() {
	random := rand.New(rand.NewSource(GinkgoRandomSeed()))
	pieces := []string{"a", "\r", "\n", "\x1b", "日", "\u009b", "\xe6", "\x97", "😀", "\u202e"}
	for range 2000 {
		var whole, got strings.Builder
		for range random.Intn(12) {
			whole.WriteString(pieces[random.Intn(len(pieces))])
		}
		filter := terminal.NewFilter(&got)
		for rest := whole.String(); rest != ""; {
			cut := 1 + random.Intn(len(rest))
			Expect(filter.Write([]byte(rest[:cut]))).To(Equal(cut))
			rest = rest[cut:]
		}
		Expect(filter.Close()).To(Succeed())
		Expect(got.String()).To(Equal(terminal.Text(whole.String())), "%q", whole.String())
		Expect(drives(got.String())).To(BeFalse(), "%q", whole.String())
	}
})

var _ = It("encodes control characters without changing the value", func() {
	value := map[string]string{"message": "<a>\x1b[2J\u009b\x7f\r\n\u202e"}
	var asJSON, asYAML strings.Builder
	Expect(terminal.JSON(&asJSON, value)).To(Succeed())
	Expect(terminal.YAML(&asYAML, value)).To(Succeed())
	Expect(drives(asJSON.String() + asYAML.String())).To(BeFalse())
	var fromJSON, fromYAML map[string]string
	Expect(json.Unmarshal([]byte(asJSON.String()), &fromJSON)).To(Succeed())
	Expect(yaml.Unmarshal([]byte(asYAML.String()), &fromYAML)).To(Succeed())
	Expect([]map[string]string{fromJSON, fromYAML}).To(HaveEach(Equal(value)))
})

var _ = Describe("colour", func() {
	It("is not sent to a pipe", func() {
		read, write, err := os.Pipe()
		Expect(err).NotTo(HaveOccurred())
		defer read.Close()
		defer write.Close()
		Expect(terminal.Open(write).Paint(terminal.Red, "x")).To(Equal("x"))
	})

	DescribeTable("on a terminal", func(kind, noColour, want string, live bool) {
		pseudo, err := os.OpenFile("/dev/ptmx", os.O_RDWR, 0)
		Expect(err).NotTo(HaveOccurred())
		defer pseudo.Close()
		GinkgoT().Setenv("TERM", kind)
		GinkgoT().Setenv("NO_COLOR", noColour)
		screen := terminal.Open(pseudo)
		Expect(screen.Paint(terminal.Red, "x")).To(Equal(want))
		Expect(screen.Live).To(Equal(live))
	},
		Entry("is used", "xterm", "", "\x1b[31mx\x1b[0m", true),
		Entry("yields to NO_COLOR", "xterm", "1", "x", true),
		Entry("yields to TERM=dumb", "dumb", "", "x", false),
	)
})

var _ = Describe("fitting text to a screen", func() {
	It("wraps between words, and not at all without a width", func() {
		const text = "one two three four five six seven\n日本語 日本語 日本語 日本語"
		Expect(terminal.Screen{Width: 30}.Wrap(text, 10)).To(Equal([]string{"one two three four", "five six seven", "日本語 日本語 日本語", "日本語"}))
		Expect(terminal.Screen{}.Wrap(text, 10)).To(HaveLen(2))
	})

	It("aligns a table by what is shown, and clips its last column", func() {
		var drawn strings.Builder
		terminal.Screen{Writer: &drawn, Width: 30, Colour: true}.Table([][]terminal.Cell{
			{{Text: "日本", Style: terminal.Red}, {Text: strings.Repeat("long ", 9)}},
			{{Text: "a\a"}, {Text: ""}},
		})
		Expect(drawn.String()).To(Equal("\x1b[31m日本\x1b[0m    long long long long l…\na\\x07\n"))
	})
})
