package images_test

import (
	"context"
	"encoding/json"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/troth-platform/troth/pipelines/container/local/images"
)

var _ = DescribeTable("choosing a pull Secret's login",
	func(repository, want string) {
		all := map[string]authn.AuthConfig{}
		for i, key := range []string{"https://index.docker.io/v1/", "example.com", "example.com/team", "*.example.com"} {
			all[key] = authn.AuthConfig{Username: []string{"hub", "host", "team", "wildcard"}[i], Password: "secret"}
		}
		keychain := images.PullSecrets{Names: []corev1.LocalObjectReference{{Name: "pull"}}, Read: func(context.Context, string) (map[string]string, error) {
			return map[string]string{corev1.DockerConfigKey: string(must(json.Marshal(all)))}, nil
		}}
		Expect(must(keychain.Resolve(must(name.NewRepository(repository)))).Authorization()).To(HaveField("Username", want))
	},
	Entry(nil, "index.docker.io/library/app", "hub"),
	Entry(nil, "example.com/team/app", "team"),
	Entry(nil, "example.com/teams/app", "host"),
	Entry(nil, "eu.example.com/app", "wildcard"),
	Entry(nil, "a.eu.example.com/app", ""),
	Entry(nil, "example.com:5000/app", ""),
	Entry(nil, "example.com.test/app", ""),
)
