package answer_test

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"math/rand/v2"
	"strconv"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/troth-platform/troth/lib/answer"
	"github.com/troth-platform/troth/lib/seal"
)

func holding(text string) answer.Answer {
	return answer.Answer{Kind: "A", Objects: []answer.Object{{Fields: map[string]any{"text": text}}}}
}

// sized hardly compresses.
func sized(size int) answer.Answer {
	noise := make([]byte, size)
	_, _ = rand.NewChaCha8(sha256.Sum256([]byte(strconv.Itoa(size)))).Read(noise)
	return holding(base64.StdEncoding.EncodeToString(noise)[:size])
}

var _ = Describe("a sheet", func() {
	It("keeps its released form, and whole numbers", func() {
		sheet := answer.Sheet{Format: 1, Answers: map[string]answer.Answer{"a": {Kind: "A", Namespaced: true, Objects: []answer.Object{
			{Fields: map[string]any{"n": int64(1<<53 + 1)}, Healthy: true, Applied: true, Sealed: map[string][]byte{"k": {1}}},
		}}}}
		text := `{"format":1,"answers":{"a":{"kind":"A","namespaced":true,"objects":[{"fields":{"n":9007199254740993},"healthy":true,"applied":true,"sealed":{"k":"AQ=="}}]}}}`
		Expect(sheet.Encode(answer.MaxBytes)).To(Equal(text))
		Expect(answer.Decode(text)).To(Equal(sheet))
	})

	It("is compressed where that makes it fit, up to a limit", func() {
		sheet := answer.Sheet{Format: 1, Answers: map[string]answer.Answer{"a": holding(strings.Repeat("x", 100_000))}}
		Expect(answer.Decode(sheet.Encode(2048))).To(Equal(sheet))
		sheet.Answers["a"] = holding(strings.Repeat("x", answer.MaxPlainBytes))
		Expect(answer.Decode(sheet.Encode(answer.MaxBytes)).Answers["a"].Problem).To(ContainSubstring("16 MiB"))
	})

	It("gives up its largest answer first", func() {
		sheet := answer.Sheet{Answers: map[string]answer.Answer{"small": sized(1000), "large": sized(1500)}}
		told := answer.Decode(sheet.Encode(2048)).Answers
		Expect(told["small"]).To(Equal(sized(1000)))
		Expect(told["large"]).To(And(HaveField("Kind", "A"), HaveField("Objects", BeEmpty()), HaveField("Problem", ContainSubstring("compress to 2 KiB"))))
	})

	It("always fits, and never loses an answer without saying so", func() {
		random := rand.New(rand.NewPCG(uint64(GinkgoRandomSeed()), 0))
		for range 200 {
			sheet, limit := answer.Sheet{Answers: map[string]answer.Answer{}}, 1024+random.IntN(4096)
			for id := range random.IntN(30) {
				sheet.Answers[strconv.Itoa(id)] = sized(random.IntN(600))
			}
			text := sheet.Encode(limit)
			Expect(len(text)).To(BeNumerically("<=", limit))
			Expect(sheet.Encode(limit)).To(Equal(text))
			told := answer.Decode(text)
			for id, whole := range sheet.Answers {
				if told.Problem == "" && told.Answers[id].Problem == "" {
					Expect(told.Answers[id]).To(Equal(whole))
				}
			}
		}
	})

	DescribeTable("that cannot be read has a problem",
		func(text, want string) { Expect(answer.Decode(text).Problem).To(ContainSubstring(want)) },
		Entry(nil, "{", "cannot be read"),
		Entry(nil, `{"format":1,"gzip":"AAAA"}`, "cannot be read"),
		Entry(nil, "{}", "cannot be read"),
		Entry(nil, `{"format":2,"answers":[]}`, "upgrade the manager"),
	)
})

// twoKeys is a platform that has rotated its key once.
type twoKeys struct{ client.Reader }

func (twoKeys) List(_ context.Context, list client.ObjectList, _ ...client.ListOption) error {
	secrets := list.(*corev1.SecretList)
	for _, number := range []string{"1", "2"} {
		secrets.Items = append(secrets.Items, corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Name: number, Labels: map[string]string{seal.KeyLabel: number}},
			Data:       map[string][]byte{seal.KeyEntry: []byte(strings.Repeat(number, 32))},
		})
	}
	return nil
}

var _ = Describe("a Secret's value", func() {
	here := answer.Place{Placement: "p", Namespace: "n", Name: "login", Key: "password"}
	var keys seal.Keys
	BeforeEach(func(ctx SpecContext) {
		var err error
		keys, err = seal.Load(ctx, twoKeys{})
		Expect(err).NotTo(HaveOccurred())
	})
	sealed := func(sealer answer.Sealer, value string) []byte {
		GinkgoHelper()
		box, err := sealer.Seal(answer.Recipient(keys[0]), here, []byte(value))
		Expect(err).NotTo(HaveOccurred())
		return box
	}

	It("opens only with its key, at its place", func() {
		box, elsewhere := sealed(answer.NewSealer(), "hunter2"), here
		elsewhere.Placement = "q"
		Expect(string(box)).NotTo(ContainSubstring("hunter2"))
		value, opened := answer.Open(keys, here, box)
		Expect(opened).To(BeTrue())
		Expect(value).To(BeEquivalentTo("hunter2"))
		Expect(answer.Open(keys[1:], here, box)).To(BeNil())
		Expect(answer.Open(keys, elsewhere, box)).To(BeNil())
	})

	It("is sealed the same way again, but only by the same sealer", func() {
		sealer := answer.NewSealer()
		Expect(sealed(sealer, "a")).To(And(Equal(sealed(sealer, "a")), Not(Equal(sealed(sealer, "b"))), Not(Equal(sealed(answer.NewSealer(), "a")))))
	})

	It("is not sealed without a key", func() {
		Expect(answer.NewSealer().Seal("", here, []byte("a"))).Error().To(MatchError(ContainSubstring("no key")))
	})
})
