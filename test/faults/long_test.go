//go:build long

package faults

func init() { defaultHistories = 20 }
