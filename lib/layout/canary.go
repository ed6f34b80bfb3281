package layout

// The canaries match Kratix's byte for byte, so that taking over a store changes nothing in it.
const (
	canaryNamespace = `apiVersion: v1
kind: Namespace
metadata:
  name: kratix-worker-system
spec: {}
status: {}
`
	canaryConfigMap = `apiVersion: v1
data:
  canary: this confirms your infrastructure is reading from Kratix state stores
kind: ConfigMap
metadata:
  name: kratix-info
  namespace: kratix-worker-system
`
)

// Canaries are the files, below a Destination's root, that make its two folders
// exist before anything is placed there.
func Canaries() map[string][]byte {
	return map[string][]byte{
		dependenciesDir + "/kratix-canary-namespace.yaml": []byte(canaryNamespace),
		resourcesDir + "/kratix-canary-configmap.yaml":    []byte(canaryConfigMap),
	}
}
