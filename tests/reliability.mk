# The soak, and the tests under the sanitizers. docs/reliability.md tells what they show.

$(T)/failing-malloc.so: tests/faults/failing_malloc.c
	$(call say,CC)$(CC) -std=c11 -D_GNU_SOURCE $(WARNINGS) -O2 -fPIC -shared -o $@ $<

test-programs test-http: $(T)/failing-malloc.so

soak:
	@deploy/install-deps.sh test
	@$(MAKE) $(BUILD)/pinpixd
	$(PYTHON) tests/soak/soak.py $(ARGS)

# Runs in a BUILD of its own. The server is linked without the GPU, so that no kernel is compiled.
sanitized-programs: $(UNITS) $(if $(NVCC),$(CUDA_UNITS) $(T)/pinpixd-double) $(BUILD)/pinpixd
	@set -e; for program in $(UNITS) $(if $(NVCC),$(CUDA_UNITS)); do $$program; done

# $(call sanitize,FOLDER,SANITIZERS,PYTEST ARGUMENTS): the two targets run side by side.
define sanitize
	@$(MAKE) BUILD=$(BUILD)/$(1) SANITIZE=$(2) CFLAGS='-O2 -g1' GPU='$$(NO_GPU)' CUDA_LIBS= \
		sanitized-programs
	printf -- '--target=%s\n' cpu double:card | TEST_BUILD=$(TEST_BUILD)/$(1) \
		xargs -P 2 -n 1 $(PYTHON) -m pytest -q $(3)
endef

CONCURRENT_TESTS := $(patsubst %,tests/http/test_%.py,overload stopping frame_socket) \
	tests/http/test_pool.py::test_batches_at_once_keep_their_files_apart \
	tests/http/test_faults.py::test_a_buffer_is_not_reused_while_it_is_still_read

test-asan:
	$(call sanitize,asan,address$(COMMA)undefined,tests/http)

test-tsan:
	$(call sanitize,tsan,thread,$(CONCURRENT_TESTS))

test-sanitized:
	@$(MAKE) test-asan
	@$(MAKE) test-tsan

COMMA := ,
.PHONY: soak sanitized-programs test-asan test-tsan test-sanitized
