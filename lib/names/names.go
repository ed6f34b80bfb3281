// Package names makes valid, stable names and label values out of longer
// strings. Its short forms are the ones that Kratix's names and paths use.
package names

import (
	"crypto/md5" //nolint:gosec // Kratix's names and paths are made with MD5; nothing secret depends on it.
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

const (
	maxPrefix = 57
	idLength  = 20
)

// MD5 is the hex MD5 of s.
func MD5(s string) string {
	sum := md5.Sum([]byte(s)) //nolint:gosec // See the import.
	return hex.EncodeToString(sum[:])
}

// Hash5 is the first five hex digits of the MD5 of s.
func Hash5(s string) string { return MD5(s)[:5] }

// ID is a hash of parts that is long enough never to collide, and fits a name or a label.
func ID(parts ...string) string {
	hash := sha256.New()
	for _, part := range parts {
		_, _ = fmt.Fprintf(hash, "%d:%s", len(part), part)
	}
	return hex.EncodeToString(hash.Sum(nil))[:idLength]
}

// Trim shortens s so that a six-character suffix still fits in a label.
func Trim(s string) string {
	if len(s) > maxPrefix {
		s = s[:maxPrefix-1]
	}
	return strings.TrimRightFunc(s, func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9')
	})
}

// Hashed is Trim(s) and a short hash of the whole of s.
func Hashed(s string) string { return Trim(s) + "-" + Hash5(s) }

// Candidate is a name for the object that id identifies. Five hex digits can
// collide, so a caller that finds the name taken by another tries the next attempt.
func Candidate(prefix, id string, attempt int) string {
	return Trim(prefix) + "-" + ID(id, strconv.Itoa(attempt))[:5]
}

// Label is s if that is a valid label value, and otherwise a shortened form.
func Label(s string) string {
	if len(s) <= validation.LabelValueMaxLength {
		return s
	}
	return distinct(s, s)
}

// distinct fits a label: the start of shown, and a hash of id.
func distinct(shown, id string) string {
	return Trim(shown[:min(len(shown), validation.LabelValueMaxLength-idLength-1)]) + "-" + ID(id)
}

// AgentNamespace is the platform namespace in which a Destination's agent reports.
func AgentNamespace(destination string) string {
	name := "troth-agent-" + destination
	if len(validation.IsDNS1123Label(name)) == 0 {
		return name
	}
	return distinct(strings.ReplaceAll(name, ".", "-"), destination)
}
