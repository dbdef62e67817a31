# `make test-platforms` builds and tests pinpix with the compilers, libraries and Pythons of each
# JetPack, or the nearest that can be had. It unpacks them into build/platforms, and installs nothing.
# docs/deploy.md has the table of what it covers.

P := $(abspath $(BUILD))/platforms

PLATFORMS ?= gcc-7 libjpeg-turbo-3 libmicrohttpd-1.0 python-3.8 python-3.10 python-3.6 cuda-11 \
	cuda-12.6 aarch64

test-platforms:
	@skip() { $(call skipped,platforms,$$1); exit; }; \
	[ "$$(uname -m)" = x86_64 ] && grep -qsx ID=debian /etc/os-release || skip "it needs Debian on x86-64"; \
	command -v micromamba >/dev/null || skip "it needs micromamba"; \
	set -e; deploy/install-deps.sh platforms; \
	for platform in $(PLATFORMS); do echo "== $$platform"; $(MAKE) platform-$$platform; done

# What each folder gets from conda-forge.
CONDA_gcc-7 := gcc_impl_linux-64=7.5 gxx_impl_linux-64=7.5
CONDA_libjpeg-turbo-1.5 := libjpeg-turbo=1.5.2
CONDA_libjpeg-turbo-3 := libjpeg-turbo=3
CONDA_libmicrohttpd-1.0 := libmicrohttpd=1.0.10
CONDA_python-3.6 := python=3.6
CONDA_python-3.8 := python=3.8 pillow=7.2 py-opencv=4.2 pytest
CONDA_python-3.10 := python=3.10 pillow py-opencv=4.5 'numpy<2' pytest
CONDA_cuda-12.6 := cuda-nvcc-impl=12.6 cuda-cudart-static=12.6 cuda-cccl=12.6
CONDA_make-4.2 := make=4.2.1

# This Pillow pins an older libtiff than any OpenCV accepts, but works with the newer one.
FORCED_python-3.10 := pillow=9.0.1

# The file in the target's name is written last, so an interrupted download is started again.
$(P)/%/unpacked:
	rm -rf $(@D) && micromamba create -q -y -p $(@D) -c conda-forge $(CONDA_$*)
	$(if $(FORCED_$*),micromamba install -q -y -p $(@D) -c conda-forge --no-deps $(FORCED_$*))
	@touch $@

# $(call build_in,NAME,MORE FOR MAKE)
build_in = $(MAKE) BUILD=$(P)/build-$(1) WERROR=1 NVCC= CFLAGS=-O1 $(2)
# $(call built_in,NAME,FILES): where that build makes these files of $(BUILD).
built_in = $(patsubst $(BUILD)/%,$(P)/build-$(1)/%,$(2))
with_libjpeg = CPPFLAGS='-isystem $(P)/$(1)/include' LDFLAGS='-L$(P)/$(1)/lib -Wl,-rpath,$(P)/$(1)/lib'
JPEG_TESTS := tests/server/formats/test_formats.py tests/server/formats/test_formats_jpeg.py \
	tests/server/formats/test_warnings.py tests/server/formats/test_output_options.py \
	tests/server/pixels/test_shortcuts.py
MAIN_JOB_TESTS := tests/server/pixels/test_frames.py tests/server/pixels/test_tensors.py \
	tests/server/http/test_routes.py tests/server/http/test_batch.py

# JetPack 4: gcc 7 and libjpeg-turbo 1.5, and no libdeflate, libde265, dav1d or libaom. gcc 7
# compiles against this machine's headers, and this machine's compiler links.
GCC_7 := $(P)/gcc-7/bin/x86_64-conda-linux-gnu-gcc
CLIENT_OBJECTS := $(LIBRARY_OBJECTS) $(call objects,$(wildcard client/cli/*.c client/examples/*.c))
SYSTEM_HEADERS := --sysroot=/ -idirafter /usr/include/x86_64-linux-gnu
platform-gcc-7: $(P)/gcc-7/unpacked $(P)/libjpeg-turbo-1.5/unpacked
	@+$(call build_in,gcc-7,CC='$(GCC_7) $(SYSTEM_HEADERS) -fPIE' LIBDEFLATE= LIBHEIF= \
		$(call with_libjpeg,libjpeg-turbo-1.5) $(call built_in,gcc-7,$(BUILD)/pinpixd $(CLIENT_OBJECTS)))
	TEST_BUILD=$(P)/build-gcc-7 tests/pytest.sh $(JPEG_TESTS) tests/server/formats/test_formats_png.py \
		tests/server/formats/test_unsupported.py

platform-libjpeg-turbo-3: $(P)/libjpeg-turbo-3/unpacked
	@+$(call build_in,libjpeg-turbo-3,$(call with_libjpeg,libjpeg-turbo-3) \
		$(P)/build-libjpeg-turbo-3/pinpixd)
	$(P)/build-libjpeg-turbo-3/pinpixd --backend=cpu --probe | grep 'libjpeg-turbo 3'
	TEST_BUILD=$(P)/build-libjpeg-turbo-3 tests/pytest.sh $(JPEG_TESTS)

# libmicrohttpd 1.0, which JetPack 7 has, calls back at other moments than the distribution's 0.9.
NEW_MHD := $(P)/libmicrohttpd-1.0
platform-libmicrohttpd-1.0: $(NEW_MHD)/unpacked all
	LD_LIBRARY_PATH=$(NEW_MHD)/lib ldd $(BUILD)/pinpixd | grep $(NEW_MHD)/lib/libmicrohttpd
	TEST_WRAPPER='env LD_LIBRARY_PATH=$(NEW_MHD)/lib' tests/pytest.sh \
		$(addprefix tests/server/,http/test_bodies.py http/test_routes.py reliability/test_stopping.py)

# JetPack 5's and 6's Python, Pillow and OpenCV. Every test must load, and the main ones pass. The
# others may not: conda-forge's old Pillows, which they compare with, lack libjpeg-turbo and WebP.
platform-python-3.8 platform-python-3.10: platform-%: $(P)/%/unpacked test-programs
	PYTHON=$(P)/$*/bin/python tests/pytest.sh -q --collect-only tests >$(P)/$*/collected || \
		{ tail -n 50 $(P)/$*/collected; exit 1; }
	PYTHON=$(P)/$*/bin/python tests/pytest.sh $(MAIN_JOB_TESTS) tests/server/formats/test_formats_png.py \
		tests/server/frame_socket tests/client/python/test_python_calls.py \
		tests/client/python/test_python_buffers.py

# JetPack 4's Python is too old for the tests, which must say so.
platform-python-3.6: $(P)/python-3.6/unpacked all
	$(MAKE) PYTHON=$(P)/python-3.6/bin/python server-on-cpu | grep 'needs Python 3.8'

# CUDA 11.2 stands between JetPack 4's 10.2, which cannot be had, and JetPack 5's 11.4. Debian's
# nvcc expects to be installed, so its profile is replaced by one that names this folder.
CUDA_11 := $(P)/cuda-11/usr/lib/nvidia-cuda-toolkit
$(P)/cuda-11/unpacked:
	tests/platforms/unpack-debian.sh bullseye $(@D) --alone nvidia-cuda-toolkit nvidia-cuda-dev
	printf '%s\n' 'NVVMIR_LIBRARY_DIR = $(CUDA_11)/libdevice' 'PATH += $(CUDA_11)/bin:$(@D)/usr/bin:' \
		>$(@D)/etc/nvcc.profile
	ln -s $(@D)/usr/include $(CUDA_11)/include
	@touch $@

platform-cuda-11: $(P)/cuda-11/unpacked $(P)/gcc-7/unpacked
	@+$(call build_in,cuda-11,NVCC=$(CUDA_11)/bin/nvcc CUDA_ARCHS='53 62 72' \
		NVCCFLAGS='-ccbin $(GCC_7) -I$(CUDA_11)/include' \
		CC='$(GCC_7) $(SYSTEM_HEADERS)' $(call built_in,cuda-11,$(call objects,$(CUDA_HOST_SOURCES) \
		$(CUDA_KERNEL_SOURCES))))

platform-cuda-12.6: $(P)/cuda-12.6/unpacked
	@+$(call build_in,cuda-12.6,NVCC=$(P)/cuda-12.6/bin/nvcc CUDA_ARCHS='72 87' \
		$(P)/build-cuda-12.6/pinpixd)

# JetPack 5: aarch64, gcc 9, make 4.2.1, and the libraries of Debian 11, under qemu.
ARM_PACKAGES := libc6-dev libstdc++-9-dev libmicrohttpd-dev libjansson-dev libjpeg62-turbo-dev \
	libpng-dev libdeflate-dev libwebp-dev libtiff-dev libgif-dev libde265-dev libdav1d-dev \
	liblcms2-dev libopencv-imgproc-dev libcurl4-openssl-dev
$(P)/arm64/unpacked:
	tests/platforms/unpack-debian.sh bullseye $(@D) $(ARM_PACKAGES:=:arm64)
	@touch $@

# Its C++ library is deleted, as every program of this machine would load that one instead. Its
# libc.so is a linker script, whose absolute paths would lead to this machine's aarch64 C library.
$(P)/cross/unpacked:
	tests/platforms/unpack-debian.sh bullseye $(@D) g++-9-aarch64-linux-gnu
	rm $(@D)/usr/lib/x86_64-linux-gnu/libstdc++*
	sed -i 's|/usr/aarch64-linux-gnu/lib/||g' $(@D)/usr/aarch64-linux-gnu/lib/libc.so
	@touch $@

ARM_TOOL := $(P)/cross/usr/bin/aarch64-linux-gnu
ARM_BUILD := $(P)/build-aarch64
ARM_PROGRAMS := pinpixd pinpix tests/client-checks

# The tests run scripts that start each program under qemu.
platform-aarch64: $(P)/arm64/unpacked $(P)/cross/unpacked $(P)/make-4.2/unpacked
	env -u MAKEFLAGS -u MAKELEVEL LD_LIBRARY_PATH=$(P)/cross/usr/lib/x86_64-linux-gnu \
		$(P)/make-4.2/bin/make BUILD=$(ARM_BUILD) WERROR=1 NVCC= \
		CC='$(ARM_TOOL)-gcc-9 --sysroot=$(P)/arm64' CXX='$(ARM_TOOL)-g++-9 --sysroot=$(P)/arm64' \
		AR=$(ARM_TOOL)-ar OBJCOPY=$(ARM_TOOL)-objcopy \
		OPENCV_INCLUDES='-isystem $(P)/arm64/usr/include/opencv4' all $(ARM_PROGRAMS:%=$(ARM_BUILD)/%)
	@set -e; mkdir -p $(P)/qemu/tests; for program in $(ARM_PROGRAMS); do \
		printf '#!/bin/sh\nexec %s -L %s %s "$$@"\n' $$(command -v qemu-aarch64) $(P)/arm64 \
			$(ARM_BUILD)/$$program >$(P)/qemu/$$program; \
		chmod +x $(P)/qemu/$$program; \
	done
	$(P)/qemu/pinpixd --backend=cpu --probe | grep NEON
	TEST_BUILD=$(P)/qemu tests/pytest.sh $(MAIN_JOB_TESTS) tests/server/formats \
		tests/server/pixels/test_resize.py tests/server/pixels/test_shortcuts.py \
		tests/client/test_cli.py tests/client/test_library.py

.PHONY: test-platforms $(PLATFORMS:%=platform-%)
