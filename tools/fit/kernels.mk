# The fit of the kernels' curves.

.PHONY: fit-kernels

fit-kernels: ## refit the kernels' curves to kernel timings and print the held-out error
	@scripts/install-packages build test
	@$(MAKE) $(SUBMAKE) $(BUILD)/fit-kernels
	$(BUILD)/fit-kernels ../shared/measurements/kernels

$(BUILD)/fit-kernels: $(call objects_of,$(KERNEL_FIT_SOURCES)) $(OBJECTS)
	@echo LINK $@
	@$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBRARIES)

# A test scores the catalogue's curves as the fit does.
$(BUILD)/run-tests: $(call objects_of,$(filter-out %/main.c,$(KERNEL_FIT_SOURCES)))
