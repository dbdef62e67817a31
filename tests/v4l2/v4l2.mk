# The V4L2 example's cameras: a fake one for tests/client, and the kernel's own under qemu.

$(T)/v4l2-%.so: tests/v4l2/%.c tests/v4l2/preload.h
	$(link_preload)

test-programs: $(T)/v4l2-spy.so $(T)/v4l2-fake_camera.so

$(BUILD)/obj/tests/v4l2/%: CLIENT_INCLUDES := -Iclient/include
$(T)/v4l2-imports: $(call objects,tests/v4l2/imports.c) $(BUILD)/libpinpix.a
	$(CLIENT_LINK)

$(BUILD)/v4l2/initramfs: tests/v4l2/make-machine.sh tests/v4l2/init.sh
	$(call say,PACK)$< $(@D)

VIVID_PROGRAMS := $(SERVERS) $(BUILD)/examples/v4l2 $(BUILD)/v4l2/initramfs \
	$(addprefix $(T)/v4l2-,spy.so sync_guard.so imports)

# The guest runs this machine's programs, on Debian's kernel.
test-v4l2:
ifeq ($(shell uname -m) $(shell grep -sx ID=debian /etc/os-release),x86_64 ID=debian)
	@deploy/install-deps.sh v4l2
	@$(MAKE) -s $(VIVID_PROGRAMS)
	$(PYTHON) -m pytest -q tests/v4l2
else
	@$(call skipped,v4l2,it needs Debian on x86-64)
endif

.PHONY: test-v4l2
