# The fit of the step generator's efficiencies.

.PHONY: fit-training

fit-training: ## refit the kernels' efficiencies to published training steps and print the left-out error
	@scripts/install-packages build test
	@$(MAKE) $(SUBMAKE) $(BUILD)/fit-training
	$(BUILD)/fit-training ../shared/measurements/training.jsonl

$(BUILD)/fit-training: $(call objects_of,$(TRAINING_FIT_SOURCES)) $(OBJECTS)
	@echo LINK $@
	@$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBRARIES)
