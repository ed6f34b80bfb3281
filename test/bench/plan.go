package main

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

const maxSize = 100_000

// step is a scenario at a size.
type step struct {
	scenario scenario
	size     int
}

func (s step) String() string { return fmt.Sprintf("%s=%d", s.scenario.name, s.size) }

// plan gives the steps that the arguments select and those that they need, in the catalogue's order.
// Without pods, a scenario that needs them is an error if it is named, and left out of a group.
func plan(args []string, pods bool) ([]step, error) {
	all, sizes := catalogue(), map[string][]int{}
	if len(args) == 0 {
		for _, s := range all {
			if pods || !s.pods {
				args = append(args, s.name)
			}
		}
	}
	for _, arg := range args {
		chosen, err := selectSteps(all, arg, pods)
		if err != nil {
			return nil, err
		}
		for _, s := range chosen {
			sizes[s.scenario.name] = append(sizes[s.scenario.name], s.size)
		}
	}

	// What a scenario needs comes before it, so one pass from the end finds all.
	needed := map[string]bool{}
	var steps []step
	for _, s := range slices.Backward(all) {
		if needed[s.name] && len(sizes[s.name]) == 0 {
			sizes[s.name] = []int{s.size}
		}
		for _, size := range slices.Backward(slices.Compact(slices.Sorted(slices.Values(sizes[s.name])))) {
			steps = append(steps, step{s, size})
			for _, need := range s.needs {
				needed[need] = true
				if need == floorJobs {
					sizes[need] = append(sizes[need], size)
				}
			}
		}
	}
	slices.Reverse(steps)
	return steps, nil
}

func selectSteps(all []scenario, arg string, pods bool) (chosen []step, _ error) {
	if strings.HasPrefix(arg, "-") {
		return nil, fmt.Errorf("%s comes after a scenario; put flags first", arg)
	}
	name, text, sized := strings.Cut(arg, "=")
	size, err := strconv.Atoi(text)
	if sized && (err != nil || size < 1 || size > maxSize) {
		return nil, fmt.Errorf("%q: the size must be a number from 1 to %d", arg, maxSize)
	}
	for _, s := range all {
		switch {
		case s.name == name && s.pods && !pods:
			return nil, fmt.Errorf("%s needs pods, which a sandbox lacks; set KUBECONFIG to a throw-away cluster", name)
		case s.name != name && !strings.HasPrefix(s.name, name+"/"), s.pods && !pods:
		case sized:
			chosen = append(chosen, step{s, size})
		default:
			chosen = append(chosen, step{s, s.size})
		}
	}
	if len(chosen) == 0 {
		return nil, fmt.Errorf("there is no scenario %q; --help lists them", name)
	}
	return chosen, nil
}
