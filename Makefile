# pinpix. `make` builds and installs nothing; `make help` lists the rest.

BUILD ?= build
PYTHON ?= /usr/bin/python3

all: $(BUILD)/pinpixd

include deploy/toolchain.mk

SERVER_SOURCES := $(wildcard common/*.c server/*.c server/*/*.c server/backend/cpu/*.c*)
CUDA_HOST_SOURCES := $(filter-out %/absent.c,$(wildcard server/backend/cuda/*.c))
CUDA_KERNEL_SOURCES := $(wildcard server/backend/cuda/*.cu)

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
	$(call say,NVCC)$(NVCC) $(INCLUDES) $(ALL_NVCCFLAGS) -MMD -MF $(@:.o=.d) -c -o $@ $<

clean:
	rm -rf $(BUILD)

-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)

.PHONY: all clean
.DELETE_ON_ERROR:
.SECONDARY:
