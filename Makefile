# A thin wrapper around CMake. Pass settings as CMAKE_FLAGS, such as -DCMAKE_C_COMPILER=clang-22.
BUILD ?= build
JOBS ?= $(shell nproc)
MAKEFLAGS += --no-print-directory
# conda's pkg-config would use PREFIX as its search directory.
unexport PREFIX
# Where scripts/find-toolchain has GCC, CMake and Node.js installed if the system's are too old.
export PATH := $(CURDIR)/build-toolchain/bin:$(PATH)

.PHONY: all run test bench lint install install-mpi dist packages clean

all: $(BUILD)/.configured
	@cmake --build $(BUILD) --parallel $(JOBS)

# install-packages removes this stamp when it installs something, so that CMake searches again.
$(BUILD)/.configured:
	@CC=$$(scripts/find-toolchain) && export CC && cmake -S . -B $(BUILD) $(CMAKE_FLAGS)
	@touch $@

run:
	@scripts/find-toolchain --offer >/dev/null
	@scripts/install-packages $(BUILD) build optional
	@$(MAKE) all
	@$(BUILD)/bin/iohop check

test:
	@scripts/find-toolchain --offer --node >/dev/null
	@scripts/install-packages $(BUILD) build optional test
	@$(MAKE) all
	@tests/run $(BUILD) $(TESTS)

bench: all
	@bench/run $(BUILD) $(BENCH)

lint: all
	@scripts/find-toolchain --node >/dev/null
	@scripts/lint $(BUILD) $(FILES)

install: all
	@cmake --install $(BUILD) $(if $(PREFIX),--prefix $(PREFIX))

install-mpi: $(BUILD)/.configured
	@cmake --build $(BUILD) --parallel $(JOBS) --target mpi_plugins
	@cmake --install $(BUILD) --component mpi $(if $(PREFIX),--prefix $(PREFIX))

dist: all
	@scripts/make-dist $(BUILD)

packages: all
	@cpack --config $(BUILD)/CPackConfig.cmake

clean:
	rm -rf $(BUILD)
