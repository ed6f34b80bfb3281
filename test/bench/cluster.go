package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/internal/install"
	"github.com/troth-platform/troth/lib/programs"
)

const (
	podImage   = "troth.local/bench-pod:test"
	podProgram = "/usr/local/bin/pod"

	managerPods     = "/api/v1/namespaces/" + api.SystemNamespace + "/pods"
	managerSelector = "control-plane=controller-manager"
	podProfilePort  = "6060"
)

// installInCluster leaves the cluster with a fresh manager of this build.
func (b *bench) installInCluster(ctx context.Context) (*platform, error) {
	p, err := connect("")
	if err != nil {
		return nil, err
	}
	if p.address, err = ownAddress(p.config.Host); err != nil {
		return nil, err
	}
	load := strings.Fields(cmp.Or(os.Getenv("TROTH_E2E_LOAD"), "ctr -n k8s.io images import"))
	for _, archive := range []string{"dist/troth-image.tar", "dist/bench-pod-image.tar"} {
		if _, err := os.Stat(archive); err != nil {
			return nil, fmt.Errorf("%w; make bench builds it", err)
		}
		if _, err := output(exec.CommandContext(ctx, load[0], append(load[1:], archive)...)); err != nil {
			return nil, fmt.Errorf("%w; set TROTH_E2E_LOAD to a command that gives the cluster's nodes an image archive", err)
		}
	}
	say("Installing Troth at %s", p.config.Host)
	pods := podManager{p}
	p.manager = pods
	// A manager from an earlier build would go on running under the same tag.
	if err := pods.stop(ctx); err != nil {
		return nil, err
	}
	if err := install.Apply(ctx, p.config, install.Options{Progress: os.Stderr}); err != nil || b.profiles == "" {
		return p, err
	}
	if err := pods.patchProfileVariable(ctx, `"value": "127.0.0.1:`+podProfilePort+`"`); err != nil {
		return nil, err
	}
	b.undo = append(b.undo, func(ctx context.Context) error { return pods.patchProfileVariable(ctx, `"$patch": "delete"`) })
	// Installing again keeps the variable, and waits for the new pods.
	return p, install.Apply(ctx, p.config, install.Options{Progress: os.Stderr})
}

// ownAddress is by default the one from which this machine reaches the API server.
func ownAddress(host string) (string, error) {
	if address := os.Getenv("TROTH_E2E_ADDRESS"); address != "" {
		return address, nil
	}
	server, err := url.Parse(host)
	if err != nil {
		return "", err
	}
	connection, err := net.Dial("tcp", net.JoinHostPort(server.Hostname(), cmp.Or(server.Port(), "443")))
	if err != nil {
		return "", fmt.Errorf("the cluster in KUBECONFIG does not answer: %w", err)
	}
	defer connection.Close()
	own := connection.LocalAddr().(*net.TCPAddr).IP
	if own.IsLoopback() {
		return "", errors.New("set TROTH_E2E_ADDRESS to an IP address of this machine that pods can reach")
	}
	return own.String(), nil
}

// output runs a command. If that fails, the error has what it said.
func output(command *exec.Cmd) ([]byte, error) {
	var said bytes.Buffer
	command.Stderr = &said
	printed, err := command.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w: %s", strings.Join(command.Args, " "), err, bytes.TrimSpace(said.Bytes()))
	}
	return printed, nil
}

// podManager is the manager's Deployment.
type podManager struct{ *platform }

func (m podManager) leader(ctx context.Context) (string, error) {
	var lease coordinationv1.Lease
	if err := m.Get(ctx, client.ObjectKey{Namespace: api.SystemNamespace, Name: api.ManagerLease}, &lease); err != nil {
		return "", err
	}
	pod, _, _ := strings.Cut(ptr.Deref(lease.Spec.HolderIdentity, ""), "_")
	if pod == "" {
		return "", errors.New("no manager leads")
	}
	return pod, nil
}

func (m podManager) metrics(ctx context.Context) ([]byte, error) {
	pod, err := m.leader(ctx)
	if err != nil {
		return nil, err
	}
	return m.raw.Get().AbsPath(managerPods, pod+":8080", "proxy/metrics").SetHeader("Accept", "text/plain").DoRaw(ctx)
}

func (m podManager) profiles(ctx context.Context) (string, error) {
	pod, err := m.leader(ctx)
	if err != nil {
		return "", err
	}
	kubectl, err := programs.Find(ctx, programs.Kubectl, os.Stderr)
	if err != nil {
		return "", err
	}
	forward := exec.CommandContext(ctx, kubectl, "port-forward", "--namespace", api.SystemNamespace, "--address", "127.0.0.1", pod, ":"+podProfilePort)
	forward.Stderr = os.Stderr
	printed, err := forward.StdoutPipe()
	if err != nil {
		return "", err
	}
	if err := forward.Start(); err != nil {
		return "", err
	}
	lines := bufio.NewScanner(printed)
	lines.Scan()
	var address string
	_, err = fmt.Sscanf(lines.Text(), "Forwarding from %s", &address)
	go func() {
		for lines.Scan() { // It prints a line for each connection, and would stop at a full pipe.
		}
		_ = forward.Wait()
	}()
	if err != nil {
		return "", fmt.Errorf("kubectl port-forward to %s named no address: %w", pod, err)
	}
	return address, nil
}

func (m podManager) stop(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var pods corev1.PodList
	key, value, _ := strings.Cut(managerSelector, "=")
	if err := m.List(ctx, &pods, client.InNamespace(api.SystemNamespace), client.MatchingLabels{key: value}); err != nil {
		return err
	}
	old, err := m.follow(ctx, query{what: "old managers", path: managerPods, labels: managerSelector}, func(o *object) bool {
		return slices.ContainsFunc(pods.Items, func(pod corev1.Pod) bool { return pod.Name == o.Metadata.Name })
	})
	if err != nil {
		return err
	}
	for _, pod := range pods.Items {
		if err := m.Delete(ctx, &pod); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return old.awaitNone(ctx)
}

func (m podManager) patchProfileVariable(ctx context.Context, fields string) error {
	deployment := &appsv1.Deployment{}
	deployment.Namespace, deployment.Name = api.SystemNamespace, api.ManagerName
	patch := fmt.Appendf(nil, `{"spec": {"template": {"spec": {"containers": [{"name": "manager", "env": [{"name": %q, %s}]}]}}}}`, profileVariable, fields)
	return m.Patch(ctx, deployment, client.RawPatch(types.StrategicMergePatchType, patch))
}
