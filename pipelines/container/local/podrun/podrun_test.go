package podrun

import (
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

func TestPodrun(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Pod run")
}

var env = map[string]string{"A": "1", "REFERENCE": "$(A)", "EMPTY": ""}

var _ = DescribeTable("expanding variables",
	func(text, want string) { Expect(expand(text, env)).To(Equal(want)) },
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

var _ = DescribeTable("choosing a pull Secret's login",
	func(repository, want string) {
		all := logins{}
		for _, key := range []string{"https://index.docker.io/v1/", "example.com", "example.com/team", "*.example.com"} {
			all[key] = authn.AuthConfig{Username: key}
		}
		login, found := all.match(repository)
		Expect(login.Username).To(Equal(want))
		Expect(found).To(Equal(want != ""))
	},
	Entry(nil, "index.docker.io/library/app", "https://index.docker.io/v1/"),
	Entry(nil, "example.com/team/app", "example.com/team"),
	Entry(nil, "example.com/teams/app", "example.com"),
	Entry(nil, "eu.example.com/app", "*.example.com"),
	Entry(nil, "a.eu.example.com/app", ""),
	Entry(nil, "example.com:5000/app", ""),
	Entry(nil, "example.com.test/app", ""),
)
