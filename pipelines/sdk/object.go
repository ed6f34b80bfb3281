package sdk

import (
	"crypto/sha256"
	"fmt"
	"strings"
)

// Object is a request or a Promise. Spec and Status are decoded as by encoding/json, and need only the fields that are read.
// The status is what earlier pipelines and runs have set; use struct{} to leave it out.
type Object[Spec, Status any] struct {
	APIVersion string   `json:"apiVersion"`
	Kind       string   `json:"kind"`
	Metadata   Metadata `json:"metadata"`
	Spec       Spec     `json:"spec"`
	Status     Status   `json:"status"`
}

// Metadata is the part of an object's metadata that survives a backup, so that output made from it does too.
type Metadata struct {
	Name        string            `json:"name"`
	Namespace   string            `json:"namespace,omitempty"`
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
}

// String gives namespace/name.
func (m Metadata) String() string { return m.Namespace + "/" + m.Name }

// UniqueName gives a name for what is made for an object, which differs for namesakes in different namespaces.
// It is the prefix, as much of the object's name as fits in limit characters, and a hash of 12, joined by dashes.
// With a prefix that is a DNS label of at most limit-13 characters, it is one too. A Service's limit is 63, and a StatefulSet's 52.
func (m Metadata) UniqueName(prefix string, limit int) string {
	digest := sha256.Sum256([]byte(m.String()))
	hash := fmt.Sprintf("-%x", digest[:6])
	readable := prefix + "-" + strings.ReplaceAll(m.Name, ".", "-")
	return strings.TrimRight(readable[:min(len(readable), max(limit-len(hash), len(prefix)))], "-") + hash
}
