# The fit of the stacks to training steps.

.PHONY: fit-training

fit-training: ## refit the stacks to published training steps and print the left-out error
	@scripts/install-packages build test
	@$(MAKE) $(SUBMAKE) $(BUILD)/fit-training
	$(BUILD)/fit-training ../shared/measurements/training.jsonl ../shared/measurements/training-more.jsonl

$(BUILD)/fit-training: $(call objects_of,$(TRAINING_FIT_SOURCES)) $(OBJECTS)
	@echo LINK $@
	@$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBRARIES)
