# Tests and linters. The Makefile includes this.

UNIT_TESTS = $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/test_*.c))
PYTEST = GRAMSIFT_BUILD=$(abspath $(BUILD)) $(PYTHON) -B -m pytest tests/e2e

.PHONY: test test-all test-programs unit-tests lint format

$(BUILD)/tests/unit/test_%: $(BUILD)/tests/unit/test_%.o $(BUILD)/tests/unit/support.o \
		$(BUILD)/libgramsift.a
	@$(LINK) $(LIBRARIES) -lcmocka

$(BUILD)/tests/e2e/opencl_faults.so: tests/e2e/opencl_faults.c
	@mkdir -p $(@D)
	@$(CC) $(LANGUAGE) $(WARNINGS) -shared -fPIC -o $@ $<

test-programs: all $(UNIT_TESTS) $(BUILD)/tests/e2e/opencl_faults.so

unit-tests: $(UNIT_TESTS)
	@set -e; for program in $^; do $$program; done

test:
	@tools/install-packages.sh build test
	@+$(REMAKE) test-programs
	@+$(REMAKE) unit-tests
	$(PYTEST) -m 'not heavy'

# What needs large packages or much time, and then everything again under the sanitizers.
SANITIZERS = -fsanitize=address,undefined -fno-sanitize-recover=all
test-all:
	@tools/install-packages.sh build test test-all deb
	@+$(REMAKE) test-programs
	$(PYTEST) -m 'heavy or opencl'
	@+$(REMAKE) BUILD=$(BUILD)/sanitized CFLAGS='-O1 -g $(SANITIZERS)' test-programs unit-tests
	$(subst $(abspath $(BUILD)),$(abspath $(BUILD))/sanitized,$(PYTEST)) \
		-m 'not heavy and not opencl and not data'

C_SOURCES = $(filter-out $(if $(IS_X86),,$(X86_SOURCES)),$(shell find kernels daemon tools tests -name '*.c'))
FORMATTED = $(shell find kernels daemon tools tests -name '*.[ch]' -o -name '*.cl')

$(X86_SOURCES:%.c=$(BUILD)/tidy/%.ok): TARGET_FLAGS = $(AVX512_FLAGS)
$(BUILD)/tidy/%.ok: %.c .clang-tidy $(filter %.h,$(FORMATTED))
	@mkdir -p $(@D)
	@$(CC) $(LANGUAGE) $(WARNINGS) $(TARGET_FLAGS) -O2 -Werror -c -o /dev/null $<
	@clang-tidy --quiet $< -- $(LANGUAGE) $(TARGET_FLAGS) >$@.log 2>&1 || { cat $@.log; false; }
	@touch $@

lint:
	@tools/install-packages.sh build lint
	@clang-format --dry-run -Werror $(FORMATTED)
	@+$(REMAKE) -s $(patsubst %.c,$(BUILD)/tidy/%.ok,$(C_SOURCES))
	$(PYTHON) tools/check_layers.py
	shellcheck .ci/run $(shell find tools tests -name '*.sh')
	shellcheck --shell=bash conf/completion.bash
	$(PYTHON) -m flake8 tools tests
	$(PYTHON) -m mypy --strict --cache-dir $(BUILD)/mypy $(shell find tools -name '*.py')

format:
	@clang-format -i $(FORMATTED)
