NAME    := aws-cloud-controller-manager
IMAGE   ?= localhost/$(NAME):dev
DOCKER  ?= docker
# The framework's Service controller, which the simulation runs, has a data race of its own on its cache.
DETECT  := -race -gcflags=k8s.io/cloud-provider/controllers/service=-race=false
TEST    := go test $(if $(filter 1,$(RACE)),$(DETECT))
VERSION ?= $(shell git describe --tags --match 'v[0-9]*' --always --dirty 2>/dev/null || echo devel)
STAMP    = -X main.version=$(VERSION)
RELEASE  = -trimpath -ldflags='-s -w $(STAMP)'

# The last release, which e2e-upgrade upgrades from.
RELEASE_COMMIT ?= 33b5261
RELEASE_BINARY  = $(CURDIR)/.lab/released/$(RELEASE_COMMIT)/$(NAME)
RELEASED       ?= $(RELEASE_BINARY)

# The controller that the demo and the e2e tests run.
export LAB_BINARY ?= $(CURDIR)/bin/$(NAME)

.DEFAULT_GOAL := help
.PHONY: help build tools demo lab test test-unit e2e e2e-upgrade e2e-localstack traffic bench bench-pods bench-delays bench-scale lint generate verify-generated image clean

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "  %-18s%s\n", $$1, $$2}' $(MAKEFILE_LIST)

build: valid-version ## Build bin/aws-cloud-controller-manager
	go build -ldflags='$(STAMP)' -o bin/$(NAME) ./cmd/$(NAME)

.PHONY: valid-version install dist test-packages test-image

# The version goes into file names and shell commands.
valid-version: export VERSION := $(VERSION)
valid-version:
	@case "$$VERSION" in ''|*[!A-Za-z0-9._+-]*) \
		echo "VERSION is '$$VERSION', but must be letters, digits and . _ + -" >&2; exit 1;; esac

install: valid-version ## Install the binary into GOBIN
	CGO_ENABLED=0 go install $(RELEASE) ./cmd/$(NAME)

dist: export PATH := $(PATH):$(CURDIR)/.lab/bin
dist: valid-version ## Build a release's files in dist, with goreleaser; IMAGES=1 adds its images
	@e2e/tools.sh release
	VERSION=$(VERSION) goreleaser release --snapshot --clean --timeout=2h $(if $(IMAGES),,--skip=docker)
	cp .lab/chart/*.tgz dist

test-packages: tools ## Run the demo on a release archive's binary and on one from go install, both of HEAD
	@e2e/tools.sh release
	e2e/packages.sh

test-image: tools ## Build the image with buildah and run the demo on it; needs root
	e2e/image.sh

tools: ## Put etcd, kube-apiserver, kubectl, helm and moto in .lab, unless they are on PATH
	@e2e/tools.sh

demo: build tools ## Watch load balancers follow nodes, on a local apiserver and AWS emulator
	@go run ./e2e/demo

lab: build tools ## Leave a small cluster running, to try the commands by hand
	@go run ./e2e/demo -keep

test: test-unit e2e ## Run all tests; RACE=1 adds the race detector

test-unit: ## Run the tests that need no other program
	$(TEST) $$(go list ./... | grep -v '/e2e$$')

# Go's test cache does not see the binary change, hence -count=1. The tests mostly wait, hence -parallel.
e2e: build tools ## Test the built binary; RUN=regexp picks tests
	$(TEST) -count=1 -parallel=6 -timeout=30m -run '$(RUN)' ./e2e

e2e-upgrade: build tools $(RELEASED) ## Test upgrading from RELEASE_COMMIT
	RELEASED='$(RELEASED)' $(TEST) -count=1 -parallel=4 -timeout=30m -run '^TestUpgrade' ./e2e

$(RELEASE_BINARY):
	rm -rf $(@D)
	mkdir -p $(@D)/source
	git archive --output=$(@D)/source.tar $(RELEASE_COMMIT)
	tar -C $(@D)/source -xf $(@D)/source.tar
	go build -C $(@D)/source -buildvcs=false -ldflags='-X main.version=$(RELEASE_COMMIT)' -o $@ ./cmd/$(NAME)
	rm -r $(@D)/source $(@D)/source.tar

e2e-localstack: ## Run the e2e tests on LocalStack; needs LOCALSTACK_AUTH_TOKEN
	@COMPOSE='$(or $(COMPOSE),$(DOCKER) compose)' e2e/localstack/with.sh $(MAKE) e2e

.PHONY: cluster cluster-tools traffic-upgrade conformance conformance-tests

ISOLATE = $(CURDIR)/.lab/bin/isolate

cluster-tools: build tools
	@e2e/tools.sh cluster
	@e2e/clusterimages.sh controller busybox echo
	go build -o $(ISOLATE) ./e2e/isolate

cluster: cluster-tools ## Open a shell on four real nodes that run the image; needs root
	@go run -exec $(ISOLATE) ./e2e/cluster

traffic: cluster-tools ## Send real connections through such clusters' load balancers; RUN=regexp picks tests
	LAB_ISOLATE=$(ISOLATE) go test -count=1 -parallel=2 -timeout=25m -v -run '$(RUN)' ./e2e/traffic

traffic-upgrade: ## Upgrade such a cluster from RELEASE_COMMIT's image, under traffic
	@e2e/tools.sh cluster
	@RELEASE_COMMIT=$(RELEASE_COMMIT) e2e/clusterimages.sh released
	LAB_RELEASED_IMAGE=localhost/$(NAME):released $(MAKE) traffic RUN=Upgrade

conformance-tests:
	CGO_ENABLED=0 go test -C e2e/conformance -c -vet=off -trimpath -o $(CURDIR)/.lab/bin/conformance

# The variable is not KUBECONFIG, which is often set for other reasons.
ifdef CONFORMANCE_KUBECONFIG
conformance: conformance-tests
	.lab/bin/conformance --kubeconfig='$(CONFORMANCE_KUBECONFIG)' --num-nodes=2 --ginkgo.timeout=6h --test.timeout=0 \
		--ginkgo.focus='\[sig-network\] LoadBalancers.*$(RUN)'
else
conformance: conformance-tests cluster-tools ## Run Kubernetes' own load balancer tests on such a cluster
	@e2e/clusterimages.sh agnhost
	LAB_ISOLATE=$(ISOLATE) go test -count=1 -timeout=2h -v -run '/($(RUN))' ./e2e/cluster
endif

.PHONY: check-outside check-iam check-api-model check-alerts outside-tools

check-outside: check-alerts check-api-model check-iam ## Run all tests, and the three checks below

outside-tools: tools
	@e2e/tools.sh outside

# These variables reach the tests that each check needs first, which then log their requests.
check-iam: export LAB_IAM_REQUESTS := $(CURDIR)/.lab/requests/iam
check-iam: outside-tools empty-iam e2e ## Replay the e2e tests' AWS calls against the IAM policy, with iam-simulate
	node e2e/outside/iam.js $$LAB_IAM_REQUESTS

check-api-model: export FAKE_AWS_REQUESTS := $(CURDIR)/.lab/requests/fake
check-api-model: TEST += -count=1
check-api-model: outside-tools empty-fake test-unit ## Validate the unit tests' requests against AWS's API models
	node e2e/outside/apimodel.js $$FAKE_AWS_REQUESTS .lab/botocore-data

check-alerts: outside-tools ## Check and test the alert rules with promtool
	.lab/bin/promtool check rules deploy/monitoring/alerts.yaml
	.lab/bin/promtool test rules deploy/monitoring/testdata/alerts.test.yaml

empty-%:
	@rm -rf .lab/requests/$* && mkdir -p .lab/requests/$*

bench: build tools ## Time node changes under AWS's rate limits; PEER=binary compares
	@go run ./e2e/bench

bench-pods: build tools ## Time pod changes and rollouts; LBC=binary compares
	@go run -exec $(CURDIR)/e2e/unshare.sh ./e2e/bench -pods

bench-delays: build tools ## Count calls with AWS's real delays; PEER=binary and LBC=binary compare
	@go run -exec $(CURDIR)/e2e/unshare.sh ./e2e/bench -delays

bench-scale: ## Measure the filter and the watch at 500 and 5,000 nodes
	go test -p 1 -run '^$$' -bench . -benchtime=5s -timeout=30m ./loadbalancer/internal/nodefilter ./loadbalancer
	go test -count=1 -v -run 'DrainingCosts|EndpointsFit|AtRest' ./loadbalancer/simulation -large-drain -many-pods -many-services

# The linter's cache is keyed by content but holds absolute paths, so it is good for one checkout in one place.
lint: export GOLANGCI_LINT_CACHE := $(CURDIR)/.lab/lint-cache$(CURDIR)
lint: ## Run go vet and golangci-lint
	go vet ./...
	@e2e/tools.sh lint
	.lab/bin/golangci-lint run --allow-serial-runners

generate: ## Rewrite generated files
	go generate ./...

checksums = git ls-files -z --cached --others --exclude-standard | xargs -0 cksum

verify-generated: ## Fail if generating changes any file
	@mkdir -p .lab
	@$(checksums) >.lab/checksums
	go generate ./...
	@$(checksums) | diff .lab/checksums - || { echo "Generated files were out of date: commit the new ones."; exit 1; }

image: valid-version ## Build the container image, tagged IMAGE
	$(DOCKER) build --build-arg VERSION=$(VERSION) $(IMAGE_FLAGS) --tag $(IMAGE) .

clean: ## Remove the binary and the lab's programs
	rm -rf bin dist .lab
