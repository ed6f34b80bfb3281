package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	troth "github.com/troth-platform/troth/api/troth/v1alpha1"
	"github.com/troth-platform/troth/lib/kube"
	"github.com/troth-platform/troth/workers/agent"
)

// assignment is what the platform's objects say that the manager or an agent should run with.
type assignment struct {
	// Account is the manager's own, or the one through which an agent enrols.
	Account types.NamespacedName
	// AccountUID changes if the account is made again, which voids its tokens.
	AccountUID types.UID
	// Config and Credentials are an agent's.
	Config      *agent.Config
	Credentials map[string][]byte
}

func (s *supervisor) manager() process {
	return process{
		name: managerName,
		path: s.self,
		args: []string{
			"manager", "--kubeconfig", s.identityFile(managerName), "--executor", "local", "--local-dir", s.dir.path("runs"),
			"--leader-elect=false", "--health-address", s.state.address(managerName), "--metrics-address", s.state.address(metricsName),
			"--admission-address", s.state.address(admissionName), "--admission-by-url",
		},
		prepare: s.follow(managerName, func(ctx context.Context) (assignment, error) {
			return s.assignAccount(ctx, api.SystemNamespace, api.ManagerName)
		}),
	}
}

func (s *supervisor) console() process {
	return process{
		name: consoleName, path: s.self, stateless: true,
		args: []string{"console", "--kubeconfig", s.identityFile(consoleName), "--listen", s.state.address(consoleName), "--local-dir", s.dir.path("runs")},
		// It has a copy, because the user may edit the platform's kubeconfig.
		prepare: func(ctx context.Context) (context.Context, error) {
			return ctx, s.dir.writeKubeconfig(s.identityFile(consoleName), s.state, platformName, "")
		},
	}
}

func (s *supervisor) agent(w worker) process {
	name := w.agentName()
	return process{
		name: name,
		path: s.self,
		args: []string{
			"agent", "--config", s.configFile(name), "--kubeconfig", s.identityFile(name + "-worker"), "--platform-kubeconfig", s.identityFile(name),
		},
		prepare: s.follow(name, func(ctx context.Context) (assignment, error) { return s.assignAgent(ctx, w) }),
	}
}

func (s *supervisor) identityFile(name string) string { return s.dir.run(name + ".kubeconfig") }
func (s *supervisor) configFile(name string) string   { return s.dir.run(name + ".json") }

// follow starts a process once it has an assignment, and restarts it when that changes.
// While none can be read, the process carries on with the last.
func (s *supervisor) follow(name string, read func(context.Context) (assignment, error)) func(context.Context) (context.Context, error) {
	return func(ctx context.Context) (context.Context, error) {
		var current assignment
		var cause string
		backoff := wait.Backoff{Duration: pollInterval, Factor: 1.1, Steps: 100, Cap: checkInterval}
		err := backoff.DelayFunc().Until(ctx, true, true, func(ctx context.Context) (done bool, err error) {
			if current, err = read(ctx); err == nil {
				err = s.writeAssignment(ctx, name, current)
			}
			if err != nil && err.Error() != cause {
				cause = err.Error()
				slog.Info("Waiting to start", "process", name, "cause", cause)
			}
			return err == nil, nil
		})
		if err != nil {
			return nil, err
		}

		ctx, restart := context.WithCancel(ctx)
		go func() {
			defer restart()
			_ = wait.PollUntilContextCancel(ctx, checkInterval, false, func(ctx context.Context) (bool, error) {
				latest, err := read(ctx)
				return err == nil && !equality.Semantic.DeepEqual(latest, current), nil
			})
		}()
		return ctx, nil
	}
}

func (s *supervisor) assignAccount(ctx context.Context, namespace, name string) (assignment, error) {
	key, account := types.NamespacedName{Namespace: namespace, Name: name}, &corev1.ServiceAccount{}
	err := s.platform.Get(ctx, key, account)
	return assignment{Account: key, AccountUID: account.UID}, err
}

func (s *supervisor) assignAgent(ctx context.Context, w worker) (assignment, error) {
	destination := &api.Destination{}
	if err := s.platform.Get(ctx, client.ObjectKey{Name: w.name}, destination); err != nil {
		return assignment{}, err
	}
	if destination.Status.Agent == nil {
		return assignment{}, fmt.Errorf("the Destination %s has no status.agent", w.name)
	}
	assigned, err := s.assignAccount(ctx, destination.Status.Agent.Namespace, troth.EnrolmentServiceAccount)
	if err != nil {
		return assignment{}, err
	}

	assigned.Config = &agent.Config{
		Destination: w.name, Path: destination.Spec.Path, CredentialsDir: s.dir.run(w.agentName() + "-credentials"),
		Identity: &agent.Identity{EnrolmentKeyFile: s.dir.run(w.agentName() + "-enrolment-key")},
	}
	var secretRef *corev1.SecretReference
	if ref := destination.Spec.StateStoreRef; ref.Kind == api.GitStateStoreKind {
		store := &api.GitStateStore{}
		err = s.platform.Get(ctx, client.ObjectKey{Name: ref.Name}, store)
		assigned.Config.Git, secretRef = &store.Spec, store.Spec.SecretRef
	} else {
		store := &api.BucketStateStore{}
		err = s.platform.Get(ctx, client.ObjectKey{Name: ref.Name}, store)
		assigned.Config.Bucket, secretRef = &store.Spec, store.Spec.SecretRef
	}
	if err != nil || secretRef == nil {
		return assigned, err
	}
	secret := &corev1.Secret{}
	err = s.platform.Get(ctx, client.ObjectKey{Namespace: cmp.Or(secretRef.Namespace, metav1.NamespaceDefault), Name: secretRef.Name}, secret)
	assigned.Credentials = secret.Data
	return assigned, err
}

func (s *supervisor) writeAssignment(ctx context.Context, name string, assigned assignment) error {
	lasting, err := kube.RequestToken(ctx, s.platform, assigned.Account, credentialLifetime)
	if err != nil {
		return err
	}
	if assigned.Config == nil {
		return s.dir.writeKubeconfig(s.identityFile(name), s.state, platformName, lasting.Token)
	}
	if err := writeFile(assigned.Config.Identity.EnrolmentKeyFile, []byte(lasting.Token)); err != nil {
		return err
	}
	account := types.NamespacedName{Namespace: assigned.Account.Namespace, Name: troth.AgentServiceAccount}
	first, err := kube.RequestToken(ctx, s.platform, account, agent.TokenLifetime)
	if err != nil {
		return err
	}
	if err := s.dir.writeKubeconfig(s.identityFile(name), s.state, platformName, first.Token); err != nil {
		return err
	}

	// The agent has a copy, because the user may edit the worker's kubeconfig.
	if err := s.dir.writeKubeconfig(s.identityFile(name+"-worker"), s.state, assigned.Config.Destination, ""); err != nil {
		return err
	}
	credentials := assigned.Config.CredentialsDir
	if err := os.RemoveAll(credentials); err != nil {
		return err
	}
	if err := os.Mkdir(credentials, 0o700); err != nil {
		return err
	}
	for key, value := range assigned.Credentials {
		if err := os.WriteFile(filepath.Join(credentials, key), value, 0o600); err != nil {
			return err
		}
	}
	return writeJSON(s.configFile(name), assigned.Config)
}
