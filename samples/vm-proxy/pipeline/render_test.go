package main

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"

	"github.com/troth-platform/troth/pipelines/sdk"
)

func TestPipeline(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "VM proxy pipeline")
}

func policyWith(name, value string) (policy, error) {
	variables := map[string]string{"SITE_DOMAIN": "example.com", "SITE_LISTEN": "10.0.0.1:80", "UPSTREAM_NETWORKS": "10.0.0.0/8 fd00::/8"}
	variables[name] = value
	return readPolicy(func(name string) string { return variables[name] })
}

func renderText(name, spec string) (sdk.Result, error) {
	GinkgoHelper()
	rules, err := policyWith("", "")
	Expect(err).NotTo(HaveOccurred())
	var wanted request
	Expect(yaml.Unmarshal([]byte("metadata: {namespace: team, name: "+name+"}\nspec: "+spec), &wanted)).To(Succeed())
	return render(wanted, rules)
}

var _ = It("writes a site for the machines of a zone", func() {
	result, err := renderText("shop", `{upstreams: ["10.1.2.3:80", "[FD00:0::7]:81"], maxUploadMiB: 20, zone: "no"}`)
	Expect(err).NotTo(HaveOccurred())
	Expect(string(result.Files["shop.team.example.com.conf"])).To(And(
		HavePrefix("upstream shop.team.example.com {\n    server 10.1.2.3:80;\n    server [fd00::7]:81;\n}\n"),
		ContainSubstring("listen 10.0.0.1:80;\n    server_name shop.team.example.com;\n    client_max_body_size 20m;"),
	))
	Expect(result.Destination).To(Equal(map[string]string{"zone": "no"}))
	Expect(result.Status).To(HaveField("URL", "http://shop.team.example.com:80"))
})

var _ = DescribeTable("a request is refused",
	func(name, spec, want string) {
		Expect(renderText(name, spec)).Error().To(MatchError(ContainSubstring(want)))
	},
	Entry("for a directive after an address", "shop", `{upstreams: ["10.0.0.2:80; } server {"]}`, "give an IP address"),
	Entry("for a directive in an IPv6 zone", "shop", `{upstreams: ["[fd00::7%a; deny all]:80"]}`, "give an IP address"),
	Entry("for a host name", "shop", `{upstreams: ["app.example.com:80"]}`, "give an IP address"),
	Entry("for port 0", "shop", `{upstreams: ["10.0.0.2:0"]}`, "give an IP address"),
	Entry("for another network", "shop", `{upstreams: ["192.0.2.1:80"]}`, "may not reach"),
	Entry("for the proxy itself", "shop", `{upstreams: ["10.0.0.1:80"]}`, "the proxy itself"),
	Entry("for no upstream", "shop", `{}`, "is empty"),
	Entry("for a size out of range", "shop", `{upstreams: ["10.0.0.2:80"], maxUploadMiB: -1}`, "use 1 to 1024"),
	Entry("for a name that could be another team's host", "shop.other", `{upstreams: ["10.0.0.2:80"]}`, "not a DNS label"),
	Entry("for a further line in its zone", "shop", `{upstreams: ["10.0.0.2:80"], zone: "a\n"}`, "not a DNS label"),
)

var _ = DescribeTable("a mistake in the Promise is named",
	func(name, value string) {
		_, err := policyWith(name, value)
		Expect(err).To(MatchError(ContainSubstring(name)))
	},
	Entry(nil, "SITE_DOMAIN", ""),
	Entry(nil, "SITE_DOMAIN", "a;b"),
	Entry(nil, "SITE_LISTEN", "80"),
	Entry(nil, "UPSTREAM_NETWORKS", "10.0.0.0"),
)
