// Package layout decides where files lie in a state store, and defines the
// index through which the platform and an agent agree on a placement.
package layout
