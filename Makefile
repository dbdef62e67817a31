# make                 build the server, the library and the CLI in build/; installs nothing
# make run             install what is missing, build, and serve; ARGS="--flag …" reach the server
# make install         install under PREFIX; also `make uninstall`
# make deb, make dist  pack Debian packages, or a relocatable archive
# make bench           measure this machine; ARGS=--help tells more
# make clean           delete build/
#
# make test            install what is missing, and run the main test suites, which are
#                      test-unit, test-server, test-client and test-gpu
# make test-kernels    the inner loops against their reference: the CPU's, CUDA's and NEON's
# make test-deploy     make's own targets, the packages, nginx and the playground
# make test-sanitized  the unit and server tests under ASan, UBSan and TSan
# make test-fuzz       each fuzzer briefly; `make fuzz` runs them for long
# make test-platforms  build and test with what each JetPack has
# make test-systemd    follow docs/deploy.md in a container
# make test-v4l2       run the V4L2 example on a virtual camera, under qemu
# make soak            run mixed requests for long, and watch memory
# make lint            check format, includes, C, shell and Python
#
# docs/development.md tells more, and lists the build's options.

# JetPack 5's make ignores the -j that toolchain.mk adds, so there a second make does all the work.
ifeq ($(MAKELEVEL) $(MAKE_VERSION),0 4.2.1)
$(or $(MAKECMDGOALS),all): second-make ; @:
second-make:
	@$(MAKE) --no-print-directory $(if $(filter -j% clean,$(MAKEFLAGS) $(MAKECMDGOALS)),,-j$$(nproc)) \
		$(MAKECMDGOALS)
.PHONY: second-make
else

BUILD ?= build
PYTHON ?= /usr/bin/python3

all: $(BUILD)/pinpixd

include deploy/toolchain.mk

# optional FOLDER,LIBRARY: the folder's sources, or without the library only its absent.c.
optional = $(if $(2),$(filter-out %/absent.c,$(wildcard $(1)/*.c)),$(1)/absent.c)
SERVER_SOURCES := $(wildcard common/*.c server/*.c server/*/*.c server/codec/*/*.c \
	server/backend/cpu/*.c*) \
	$(call optional,server/codec/png/quick,$(LIBDEFLATE)) \
	$(call optional,server/codec/heif/hevc,$(LIBDE265)) \
	$(call optional,server/codec/heif/av1,$(LIBDAV1D)) \
	$(call optional,server/codec/heif/encode,$(LIBAOM))
CUDA_FOLDERS := server/backend/cuda server/backend/cuda/*
VIDEO := server/backend/cuda/heic
CUDA_HOST_SOURCES := $(filter-out %/absent.c $(VIDEO)/%,$(wildcard $(CUDA_FOLDERS:=/*.c))) \
	$(call optional,$(VIDEO),$(and $(LIBDE265),$(FFNVCODEC)))
CUDA_KERNEL_SOURCES := $(wildcard $(CUDA_FOLDERS:=/*.cu))

objects = $(patsubst %,$(BUILD)/obj/%.o,$(1))

# All but main() and the GPU, for the server and the tests to link.
CORE := $(BUILD)/libcore.a
MAIN := $(call objects,server/main.c)
NO_GPU := $(call objects,server/backend/cuda/absent.c)
ifdef NVCC
GPU := $(call objects,$(CUDA_HOST_SOURCES) $(CUDA_KERNEL_SOURCES))
else
GPU := $(NO_GPU)
endif

link = $(call say,LINK)$(CXX) $(ALL_LDFLAGS) -o $@ $(filter %.o,$^) $(filter %.a,$^) $(1)

$(BUILD)/pinpixd: $(MAIN) $(GPU) $(CORE)
	$(call link,$(SERVER_LIBS) $(CUDA_LIBS))
ifndef NVCC
	@echo "warning: nvcc was not found, so this pinpixd has only the CPU back end." \
		"Install the CUDA toolkit, or set NVCC=/path/to/nvcc." >&2
endif

$(CORE): $(call objects,$(filter-out server/main.c,$(SERVER_SOURCES)))
	$(call say,AR)rm -f $@ && $(AR) rcs $@ $^

$(BUILD)/obj/%.c.o: %.c $(SETTINGS)
	$(call say,CC)$(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/obj/%.cpp.o: %.cpp $(SETTINGS)
	$(call say,CXX)$(CXX) $(ALL_CPPFLAGS) $(ALL_CXXFLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/obj/%.cu.o: %.cu $(SETTINGS)
	$(call say,NVCC)$(NVCC) $(INCLUDES) $(ALL_NVCCFLAGS) -c -o $@ $<
	@$(CXX) -x c++ $(ALL_CPPFLAGS) -MM -MP -MT $@ -MF $(@:.o=.d) $<

$(call objects,server/http/assets.c): $(wildcard server/http/assets/*.* server/http/assets/*/*)

$(BUILD)/make-sample: $(call objects,deploy/sample.c)
	$(call link,-ljpeg)

$(BUILD)/sample.jpg: $(BUILD)/make-sample
	$(call say,DRAW)$< > $@

# A second make, because the first looked for headers before they were installed.
run:
	@deploy/install-deps.sh run
	@$(MAKE) all $(BUILD)/sample.jpg
	@exec deploy/run.sh $(BUILD)/pinpixd $(BUILD)/sample.jpg $(ARGS)

VERSION := $(shell sed -n 's/.*PINPIX_VERSION "\(.*\)"/\1/p' common/version.h)

# Older packages are deleted, so that build/pinpix_*.deb names one file.
DEB_TREE := $(abspath $(BUILD))/deb-tree
deb: all
	@command -v dpkg-shlibdeps >/dev/null || { echo "make deb needs: sudo apt install dpkg-dev" >&2; exit 1; }
	@rm -rf '$(DEB_TREE)' $(BUILD)/pinpix*.deb
	@$(MAKE) -s install DESTDIR='$(DEB_TREE)' PREFIX=/usr \
		LIBDIR=/usr/lib/$$(dpkg-architecture -qDEB_HOST_MULTIARCH)
	@deploy/deb/build.sh '$(DEB_TREE)' $(VERSION) $(BUILD)

DIST_PROGRAMS := $(addprefix $(BUILD)/,pinpixd pinpix make-sample tests/bench-load tests/bench-frames)
dist: $(DIST_PROGRAMS)
	@deploy/dist.sh $(BUILD)/pinpix-$(VERSION)-$(shell uname -m).tar.xz $^

bench:
	@deploy/install-deps.sh test
	@$(MAKE) -s $(DIST_PROGRAMS)
	@$(PYTHON) tests/bench/bench.py $(ARGS)

lint:
	@.ci/lint $(ALL_CPPFLAGS) -Itests

help:
	@sed -n '/^#/!q; s/^# \{0,1\}//p' Makefile

include tests/tests.mk
include client/client.mk
include tests/reliability.mk tests/fuzz/fuzz.mk tests/v4l2/v4l2.mk tests/systemd/systemd.mk
include tests/platforms/platforms.mk

clean:
	rm -rf $(BUILD)

-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)

.PHONY: all run deb dist bench lint help clean
.DELETE_ON_ERROR:
.SECONDARY:
endif
