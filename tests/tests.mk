# The test programs, and the targets that run them. docs/development.md tells what each covers.

T := $(BUILD)/tests
$(BUILD)/obj/tests/%: INCLUDES += -Itests

REFERENCE := $(call objects,$(wildcard tests/reference/*.c))
NOT_IN_DOUBLE := $(if $(and $(LIBDE265),$(FFNVCODEC)),$(VIDEO)/cuvid%,tests/cuda_double/video.c)
DOUBLE := $(call objects,$(filter-out $(NOT_IN_DOUBLE),$(CUDA_HOST_SOURCES) $(wildcard tests/cuda_double/*.c)))
CUDA_UNITS := $(T)/test_cuda $(T)/test_route $(T)/test_scheduler
UNITS := $(filter-out $(CUDA_UNITS),$(patsubst tests/unit/%.c,$(T)/%,$(wildcard tests/unit/*.c)))

$(UNITS): $(T)/%: $(call objects,tests/unit/%.c) $(REFERENCE) $(NO_GPU) $(CORE)
	$(call link,$(SERVER_LIBS) -lcmocka)

$(CUDA_UNITS): $(T)/%: $(call objects,tests/unit/%.c) $(REFERENCE) $(DOUBLE) $(CORE)
	$(call link,$(SERVER_LIBS) -lcmocka)

$(T)/test_scheduler: private LDFLAGS += -Wl,--wrap=gpu_stream_run

$(T)/pinpixd-double: $(MAIN) $(DOUBLE) $(REFERENCE) $(CORE)
	$(call link,$(SERVER_LIBS))

# What the double's clients load in place of the driver, if LD_LIBRARY_PATH names its folder.
LIBCUDA_DOUBLE := $(T)/libcuda-double/libcuda.so.1
$(LIBCUDA_DOUBLE): $(call objects,pic/tests/cuda_double/libcuda/libcuda.c)
	$(call say,LINK)$(CC) -shared -pthread $(SANITIZERS) -Wl,-soname,$(@F) -o $@ $^
$(BUILD)/obj/pic/tests/%: INCLUDES += -Itests
$(T)/pinpixd-double: | $(LIBCUDA_DOUBLE)

# These need no library, so that they can be cross-compiled and sanitized cheaply.
PLAN := $(REFERENCE) $(call objects,$(wildcard common/*.c server/image/*.c))
CPU_FILTERS := $(wildcard $(addprefix server/backend/cpu/,filters*.c rows*.c resize.c bilinear.c \
	own_steps.c deep.c demosaic.c lens.c to_yuv.c))

$(T)/check-filters: $(call objects,tests/kernels/filters.c $(CPU_FILTERS)) $(PLAN)
	$(call say,LINK)$(CC) $(ALL_LDFLAGS) -o $@ $^ -lm

$(T)/check-png-filters: $(call objects,tests/kernels/png_filters.c \
		$(addprefix server/codec/png/,filter_rows.c quick/unfilter.c))
	$(call say,LINK)$(CC) $(ALL_LDFLAGS) -o $@ $^

CORE_UNITS := plan pool admission parsers
$(CORE_UNITS:%=$(T)/plain-%): $(T)/plain-%: $(call objects,tests/unit/test_%.c) $(PLAN) \
		$(call objects,$(addprefix server/,base/pool.c base/clock.c codec/exif.c http/multipart.c \
			admission/admission.c admission/pace.c))
	$(call say,LINK)$(CC) $(ALL_LDFLAGS) -o $@ $^ -lm

JPEG_SETUP := $(addprefix server/backend/cuda/jpeg/,setup.c flat_table.c)

# Each of these is linked twice: with the kernels, and with their emulation on the host.
KERNEL_CHECK := $(call objects,tests/kernels/kernels.c tests/kernels/device.c) $(PLAN)
JPEG_CHECK := $(call objects,tests/kernels/device.c $(wildcard tests/kernels/jpeg*.c) \
	$(JPEG_SETUP)) $(REFERENCE) $(CORE)
KERNELS := $(call objects,$(CUDA_KERNEL_SOURCES))
emulated = $(call objects,tests/kernels/emulator.cpp $(addprefix emulated/,$(1)))
EMULATOR := $(call emulated,$(CUDA_KERNEL_SOURCES))
$(EMULATOR): WARNINGS += -Wno-unknown-pragmas -Wno-shadow -Wno-maybe-uninitialized \
	-fno-strict-aliasing -U_FORTIFY_SOURCE -fcf-protection=none $(if $(findstring clang,$(CXX)),-w,-fno-ipa-ra)

$(BUILD)/obj/emulated/%.cu.o: %.cu $(SETTINGS)
	$(call say,CXX)$(CXX) $(ALL_CPPFLAGS) $(ALL_CXXFLAGS) -include tests/kernels/emulator.hpp \
		-MMD -MP -c -o $@ -x c++ $<

$(T)/check-kernels: $(KERNEL_CHECK) $(KERNELS)
	$(call link,$(CUDA_LIBS))

$(T)/check-jpeg: $(JPEG_CHECK) $(KERNELS)
	$(call link,$(SERVER_LIBS) $(CUDA_LIBS))

PNG_DECODING := $(call objects,tests/kernels/device.c tests/kernels/png_decoding.c \
	server/backend/cuda/png/decode_setup.c) $(CORE)

$(T)/check-png-decode: $(call objects,tests/kernels/png_decode.c) $(PNG_DECODING) \
		$(call objects,server/backend/cuda/png/decode.cu)
	$(call link,$(SERVER_LIBS) $(CUDA_LIBS))

$(T)/check-emulated-png-decode: $(call objects,tests/kernels/png_decode.c) $(PNG_DECODING) \
		$(call emulated,server/backend/cuda/png/decode.cu)
	$(call link,$(SERVER_LIBS))

PNG_ENCODE_CHECK := $(call objects,$(addprefix tests/kernels/,device.c png_encode.c png_pictures.c) \
	server/backend/cuda/png/encode_item.c) $(CORE)

$(T)/check-png-encode: $(PNG_ENCODE_CHECK) $(call objects,server/backend/cuda/png/encode.cu)
	$(call link,$(SERVER_LIBS) $(CUDA_LIBS))

$(T)/check-emulated-png-encode: $(PNG_ENCODE_CHECK) $(call emulated,server/backend/cuda/png/encode.cu)
	$(call link,$(SERVER_LIBS))

$(T)/check-chains: $(call objects,tests/kernels/chains.c) $(REFERENCE) $(GPU) $(CORE)
	$(call link,$(SERVER_LIBS) $(CUDA_LIBS))

$(T)/check-double-chains: $(call objects,tests/kernels/chains.c) $(REFERENCE) $(DOUBLE) $(CORE)
	$(call link,$(SERVER_LIBS))

$(T)/check-emulated-kernels: $(KERNEL_CHECK) $(EMULATOR)
	$(call link,)

$(T)/check-emulated-jpeg: $(JPEG_CHECK) $(EMULATOR)
	$(call link,$(SERVER_LIBS))

BENCH_COMMON := $(call objects,tests/bench/common.c server/base/clock.c)
$(T)/bench-load: $(call objects,tests/bench/load.c) $(BENCH_COMMON) $(CORE)
	$(call link,)

# Linked with the shared library, so that the benchmark can load another build's in its place.
$(T)/bench-frames: $(call objects,tests/bench/frames.c) $(BENCH_COMMON) $(BUILD)/libpinpix.so
	$(call link,-L$(BUILD) -lpinpix -ldl -Xlinker -rpath='$$ORIGIN/..')

GPU_CHECKS := $(if $(NVCC),$(T)/check-kernels $(T)/check-jpeg $(T)/check-chains $(T)/check-png-decode \
	$(T)/check-png-encode)
SERVERS := $(BUILD)/pinpixd $(if $(NVCC),$(T)/pinpixd-double)
UNIT_TESTS := $(UNITS) $(if $(NVCC),$(CUDA_UNITS) $(T)/check-double-chains)
test-programs: all $(DIST_PROGRAMS) $(GPU_CHECKS) $(SERVERS) $(UNIT_TESTS)

export TEST_BUILD := $(abspath $(BUILD))
export TEST_IMAGES ?= $(abspath ../shared/images)
export PYTHON
export PYTHONDONTWRITEBYTECODE := 1
skipped = echo "skipped, as $(2)"; echo "$(1): 0 passed, 0 failed, 1 skipped"

test:
	@deploy/install-deps.sh test
	@$(MAKE) test-programs
	@$(MAKE) test-server test-client test-unit
	@tests/gpu/run.sh

test-unit: $(UNIT_TESTS)
	@set -e; for program in $^; do $$program; done
ifndef NVCC
	@$(call skipped,cuda,the CUDA double needs the toolkit)
endif

# The inner loops against the reference: the CPU's, the kernels', and NEON under qemu.
test-kernels: check-photographs check-aarch64
	@$(MAKE) BUILD=$(BUILD)/sanitized SANITIZE=address,undefined CFLAGS='-O1 -g1' \
		check-cpu-loops check-emulated-kernels

check-cpu-loops: $(T)/check-filters $(T)/check-png-filters
	$(T)/check-filters 2000
	$(T)/check-filters 100 1400
	$(T)/check-png-filters

# The public files of odd kinds are checked under the sanitizers. The photographs are checked without,
# as each would take over a minute.
ODD_JPEGS := $(wildcard $(TEST_IMAGES)/jpeg/*.jpg $(TEST_IMAGES)/jpeg/*.mpo)
PHOTOGRAPHS := $(filter-out $(ODD_JPEGS),$(wildcard $(TEST_IMAGES)/*/*.jpg))
check_jpeg_files = $(if $(1),$(T)/check-emulated-jpeg serial 0 0 $(1), \
	$(call skipped,jpeg,the public test images are not in $(TEST_IMAGES)))

ifdef NVCC
check-emulated-kernels: $(T)/check-emulated-kernels $(T)/check-emulated-jpeg $(T)/check-emulated-png-decode \
		$(T)/check-emulated-png-encode
	$(T)/check-emulated-kernels 500 200
	$(T)/check-emulated-jpeg kernels 20 500
	$(T)/check-emulated-png-decode 30 500
	$(T)/check-emulated-png-encode 30 300
	$(T)/check-emulated-jpeg serial 3000 70
	@$(call check_jpeg_files,$(ODD_JPEGS))

check-photographs: $(T)/check-emulated-jpeg
	@$(call check_jpeg_files,$(PHOTOGRAPHS))
else
check-emulated-kernels check-photographs:
	@$(call skipped,kernels,emulating the kernels needs the CUDA toolkit)
endif

CROSS := $(if $(call which,qemu-aarch64),$(call which,aarch64-linux-gnu-gcc))
ARM_TESTS := $(addprefix $(BUILD)/aarch64/tests/,check-filters check-png-filters \
	$(CORE_UNITS:%=plain-%))
check-aarch64:
ifneq ($(CROSS),)
	@$(MAKE) BUILD=$(BUILD)/aarch64 CC=$(CROSS) NVCC= CPPFLAGS=-DWITHOUT_CMOCKA LDFLAGS=-static \
		$(ARM_TESTS)
	@set -e; for program in $(ARM_TESTS); do echo "qemu-aarch64 $$program"; qemu-aarch64 $$program; done
else ifneq ($(shell uname -m),aarch64)
	@$(call skipped,NEON,it needs qemu-user and gcc-aarch64-linux-gnu)
endif

# The server's tests run side by side for each back end or stand-in device: cpu, card, nano or orin.
SERVER_TARGETS ?= cpu card
test-server: $(SERVER_TARGETS:%=server-on-%)

# Libraries for LD_PRELOAD.
link_preload = $(call say,CC)$(CC) -std=c11 -D_GNU_SOURCE -Itests $(WARNINGS) -O2 -fPIC -shared \
	-o $@ $< -ldl
PRELOADS := $(T)/failing-malloc.so $(T)/slow-disk.so $(T)/fake-dma-bufs.so

server-on-%: $(SERVERS) $(PRELOADS) FORCE
	tests/pytest.sh tests/server $(if $(filter cpu,$*),--target=cpu,--target=double:$* -m "not cpu_only")

test-client: test-programs
	tests/pytest.sh tests/client

test-deploy: test-programs
	tests/pytest.sh tests/make tests/deploy

test-gpu:
	@deploy/install-deps.sh test
	@$(MAKE) -s all $(DIST_PROGRAMS) $(GPU_CHECKS)
	@tests/gpu/run.sh

.PHONY: test test-programs test-unit test-kernels test-server test-client test-deploy test-gpu
.PHONY: check-cpu-loops check-emulated-kernels check-photographs check-aarch64
