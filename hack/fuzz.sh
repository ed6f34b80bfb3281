#!/bin/sh
# Fuzzes each target of the given packages (default: all) for FUZZTIME, with FUZZPARALLEL workers.
# A find is saved below the package's testdata/fuzz, where it is a seed for every later test run.
set -eu
cd "$(dirname "$0")/.."
[ $# -gt 0 ] || set -- $(grep -rl --include '*_test.go' '^func Fuzz' . | xargs -n 1 dirname | sort -u)

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
# Go at times reports the end of FUZZTIME as a failure, with no input to show for it.
only_out_of_time() { grep -q '^    context deadline exceeded$' "$scratch/log" && ! grep -q 'Failing input' "$scratch/log"; }
failed=
for package; do
	# go test -fuzz would instrument, and so compile again, all of Kubernetes' libraries.
	go test -c -vet=off -o "$scratch/test" -gcflags "$(go list -m)/...=-d=libfuzzer" -gcflags 'go.yaml.in/...=-d=libfuzzer' "$package"
	corpus="$(go env GOCACHE)/fuzz/$(go list "$package")"
	for target in $("$scratch/test" -test.list '^Fuzz'); do
		if (cd "$package" && "$scratch/test" -test.run '^$' -test.fuzz "^$target\$" -test.fuzzcachedir "$corpus" \
			-test.fuzztime "${FUZZTIME:-20s}" -test.fuzzminimizetime 10x -test.parallel "${FUZZPARALLEL:-1}") >"$scratch/log" 2>&1 || only_out_of_time; then
			echo "ok    $package $target, $(sed -n 's/.*execs: \([0-9]*\).*/\1/p' "$scratch/log" | tail -n 1) inputs"
		else
			echo "FAIL  $package $target"
			grep -v '^fuzz: elapsed' "$scratch/log"
			failed=1
		fi
	done
done
[ -z "$failed" ]
