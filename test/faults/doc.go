// Package faults is the fault campaign. It plays seeded histories of changes and faults against real
// managers, agents, API servers and stores, and holds all that they write against a simple model.
//
// The model takes nothing from the product's own logic. Each object that a pipeline makes bears a
// stamp which says what asked for it, so the judge needs to know no path, layout or index.
package faults
