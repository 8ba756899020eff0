PYTHON ?= python3
KUBE_BIN ?= $(HOME)/.cache/kube-1.34/bin
HELM_3 ?= $(HOME)/.cache/helm-3/bin/helm
HELM_4 ?= $(HOME)/.cache/helm-4/bin/helm
export KUBE_BIN HELM_3 HELM_4
# The tests start many processes, and without cached bytecode each would compile the package again.
unexport PYTHONDONTWRITEBYTECODE

KUBERNETES := 1.34.3
HELM_3_VERSION := 3.19.0
HELM_4_VERSION := 4.2.0
KUBE_PROGRAMS := etcd kube-apiserver kube-controller-manager kube-scheduler kubectl
BIN := .venv/bin
# The real tests mostly wait, so there are more workers than two cores. The tests of a module or a class share a
# control plane, and so a worker.
REAL := $(BIN)/pytest tests/real --numprocesses=4 --dist=loadscope --no-loadscope-reorder

.PHONY: demo test test-browser test-real test-real-sample lint dev kubernetes helm

# The example release does not fit its cluster, so the right answer is exit 1, "blocked".
demo: .venv/.installed
	cd src/bayplan/cli/example && "$(CURDIR)/$(BIN)/bayplan" plan -c cluster.yaml -f release.yaml; test $$? -eq 1

dev: .venv/.installed-dev

test: dev
	$(BIN)/pytest --numprocesses=auto --dist=worksteal

test-browser: dev
	$(BIN)/pytest tests/browser -m browser

test-real: dev kubernetes helm
	$(REAL) -m real

test-real-sample: dev kubernetes helm
	$(REAL) -m sample

lint: dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

kubernetes:
ifneq ($(words $(wildcard $(addprefix $(KUBE_BIN)/,$(KUBE_PROGRAMS)))),$(words $(KUBE_PROGRAMS)))
	@command -v micromamba >/dev/null || { \
		echo "Install micromamba, or set KUBE_BIN to a folder that holds: $(KUBE_PROGRAMS)" >&2; exit 1; }
	@test "$(origin KUBE_BIN)" = file || { \
		echo "KUBE_BIN is $(KUBE_BIN), which lacks some of: $(KUBE_PROGRAMS). Unset it to install them." >&2; exit 1; }
	micromamba create --quiet --yes --prefix $(dir $(KUBE_BIN)) --channel conda-forge \
		kubernetes-server=$(KUBERNETES) kubernetes-client=$(KUBERNETES) etcd
endif

helm: $(HELM_3) $(HELM_4)

$(HOME)/.cache/helm-%/bin/helm:
	@command -v micromamba >/dev/null || { echo "Install micromamba, or set HELM_$* to a helm $*." >&2; exit 1; }
	micromamba create --quiet --yes --prefix $(HOME)/.cache/helm-$* --channel conda-forge \
		kubernetes-helm=$(HELM_$*_VERSION)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable .
	@touch $@

.venv/.installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[all,dev]'
	@touch $@ .venv/.installed
