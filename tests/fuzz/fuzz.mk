# libFuzzer on every parser, seeded with the files that the tests write.

FUZZ_SECONDS ?= 600
FUZZ_TARGETS ?=
FUZZ_FLAGS := -w $(SANITIZE)

.PHONY: fuzzer fuzz fuzz-quick

fuzzer:
	@scripts/install-packages build test fuzz
	@$(MAKE) $(SUBMAKE) CC=clang $(call variant,fuzz,$(FUZZ_FLAGS) -fsanitize=fuzzer-no-link) $(BUILD)/fuzz/fuzzer

fuzz: ## fuzz each parser for FUZZ_SECONDS (600) of CPU time, or only FUZZ_TARGETS
fuzz-quick: ## fuzz each parser briefly, with a fixed seed
fuzz fuzz-quick: fuzzer
	@test -d $(BUILD)/seeds || $(MAKE) $(SUBMAKE) check
	@tests/fuzz/run $(BUILD) $(if $(filter fuzz,$@),$(FUZZ_SECONDS),quick) $(FUZZ_TARGETS)

$(BUILD)/fuzzer: $(call objects_of,$(FUZZ_SOURCES) tuner/table.c) $(OBJECTS)
	@echo LINK $@
	@$(CC) $(CFLAGS) $(LDFLAGS) -fsanitize=fuzzer -o $@ $^ $(LIBRARIES)
