# `make help` lists the targets. CONTRIBUTING.md explains them.

JOBS ?= $(shell nproc)
# Where apt installs pytest, only the system's interpreter sees it, whatever comes first on PATH.
PYTHON ?= $(shell command -v apt-get >/dev/null && echo /usr/bin/python3 || echo python3)
ifeq ($(CI),true)
WERROR := -DGPUWHY_WERROR=ON
endif

CONFIGURE = cmake --log-level=WARNING $(WERROR) --preset
CTEST = ctest --output-on-failure --no-tests=error -j $(JOBS) --test-dir
PYTEST = $(PYTHON) -m pytest -n $(JOBS)
SANITIZED = GPUWHY_SANITIZED=1 scripts/without-aslr.sh

# The stages share build folders and the package manager; each is parallel within itself.
.NOTPARALLEL:
.PHONY: help run build test test-unit test-e2e test-asan test-tsan test-integration lint format docs bench \
        hardware-check clean snapshot-program test-programs test-packages

help: ## list these targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "  make %-18s%s\n", $$1, $$2}' Makefile

run: snapshot-program ## install what is missing, build, and show this machine's GPUs
	@scripts/first-run.sh build/gpuwhy

build: ## build every program, without the tests
	@scripts/setup.sh build web
	$(CONFIGURE) release -DGPUWHY_TESTS=OFF
	ninja -C build -j $(JOBS)

test: test-unit test-e2e test-asan test-tsan ## run the four stages below

test-unit: test-programs ## unit tests
	$(CTEST) build

test-e2e: test-programs ## end-to-end tests
	GPUWHY_BUILD=$(CURDIR)/build $(PYTEST) tests/e2e

test-asan: test-packages ## both, under AddressSanitizer and UBSan
	$(CONFIGURE) asan
	ninja -C build-asan -j $(JOBS)
	$(SANITIZED) $(CTEST) build-asan
	GPUWHY_BUILD=$(CURDIR)/build-asan $(SANITIZED) $(PYTEST) tests/e2e

test-tsan: test-packages ## the threaded end-to-end tests, under ThreadSanitizer
	$(CONFIGURE) tsan
	ninja -C build-tsan -j $(JOBS)
	GPUWHY_BUILD=$(CURDIR)/build-tsan $(SANITIZED) $(PYTEST) tests/e2e -m threaded

test-integration: test-programs ## try it against NVIDIA's headers, real peers and servers, and Chromium
	@scripts/setup.sh integration browser slurm zabbix-agent
	peers=$$(scripts/conda-env.sh peers) && \
	  GPUWHY_PEERS=$$peers GPUWHY_BUILD=$(CURDIR)/build $(PYTEST) tests/integration

.PHONY: windows test-windows
windows: ## cross-build build-windows/gpuwhy.exe and its zip
	@scripts/setup.sh build windows
	$(CONFIGURE) windows
	ninja -C build-windows -j $(JOBS)

test-windows: windows ## run it under Wine, against a simulated nvml.dll, PDH and DXGI
	@scripts/setup.sh python test wine
	scripts/without-network.sh $(PYTHON) -m pytest tests/windows

.PHONY: test-zabbix-server
test-zabbix-server: test-programs ## import the template into a real Zabbix server and fire its triggers; not in CI
	@scripts/setup.sh zabbix-agent zabbix-server
	GPUWHY_BUILD=$(CURDIR)/build $(PYTHON) -m pytest tests/integration/zabbix_server_check.py

# clang-tidy needs the compile commands and every generated header.
lint: test-programs ## clang-format, clang-tidy, shellcheck, ruff, mypy, tsc and eslint
	@scripts/setup.sh lint
	JOBS=$(JOBS) PYTHON=$(PYTHON) scripts/style.sh check

format: ## reformat the C++, the Python and web/
	@scripts/setup.sh lint web
	scripts/style.sh format

docs: snapshot-program ## regenerate docs/metrics.md from the catalogue
	build/gpuwhy metrics --markdown > build/metrics.md
	mv build/metrics.md docs/metrics.md

bench: build ## measure time and memory beside other monitors, on simulated cards
	@scripts/setup.sh python browser
	ninja -C build -j $(JOBS) bench/all
	PYTHON=$(PYTHON) scripts/bench.sh

hardware-check: build ## pack build/hardware-check/, to be run on a machine with a GPU
	scripts/pack-hardware-check.sh build build/hardware-check

.PHONY: fuzz test-soak test-limits test-full-size
FUZZ_SECONDS ?= 600
fuzz: ## fuzz each parser for FUZZ_SECONDS, or only those of FUZZ_TARGETS; not in CI
	@scripts/setup.sh build fuzz
	cmake --log-level=WARNING --preset fuzz
	ninja -C build-fuzz -j $(JOBS) fuzzer
	JOBS=$(JOBS) scripts/fuzz.sh $(FUZZ_SECONDS) $(FUZZ_TARGETS)

test-soak: build test-packages ## the agent for an hour under faults, a full disk and kill -9; needs root; not in CI
	GPUWHY_BUILD=$(CURDIR)/build unshare --mount $(PYTHON) -m pytest -s tests/endurance/test_soak.py

test-limits: build test-packages ## try the stated limits, and too little memory; not in CI
	GPUWHY_BUILD=$(CURDIR)/build $(PYTEST) tests/endurance/test_*_limits.py tests/endurance/test_shortage.py

test-full-size: build test-packages ## a 64 GiB log, a 32 GiB trace, a 1 GiB history, a 512 MiB queue, the waits; not in CI
	GPUWHY_BUILD=$(CURDIR)/build $(PYTHON) -m pytest -s tests/endurance/test_full_size.py
	GPUWHY_BUILD=$(CURDIR)/build $(PYTHON) -m pytest -n 83 tests/endurance/test_waits.py

.PHONY: dist test-dist test-fresh
dist: build windows ## pack the tarball, the .deb, the wheel and the Windows zip into build/dist/
	@scripts/setup.sh dist
	rm -rf build/dist
	packaging/portable.sh -j $(JOBS)
	$(PYTHON) -B packaging/dist.py build/dist portable deb
	cp build-windows/gpuwhy-*.zip build/dist/

test-dist: dist ## install and try the Linux packages; needs root; not in CI
	@scripts/setup.sh try-dist
	packaging/try-portable.sh build/dist
	packaging/fresh-machine.sh build/dist/*.deb

test-fresh: ## `make run`, `make test` and an installation of HEAD in a new Debian 12; needs root; not in CI
	@scripts/setup.sh try-dist
	packaging/fresh-machine.sh source

clean: ## remove the build folders; the caches in ~/.cache stay
	rm -rf build build-dev build-fuzz build-portable build-asan build-tsan build-windows

snapshot-program:
	@scripts/setup.sh build
	$(CONFIGURE) release
	ninja -C build -j $(JOBS) gpuwhy gpuwhy_sim gpuwhy_sim_dcgm4

test-packages:
	@scripts/setup.sh build web python test

test-programs: test-packages
	$(CONFIGURE) release -DGPUWHY_TESTS=ON
	ninja -C build -j $(JOBS)
