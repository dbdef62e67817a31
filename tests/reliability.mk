# The soak, and the tests under the sanitizers. docs/reliability.md tells what they show.

$(T)/failing-malloc.so: tests/server/reliability/failing_malloc.c
	$(link_preload)

$(T)/slow-disk.so: tests/server/reliability/slow_disk.c
	$(link_preload)

$(T)/fake-dma-bufs.so: tests/server/frame_socket/fake_dma_bufs.c tests/v4l2/preload.h
	$(link_preload)

test-programs: $(PRELOADS)

soak:
	@deploy/install-deps.sh test
	@$(MAKE) $(BUILD)/pinpixd
	$(PYTHON) tests/soak/soak.py $(ARGS)

# TSan leaves out the CPU's filters, which take no lock, as it makes them dozens of times slower.
ifeq ($(SANITIZE),thread)
$(call objects,$(CPU_FILTERS)): private SANITIZERS :=
endif

COMMA := ,

# $(call sanitize,FOLDER,SANITIZERS,MORE FOR MAKE): pinpixd is linked without the GPU, so that no
# kernel is compiled.
sanitize = $(MAKE) BUILD=$(BUILD)/$(1) SANITIZE=$(2) CFLAGS='-O2 -g1' GPU='$$(NO_GPU)' CUDA_LIBS= \
	$(3) test-unit $(SERVERS:$(BUILD)/%=$(BUILD)/$(1)/%)

# $(call on_both,FOLDER,PYTEST ARGUMENTS): the two targets side by side. The double's kernels are
# plain loops, so it is spared the public photographs.
on_both = export TEST_BUILD=$(TEST_BUILD)/$(1); \
	TEST_IMAGES=/nonexistent tests/pytest.sh --target=double:card -m "not cpu_only" $(2) & \
	tests/pytest.sh --target=cpu $(2); cpu=$$?; wait $$! && exit $$cpu

# These keep the double's loops busy for minutes.
TOO_SLOW := not probe_measures and not passes_in_every_mode and not every_scale_and_layout

CONCURRENT_TESTS := $(addprefix tests/server/, \
	$(patsubst %,reliability/test_%.py,overload fair_shares stopping mixed_traffic slow_clients) \
	reliability/test_pool.py::test_batches_at_once_keep_their_files_apart \
	http/test_stored_files.py::test_files_wait_for_room_in_the_pool \
	frame_socket/test_frame_socket.py::test_many_requests_in_flight_each_get_their_own_result \
	pixels/test_pitfalls.py::test_a_buffer_is_not_reused_while_it_is_still_read)

test-sanitized:
	@+$(call sanitize,asan,address$(COMMA)undefined)
	$(call on_both,asan,tests/server -k '$(TOO_SLOW)')
	@+$(call sanitize,tsan,thread,UNITS='$$(T)/test_pool $$(T)/test_admission')
	$(call on_both,tsan,$(CONCURRENT_TESTS))

.PHONY: soak test-sanitized
