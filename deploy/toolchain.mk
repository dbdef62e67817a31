# Finds the compilers and sets their flags. CFLAGS, LDFLAGS and the like add to these.
#
#   NVCC=PATH          the CUDA compiler; NVCC= builds without CUDA
#   CUDA_ARCHS="53 87" compute capabilities, in place of all that the toolkit can target
#   LIBDEFLATE=        builds without libdeflate, so that libpng alone reads PNG on the CPU
#   FFNVCODEC=         builds without the video decoder, so that the CPU decodes all HEIC
#   LIBDE265=          builds without libde265, and so without HEIC
#   LIBDAV1D=          builds without dav1d, and so reads no AVIF
#   LIBAOM=            builds without libaom, and so writes no AVIF
#   LIBHEIF=           builds without all three
#   SANITIZE=LIST      as for -fsanitize; give it a BUILD folder of its own
#   WERROR=1           warnings are errors
#   V=1                show the commands

ifeq ($(filter -j%,$(MAKEFLAGS))$(filter clean,$(MAKECMDGOALS)),)
ifeq ($(MAKELEVEL),0)
MAKEFLAGS += -j$(shell nproc)
endif
endif
MAKEFLAGS += --no-print-directory

# The semicolon makes it use a shell: make 4.2 would look for a program named `command`.
which = $(shell command -v -- $(1);)

ifeq ($(origin NVCC),undefined)
NVCC := $(firstword $(call which,nvcc) \
	$(wildcard $(addsuffix /bin/nvcc,$(CUDA_HOME) $(CUDA_PATH) /usr/local/cuda /opt/cuda)))
endif

ifdef NVCC
# nvcc cannot find its own toolkit when it is called through a link.
override NVCC := $(foreach w,$(NVCC),$(or $(filter %/nvcc,$(realpath $(call which,$(w)))),$(w)))
# It may also be a script that lies outside the toolkit, so ask it where it really runs from.
CUDA_BIN := $(shell $(NVCC) --dryrun -E -x cu /dev/null 2>&1 | sed -n 's/.* _HERE_=//p')
# Checked only when something is built: nvcc needs gcc, which `make run` may have yet to install.
check_nvcc = $(if $(CUDA_BIN),,$(error $(NVCC) does not run. Name another with NVCC=PATH, or \
	build without CUDA with NVCC=))
CUDA_ROOT := $(abspath $(CUDA_BIN)/..)
CUDA_ROOTS := $(CUDA_ROOT) $(CUDA_ROOT)/targets/$(shell uname -m)-linux
# 1002 for 10.2, and so on.
CUDA_VERSION := $(shell $(NVCC) --version | sed -n 's/.*release \([0-9]*\)\.\([0-9]*\).*/\1 \2/p' | \
	awk '{ print $$1 * 100 + $$2 }')
cuda_from = $(shell [ $(CUDA_VERSION) -ge $(1) ] && [ $(CUDA_VERSION) -lt $(2) ] && echo $(3))

# On aarch64, Jetsons and the cards of Arm servers; elsewhere, all cards. A card also runs the code of
# a lower minor version.
ifeq ($(shell uname -m),aarch64)
CUDA_ARCHS ?= $(call cuda_from,0,1300,53 62 72) $(call cuda_from,1100,9999,75 80) \
	$(call cuda_from,1104,9999,87) $(call cuda_from,1108,9999,90) $(call cuda_from,1208,9999,100) \
	$(call cuda_from,1300,9999,110) $(call cuda_from,1208,9999,120)
else
CUDA_ARCHS ?= $(call cuda_from,0,1300,50 60 61 70) 75 $(call cuda_from,1100,9999,80) \
	$(call cuda_from,1108,9999,90) $(call cuda_from,1208,9999,100 120)
endif
# The driver compiles the last one's PTX for GPUs newer than the toolkit.
CUDA_TARGETS := $(foreach a,$(CUDA_ARCHS),-gencode arch=compute_$(a),code=sm_$(a)) \
	$(foreach a,$(lastword $(CUDA_ARCHS)),-gencode arch=compute_$(a),code=compute_$(a))

# A distribution's own toolkit lies in /usr, where the compiler looks anyway.
CUDA_INCLUDES := $(addprefix -isystem ,$(filter-out /usr/include,$(wildcard $(CUDA_ROOTS:=/include))))
CUDA_LIBS := $(addprefix -L,$(wildcard $(CUDA_ROOT)/lib64) \
	$(filter-out /usr/lib,$(wildcard $(CUDA_ROOTS:=/lib)))) -lcudart_static -ldl -lrt
endif

# Debian's OpenCV has no pkg-config file unless all of it is installed, and JetPack has its own.
OPENCV_INCLUDES ?= $(addprefix -isystem ,$(firstword \
	$(wildcard /usr/local/include/opencv4 /usr/include/opencv4)))

# Ubuntu 18.04, and so JetPack 4, has no libdeflate. The code that uses it needs SSE2 or NEON.
ifeq ($(origin LIBDEFLATE),undefined)
LIBDEFLATE := $(shell $(CC) $(CPPFLAGS) -include libdeflate.h -dM -E -x c /dev/null 2>/dev/null | \
	grep -qE '__(x86_64|aarch64)__' && echo -ldeflate)
endif

# $(call library_if,HEADER,CONDITION,FLAG): the flag, if the header is there and meets the condition.
library_if = $(shell echo 'char ok[$(2) ? 1 : -1];' | \
	$(CC) $(CPPFLAGS) -include $(1) -fsyntax-only -x c - 2>/dev/null && echo $(3))

# The headers of the GPU's video decoder. Its library comes with the driver, and is loaded if it is there.
ifeq ($(origin FFNVCODEC),undefined)
FFNVCODEC := $(call library_if,ffnvcodec/dynlink_cuda.h,1,yes)
endif

# libde265 counts from 1.0.4, dav1d from 0.7, and libaom from 3.3, which added this control.
LIBHEIF ?= yes
ifneq ($(LIBHEIF),)
ifeq ($(origin LIBDE265),undefined)
LIBDE265 := $(call library_if,libde265/de265.h,LIBDE265_NUMERIC_VERSION >= 0x01000400,-lde265)
endif
ifeq ($(origin LIBDAV1D),undefined)
LIBDAV1D := $(call library_if,dav1d/dav1d.h,DAV1D_API_VERSION_MAJOR >= 4,-ldav1d)
endif
ifeq ($(origin LIBAOM),undefined)
LIBAOM := $(call library_if,aom/aomcx.h,AV1E_SET_DELTAQ_STRENGTH,-laom)
endif
endif

CFLAGS ?= -O3 -g
CXXFLAGS ?= $(CFLAGS)
WARNINGS := -Wall -Wextra -Wshadow $(if $(WERROR),-Werror)
SANITIZERS := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all)
INCLUDES := -I. -Iserver

ALL_CPPFLAGS = $(INCLUDES) $(CUDA_INCLUDES) $(OPENCV_INCLUDES) -D_GNU_SOURCE \
	$(if $(SANITIZE),-DSANITIZED) $(CPPFLAGS)
# Fused multiply-adds would move the filters' boundaries; see image/taps.c.
ALL_CFLAGS = -std=c11 -pthread -ffp-contract=off $(WARNINGS) -Wmissing-prototypes $(SANITIZERS) \
	$(CFLAGS)
ALL_CXXFLAGS = -std=c++14 -pthread $(WARNINGS) $(SANITIZERS) $(CXXFLAGS)
ALL_NVCCFLAGS = -std=c++14 -O3 -lineinfo $(CUDA_TARGETS) -Xcompiler -Wall,-Wextra \
	$(if $(WERROR),-Werror cross-execution-space-call -Xcompiler -Werror) $(NVCCFLAGS)
# The run path lets an unpacked `make dist` archive find its libraries.
ALL_LDFLAGS = -pthread $(SANITIZERS) -Wl,--as-needed,--disable-new-dtags,-rpath,'$$ORIGIN/../lib' \
	$(LDFLAGS)

SERVER_LIBS := -lmicrohttpd -ljansson -ljpeg -lpng -lz $(LIBDEFLATE) -lwebp -ltiff -lgif \
	$(LIBDE265) $(LIBDAV1D) $(LIBAOM) -llcms2 -lopencv_imgproc -lopencv_core -lm -ldl

say = $(if $(V),,@printf '%-5s %s\n' $(1) $@; )mkdir -p $(@D) && $(NOTHING)

# Objects depend on this file, which changes when the flags do.
SETTINGS := $(BUILD)/settings
FLAGS_NOW := $(CC) $(CXX) $(NVCC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) $(ALL_NVCCFLAGS) $(LIBDEFLATE) \
	$(LIBDE265) $(LIBDAV1D) $(LIBAOM) $(FFNVCODEC)
$(SETTINGS): FORCE
	@$(check_nvcc)mkdir -p $(@D); now='$(FLAGS_NOW)'; \
		[ "$$now" = "$$(cat $@ 2>/dev/null)" ] || echo "$$now" > $@

.PHONY: FORCE
