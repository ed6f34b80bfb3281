package sandbox

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	stdlog "log"
	"net"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/troth-platform/troth/lib/gitserver"
	"github.com/troth-platform/troth/lib/programs"
)

const gitBranch = "main"

func (s *supervisor) etcd() process {
	pki := func(file string) string { return s.dir.pki(etcdName, file) }
	return process{
		name: etcdName,
		path: s.state.Programs[programs.Etcd.Name()],
		// etcd takes settings from its environment too.
		env: slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "ETCD_") }),
		args: []string{
			"--name=sandbox", "--data-dir=" + s.dir.path("etcd"), "--logger=zap", "--enable-grpc-gateway=false",
			"--listen-client-urls=" + s.state.url(etcdName), "--advertise-client-urls=" + s.state.url(etcdName),
			"--listen-peer-urls=" + s.state.url(etcdPeerName), "--initial-advertise-peer-urls=" + s.state.url(etcdPeerName),
			"--initial-cluster=sandbox=" + s.state.url(etcdPeerName),
			"--client-cert-auth", "--trusted-ca-file=" + pki(caCert), "--cert-file=" + pki(serverCert), "--key-file=" + pki(serverKey),
			"--peer-client-cert-auth", "--peer-trusted-ca-file=" + pki(caCert), "--peer-cert-file=" + pki(serverCert), "--peer-key-file=" + pki(serverKey),
			// A lone member waits for an election each time that it starts.
			"--heartbeat-interval=50", "--election-timeout=250",
			// The log since the last snapshot is kept in memory, and replayed on each start.
			"--snapshot-count=10000",
		},
	}
}

func (s *supervisor) apiServer(cluster string) process {
	pki := func(file string) string { return s.dir.pki(cluster, file) }
	return process{
		name: cluster,
		path: s.state.Programs[programs.KubeAPIServer.Name()],
		// All that it has acknowledged is in etcd, and asked to stop it would wait for open watches.
		stateless: true,
		args: []string{
			"--bind-address=" + loopback, "--secure-port=" + strconv.Itoa(s.state.Ports[cluster]),
			// An endpoint may not be a loopback address.
			"--advertise-address=" + loopback, "--endpoint-reconciler-type=none",
			"--tls-cert-file=" + pki(serverCert), "--tls-private-key-file=" + pki(serverKey),
			"--client-ca-file=" + pki(caCert), "--anonymous-auth=false", "--authorization-mode=RBAC",
			"--service-account-issuer=https://kubernetes.default.svc",
			"--service-account-key-file=" + pki(tokenKey), "--service-account-signing-key-file=" + pki(tokenKey),
			"--etcd-servers=" + s.state.url(etcdName), "--etcd-prefix=/" + cluster,
			"--etcd-cafile=" + s.dir.pki(etcdName, caCert),
			"--etcd-certfile=" + s.dir.pki(etcdName, clientCert), "--etcd-keyfile=" + s.dir.pki(etcdName, clientKey),
			"--service-cluster-ip-range=10.96.0.0/16", "--allow-privileged", "--profiling=false",
		},
	}
}

// gitRemote listens at once, and returns the task that serves the repository.
func (s *supervisor) gitRemote(ctx context.Context) (func(context.Context), error) {
	git := s.state.Programs[programs.Git.Name()]
	if err := gitserver.Init(ctx, git, s.dir.repository(), gitBranch); err != nil {
		return nil, err
	}
	password, err := os.ReadFile(s.dir.pki(gitName, passwordFile))
	if err != nil {
		return nil, err
	}
	certificate, err := tls.LoadX509KeyPair(s.dir.pki(gitName, serverCert), s.dir.pki(gitName, serverKey))
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", s.state.address(gitName))
	if err != nil {
		return nil, err
	}
	server := &http.Server{
		Handler:           gitserver.Handler(git, s.dir.repository(), gitUser, string(password)),
		TLSConfig:         &tls.Config{Certificates: []tls.Certificate{certificate}},
		ReadHeaderTimeout: time.Minute,
		IdleTimeout:       time.Minute,
		ErrorLog:          stdlog.New(s.dir.log(gitName), "", stdlog.LstdFlags),
	}
	return func(ctx context.Context) {
		go func() {
			if err := server.ServeTLS(listener, "", ""); !errors.Is(err, http.ErrServerClosed) {
				s.abort(fmt.Errorf("the Git remote failed: %w", err))
			}
		}()
		<-ctx.Done()
		// A push that is cut short could leave a lock in the repository.
		finishing, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopGrace)
		defer cancel()
		_ = server.Shutdown(finishing)
	}, nil
}
