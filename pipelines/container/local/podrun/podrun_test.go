package podrun

import (
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/troth-platform/troth/pipelines/runner"
)

func TestPodrun(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Pod run")
}

var env = map[string]string{"A": "1", "REFERENCE": "$(A)", "EMPTY": ""}

var _ = DescribeTable("expanding variables",
	func(text, want string) { Expect(runner.Expand(text, env)).To(Equal(want)) },
	Entry(nil, "$(A)-$(A)$(EMPTY)", "1-1"),
	Entry(nil, "$(REFERENCE)", "$(A)"),
	Entry(nil, "$$(A) $$$(A) $$", "$(A) $1 $"),
	Entry(nil, "$(B) $A ${A} $() $(A", "$(B) $A ${A} $() $(A"),
	Entry(nil, "$(echo $(A))", "$(echo $(A))"),
)

var _ = DescribeTable("choosing the command",
	func(command, args, want string) {
		spec := &corev1.Container{Command: strings.Fields(command), Args: strings.Fields(args)}
		Expect(commandOf(spec, v1.Config{Entrypoint: []string{"entry"}, Cmd: []string{"$(A)"}}, env)).To(Equal(strings.Fields(want)))
	},
	Entry(nil, "", "", "entry $(A)"),
	Entry(nil, "own", "", "own"),
	Entry(nil, "", "$(A)", "entry 1"),
	Entry(nil, "own$(A)", "arg", "own1 arg"),
)

var _ = DescribeTable("choosing the user",
	func(imageUser, security, want string) {
		var spec corev1.Container
		Expect(yaml.UnmarshalStrict([]byte(security), &spec.SecurityContext)).To(Succeed())
		user, err := userOf(&spec, v1.Config{User: imageUser})
		Expect(user).To(Equal(want))
		Expect(err != nil).To(Equal(want == ""))
	},
	Entry(nil, "", "", "0"),
	Entry(nil, "app:staff", "", "app:staff"),
	Entry(nil, "app:staff", "runAsUser: 5", "5"),
	Entry(nil, "app:staff", "runAsGroup: 6", "app:6"),
	Entry(nil, "7", "runAsNonRoot: true", "7"),
	Entry(nil, "", "runAsNonRoot: true", ""),
	Entry(nil, "app", "runAsNonRoot: true", ""),
)
