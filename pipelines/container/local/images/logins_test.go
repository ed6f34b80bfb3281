package images

import (
	"github.com/google/go-containerregistry/pkg/authn"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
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
