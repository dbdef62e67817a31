# libFuzzer targets, built by clang with ASan and UBSan. Each source file says what it checks.
#
#   make fuzz          each for FUZZ_SECONDS, going on from the inputs of earlier runs
#   make test-fuzz     the seeds and the kept findings, then FUZZ_RUNS inputs from a fixed seed
#   FUZZ_TARGETS=LIST  only these

FUZZ_CODECS := $(shell sed -n 's/^SOURCE_FORMAT.\([a-z0-9_]*\),.*/\1/p' common/format_table.h)
FUZZ_SERVER := query multipart outputs exif huffman progressive quick_png png_encode frames
FUZZ_CLIENT := reply channel
FUZZ_TARGETS ?= $(if $(NVCC),gpu_png) $(FUZZ_SERVER) $(FUZZ_CODECS) $(FUZZ_CLIENT)
FUZZ_SECONDS ?= 600
FUZZ_RUNS ?= 20000

fuzz: FUZZ_GOAL := fuzz-long
test-fuzz: FUZZ_GOAL := fuzz-short
fuzz test-fuzz:
	@deploy/install-deps.sh fuzz
	@$(MAKE) -k BUILD=$(BUILD)/fuzz NVCC= CC=clang CXX=clang++ SANITIZE=address,undefined \
		CUDA_INCLUDES='$(CUDA_INCLUDES)' CFLAGS='-O1 -g -fsanitize=fuzzer-no-link' \
		$(addprefix $(FUZZ_GOAL)-,$(FUZZ_TARGETS))

# The rest is for that second make.
fuzz_objects = $(call objects,$(patsubst %,tests/fuzz/%.c,fuzz $(1)))
fuzz_programs = $(addprefix $(BUILD)/bin/,$(1))

$(call fuzz_programs,$(FUZZ_SERVER)): $(BUILD)/bin/%: $(call fuzz_objects,%) $(NO_GPU) $(CORE)
	$(call link,-fsanitize=fuzzer $(SERVER_LIBS))

# The emulated kernels take some fifty times as long as the other targets.
$(call fuzz_programs,gpu_png): $(call fuzz_objects,gpu_png png_checksums) $(PNG_DECODING) \
		$(call emulated,server/backend/cuda/png/decode.cu)
	$(call link,-fsanitize=fuzzer $(SERVER_LIBS))
fuzz-short-gpu_png: FUZZ_RUNS := $(shell expr $(FUZZ_RUNS) / 20)

$(call fuzz_programs,png_encode): $(call objects,tests/kernels/png_pictures.c)
fuzz-short-png_encode: FUZZ_RUNS := $(shell expr $(FUZZ_RUNS) / 10)
$(call fuzz_programs,quick_png): $(call fuzz_objects,png_checksums)
$(call fuzz_programs,query): $(call objects,tests/reference/query.c)
$(call fuzz_programs,huffman): \
	$(call objects,tests/reference/jpeg_reference.c $(JPEG_SETUP))

$(call fuzz_programs,$(FUZZ_CODECS)): $(call fuzz_objects,codec) $(CORE)
	$(call link,-fsanitize=fuzzer $(SERVER_LIBS))

$(call objects,$(FUZZ_CLIENT:%=tests/fuzz/%.c)): CLIENT_INCLUDES := -Iclient -Iclient/include
$(call fuzz_programs,$(FUZZ_CLIENT)): $(BUILD)/bin/%: $(call fuzz_objects,%) $(LIBRARY_OBJECTS) $(CORE)
	$(call link,-fsanitize=fuzzer $(CLIENT_LIBS))

$(BUILD)/seeds/made: tests/fuzz/seeds.py $(addprefix tests/helpers/,image_files.py heif_files.py profiles.py)
	$(call say,SEED)$(PYTHON) $< $(@D) && touch $@

fuzz-long-%: $(BUILD)/bin/% $(BUILD)/seeds/made FORCE
	@tests/fuzz/run.sh $(BUILD) $* $(BUILD)/corpus/$* -max_total_time=$(FUZZ_SECONDS)

fuzz-short-%: $(BUILD)/bin/% $(BUILD)/seeds/made FORCE
	@rm -rf $(BUILD)/short/$*
	@tests/fuzz/run.sh $(BUILD) $* $(BUILD)/short/$* -seed=1 -runs=$(FUZZ_RUNS)

.PHONY: fuzz test-fuzz
