package main

import (
	"bytes"
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"net/netip"
	"text/template"

	"github.com/troth-platform/troth/pipelines/sdk"
)

const maxUploadMiB = 1024

//go:embed site.conf.tmpl
var configuration string

type request = sdk.Object[struct {
	Upstreams    []string
	MaxUploadMiB int
	Zone         string
}, struct{}]

// site is what the template is given. Of a request's text, only two DNS labels get into it.
type site struct {
	Host         string
	Listen       netip.AddrPort
	Upstreams    []netip.AddrPort
	MaxUploadMiB int
}

type status struct {
	Message string `json:"message"`
	URL     string `json:"url"`
}

func render(wanted request, rules policy) (sdk.Result, error) {
	name, namespace, zone := wanted.Metadata.Name, wanted.Metadata.Namespace, cmp.Or(wanted.Spec.Zone, "internal")
	for _, label := range []string{name, namespace, zone} {
		if !dnsLabel.MatchString(label) {
			return sdk.Result{}, fmt.Errorf("%q is not a DNS label; give the name and the zone up to 63 small letters, digits and dashes", label)
		}
	}
	plan := site{Host: name + "." + namespace + "." + rules.domain, Listen: rules.listen, MaxUploadMiB: cmp.Or(wanted.Spec.MaxUploadMiB, 1)}
	if plan.MaxUploadMiB < 1 || plan.MaxUploadMiB > maxUploadMiB {
		return sdk.Result{}, fmt.Errorf("spec.maxUploadMiB is %d; use 1 to %d", plan.MaxUploadMiB, maxUploadMiB)
	}
	if len(wanted.Spec.Upstreams) == 0 {
		return sdk.Result{}, errors.New("spec.upstreams is empty; give at least one server")
	}
	for _, text := range wanted.Spec.Upstreams {
		server, err := rules.upstream(text)
		if err != nil {
			return sdk.Result{}, err
		}
		plan.Upstreams = append(plan.Upstreams, server)
	}

	var conf bytes.Buffer
	err := template.Must(template.New("site").Parse(configuration)).Execute(&conf, plan)
	url := fmt.Sprintf("http://%s:%d", plan.Host, plan.Listen.Port())
	return sdk.Result{
		Files:       map[string][]byte{plan.Host + ".conf": conf.Bytes()},
		Destination: map[string]string{"zone": zone},
		Status:      status{Message: url + " in the zone " + zone, URL: url},
	}, err
}
