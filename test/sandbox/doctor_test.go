//go:build long

package sandbox_test

import (
	"encoding/json"
	"os/exec"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = It("passes troth doctor until something is broken, and is not for troth uninstall", func() {
	s := newSandbox()
	s.troth("up")
	kubeconfig := "--kubeconfig=" + s.path("platform.kubeconfig")
	Expect(must(trothPath, "doctor", kubeconfig)).To(MatchRegexp(`(?m)^ok +admission +reachable and trusted$`))
	output, err := try(trothPath, "uninstall", kubeconfig)
	Expect(err).To(HaveOccurred())
	Expect(output).To(ContainSubstring("troth sandbox down"))

	s.kubectl("platform", "create", "configmap", "kratix", "--namespace=kratix-platform-system")
	command := exec.Command(trothPath, "doctor", kubeconfig, "--output=json")
	encoded, _ := command.Output()
	Expect(command.ProcessState.ExitCode()).To(Equal(1))
	var diagnosis struct {
		Version string
		Checks  []json.RawMessage
	}
	Expect(json.Unmarshal(encoded, &diagnosis)).To(Succeed())
	Expect(must(trothPath, "version")).To(HavePrefix("troth " + diagnosis.Version + " (agent protocol 1"))
	Expect(diagnosis.Checks).To(ContainElement(MatchJSON(`{"name": "settings", "status": "problem", "findings": [{
		"severity": "problem", "object": "ConfigMap kratix-platform-system/kratix", "fix": "kubectl edit configmap -n kratix-platform-system kratix",
		"message": "No manager can start: the ConfigMap kratix-platform-system/kratix has no key \"config\"; put the settings there, or delete it"}]}`)))
})
