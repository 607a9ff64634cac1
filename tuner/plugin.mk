# The NCCL tuner plugin. It is loaded into other people's programs, so it links only libc and hides its own names.

PLUGIN := $(BUILD)/libnccl-tuner-fabricast.so

all: $(PLUGIN)

$(call objects_of,$(PLUGIN_SOURCES)): LANGUAGE += -fvisibility=hidden

$(PLUGIN): $(call objects_of,$(PLUGIN_SOURCES))
	@echo LINK $@
	@$(CC) $(CFLAGS) $(LDFLAGS) -shared -o $@ $^
