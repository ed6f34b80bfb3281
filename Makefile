IMAGE ?= troth.local/troth:dev
ARCH ?= $(shell go env GOARCH)
HISTORIES ?= 200
SEED ?= $(shell date +%s)
SAMPLES := app cache-2022 postgresql team-namespace vm-proxy
SAMPLE_IMAGES := $(SAMPLES:%=dist/%-pipeline-image.tar) dist/blue-green-hook-image.tar
PLATFORMS ?= linux_amd64 linux_arm64 darwin_amd64 darwin_arm64
RELEASE_BINARIES := $(PLATFORMS:%=dist/%/troth)

CONTROLLER_GEN_VERSION := v0.23.0
CONTROLLER_GEN := bin/tools/$(CONTROLLER_GEN_VERSION)/controller-gen

# The linter caches findings with their paths, so two checkouts cannot share its cache.
export GOLANGCI_LINT_CACHE := $(CURDIR)/bin/tools/lint-cache
# Only the race detector needs cgo.
export CGO_ENABLED := 0
# The target lint runs go vet, whose work on the dependencies go test would repeat.
TEST := CGO_ENABLED=1 go test -race -vet=off -timeout 30m
# Linting with the tests' flags compiles the dependencies once for both.
AS_TESTED := CGO_ENABLED=1 GOFLAGS="$$(go env GOFLAGS) -race"
BUILD_FOR_IMAGE := GOOS=linux GOARCH=$(ARCH) go build -ldflags '-s -w'

.PHONY: help build image sample-images dist demo test test-all faults faults-planted fuzz e2e bench lint generate clean always

help: ## List the targets.
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "%-15s %s\n", $$1, $$2}' Makefile

build: ## Build bin/troth.
	go build -ldflags '-s -w' -o bin/troth ./cmd/troth

image: ## Build dist/troth-image.tar, without Docker.
	$(BUILD_FOR_IMAGE) -o dist/linux/ ./cmd/troth ./cmd/troth-runner
	go run ./hack/image --tag $(IMAGE) --arch $(ARCH) --out dist/troth-image.tar dist/linux/troth dist/linux/troth-runner

sample-images: $(SAMPLE_IMAGES) ## Build the images of the samples' pipelines and hook in dist.

dist/%-pipeline-image.tar: always
	$(BUILD_FOR_IMAGE) -o dist/linux/$*-pipeline ./samples/$*/pipeline
	go run ./hack/image --tag troth.local/$*-pipeline:dev --arch $(ARCH) --out $@ dist/linux/$*-pipeline

dist/%-hook-image.tar: always
	$(BUILD_FOR_IMAGE) -o dist/linux/$*-hook ./samples/$*/hook
	go run ./hack/image --tag troth.local/$*-hook:dev --arch $(ARCH) --out $@ dist/linux/$*-hook

dist: $(RELEASE_BINARIES) ## Build a release in dist/release: archives, the install manifest and the Helm chart for IMAGE, and checksums.
	rm -rf dist/release
	go run ./hack/dist --out dist/release --image $(IMAGE) $(RELEASE_BINARIES)

dist/%/troth: always
	GOOS=$(firstword $(subst _, ,$*)) GOARCH=$(lastword $(subst _, ,$*)) go build -trimpath -ldflags '-s -w' -o $@ ./cmd/troth

demo: build dist/postgresql-pipeline-image.tar ## Request, update and delete databases in a throw-away sandbox.
	hack/demo.sh

test: ## Run the quick suites, on real API servers, Git and MinIO.
	$(TEST) ./...

test-all: ## Run those, and the long suites that need no cluster.
	hack/chromium.sh
	$(TEST) -tags long ./...

faults: ## Play HISTORIES random histories with faults, from SEED on.
	TROTH_FAULTS_SEED=$(SEED) TROTH_FAULTS_HISTORIES=$(HISTORIES) go test -count 1 -timeout 0 -v ./test/faults -ginkgo.timeout 24h

faults-planted: ## Plant bugs, all or those named in BUGS, and see the campaign catch them.
	TROTH_TEST_PATIENCE=$${TROTH_TEST_PATIENCE:-30s} go run ./test/faults/plant $(BUGS)

fuzz: ## Fuzz each parser for FUZZTIME, which is 20s by default.
	hack/fuzz.sh

e2e: build image sample-images ## Run the journey with real Jobs, against the cluster in KUBECONFIG.
	$(BUILD_FOR_IMAGE) -o dist/linux/ ./test/e2e/page
	go run ./hack/image --tag troth.local/page:test --arch $(ARCH) --out dist/page-image.tar dist/linux/page
	go test -count 1 -timeout 60m -tags e2e ./test/e2e -v

bench: build image ## Time the scenarios in BENCH, or all, against the cluster in KUBECONFIG or else a sandbox.
	$(BUILD_FOR_IMAGE) -o dist/linux/ ./test/bench/pod
	go run ./hack/image --tag troth.local/bench-pod:test --arch $(ARCH) --out dist/bench-pod-image.tar dist/linux/pod
	go build -o bin/bench ./test/bench
	bin/bench $(BENCH)

lint: $(CONTROLLER_GEN) ## Check style, and that generated files are current.
	$(AS_TESTED) go vet -tags e2e,long ./...
	linter=$$(go run ./hack/program golangci-lint) && $(AS_TESTED) "$$linter" run
	go mod tidy -diff
	@before=$$($(GENERATED_SUM)) && $(MAKE) -s generate && test "$$before" = "$$($(GENERATED_SUM))" || \
		{ echo "Generated files were out of date; commit what make generate wrote."; exit 1; }

GENERATED_SUM = cat api/*/*/zz_generated.*.go config/crd/*.yaml config/rbac/role.yaml docs/api.md | cksum

generate: $(CONTROLLER_GEN) ## Write the CRDs, the manager's role, the deep copies and the API reference.
	$(CONTROLLER_GEN) object crd paths=./api/... output:crd:dir=config/crd
	$(CONTROLLER_GEN) rbac:roleName=troth-manager paths=./controllers/... paths=./internal/manager output:rbac:dir=config/rbac
	go run ./hack/apidocs api/platform/v1alpha1 api/troth/v1alpha1 > docs/api.md

$(CONTROLLER_GEN):
	GOBIN="$(CURDIR)/$(@D)" go install sigs.k8s.io/controller-tools/cmd/controller-gen@$(CONTROLLER_GEN_VERSION)

clean: ## Remove what was built.
	rm -rf bin dist
