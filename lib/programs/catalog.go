package programs

// Program is something that Troth runs but does not ship.
type Program struct {
	// name is the executable's.
	name string
	// versionArgs make the program print its version.
	versionArgs []string
	// minimum is the oldest version that is taken from PATH. Empty takes any.
	minimum string
	// exact refuses newer versions too.
	exact bool
	// condaPackage and condaVersion say what to install from conda-forge. An empty version takes the newest.
	condaPackage, condaVersion string
	// debianPackages are tried in turn, for a program that conda-forge lacks.
	debianPackages []string
	// inEnvtest is true of the programs in setup-envtest's archive.
	inEnvtest bool
	linuxOnly bool
}

// kubernetesSeries is the release series that is installed.
const kubernetesSeries = "1.34"

// The programs that Find knows.
var (
	Etcd = Program{
		name: "etcd", versionArgs: []string{"--version"}, minimum: "3.4",
		condaPackage: "etcd", inEnvtest: true,
	}
	KubeAPIServer = Program{
		name: "kube-apiserver", versionArgs: []string{"--version"}, minimum: kubernetesSeries,
		condaPackage: "kubernetes-server", condaVersion: kubernetesSeries, inEnvtest: true,
	}
	// Kubectl has `wait --for=create` from 1.31.
	Kubectl = Program{
		name: "kubectl", versionArgs: []string{"version", "--client"}, minimum: "1.31",
		condaPackage: "kubernetes-client", condaVersion: kubernetesSeries, inEnvtest: true,
	}
	// Git has `init --initial-branch` from 2.28.
	Git = Program{
		name: "git", versionArgs: []string{"--version"}, minimum: "2.28",
		condaPackage: "git",
	}
	MinIO = Program{
		name: "minio", versionArgs: []string{"--version"},
		condaPackage: "minio-server",
	}
	// Bubblewrap has --tmp-overlay from 0.11.
	Bubblewrap = Program{
		name: "bwrap", versionArgs: []string{"--version"}, minimum: "0.11",
		condaPackage: "bubblewrap", linuxOnly: true,
	}
	// Flux has a Kustomization's deletionPolicy from 2.5.
	Flux = Program{
		name: "flux", versionArgs: []string{"--version"}, minimum: "2.5",
		condaPackage: "flux",
	}
	Helm = Program{
		name: "helm", versionArgs: []string{"version", "--short"}, minimum: "3.14",
		condaPackage: "kubernetes-helm",
	}
	Kustomize = Program{
		name: "kustomize", versionArgs: []string{"version"}, minimum: "5.0",
		condaPackage: "kustomize",
	}
	// YQ is Mike Farah's, which has string interpolation from 4.43.
	YQ = Program{
		name: "yq", versionArgs: []string{"--version"}, minimum: "4.43",
		condaPackage: "go-yq",
	}
	// SOPS would ask the internet for its latest version.
	SOPS = Program{
		name: "sops", versionArgs: []string{"--version", "--disable-version-check"}, minimum: "3.9",
		condaPackage: "go-sops",
	}
	Nginx = Program{
		name: "nginx", versionArgs: []string{"-v"},
		condaPackage: "nginx",
	}
	// Promtool is not in conda-forge's prometheus.
	Promtool = Program{
		name: "promtool", versionArgs: []string{"--version"}, minimum: "2.34",
		debianPackages: []string{"promtool", "prometheus"},
	}
	// GolangCILint is pinned because each release finds different things.
	GolangCILint = Program{
		name: "golangci-lint", versionArgs: []string{"--version"}, minimum: "2.12.2", exact: true,
		condaPackage: "golangci-lint", condaVersion: "2.12.2",
	}
)

// All lists the programs that Find knows.
func All() []Program {
	return []Program{Etcd, KubeAPIServer, Kubectl, Git, MinIO, Bubblewrap, Flux, Helm, Kustomize, YQ, SOPS, Nginx, Promtool, GolangCILint}
}

// Name is the executable's name.
func (p Program) Name() string { return p.name }

// wanted describes the versions that will do.
func (p Program) wanted() string {
	switch {
	case p.minimum == "":
		return p.name
	case p.exact:
		return p.name + " " + p.minimum
	default:
		return p.name + " " + p.minimum + " or later"
	}
}
