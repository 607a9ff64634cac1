# Installing, and the two kinds of package. The program and the library find their modules in lib/fabricast from where
# they stand, so an installed tree may be moved.

PREFIX ?= /usr/local
ROOT = $(DESTDIR)$(PREFIX)
DIST := fabricast-$(VERSION)
FORMATTED += docs/examples/predict.c tests/packaging/detect.c
# The loader finds a library in /usr/local/lib only through its cache, which is root's.
REFRESH_LOADER = $(if $(DESTDIR),,@[ "$$(id -u)" != 0 ] || PATH="$$PATH:/sbin" ldconfig)

.PHONY: install uninstall deb dist check-install check-bare

install: all $(BUILD)/fabricast.1 $(BUILD)/fabricast.pc ## install under DESTDIR and PREFIX (/usr/local)
	install -D -m 755 -t '$(ROOT)/bin' $(BUILD)/fabricast
	install -D -m 644 -t '$(ROOT)/lib/fabricast' $(PLUGIN) $$(ls $(MODULES) 2>/dev/null)
	install -D -m 644 -t '$(ROOT)/lib' $(BUILD)/$(SONAME)
	ln -sf $(SONAME) '$(ROOT)/lib/libfabricast.so'
	install -D -m 644 -t '$(ROOT)/lib/pkgconfig' $(BUILD)/fabricast.pc
	install -D -m 644 -t '$(ROOT)/include' include/fabricast.h
	install -D -m 644 -t '$(ROOT)/share/man/man1' $(BUILD)/fabricast.1
	install -D -m 644 packaging/fabricast.bash '$(ROOT)/share/bash-completion/completions/fabricast'
	install -D -m 644 -t '$(ROOT)/share/fabricast' topologies/cluster.xsd
	install -D -m 644 -t '$(ROOT)/share/doc/fabricast' README.md CHANGELOG.md
	install -D -m 644 -t '$(ROOT)/share/doc/fabricast/docs' docs/*.*
	install -D -m 644 -t '$(ROOT)/share/doc/fabricast/docs/examples' docs/examples/*
	$(REFRESH_LOADER)

uninstall: ## remove what install put there
	rm -f '$(ROOT)/bin/fabricast' '$(ROOT)/share/man/man1/fabricast.1' '$(ROOT)/share/bash-completion/completions/fabricast'
	rm -f '$(ROOT)/lib/$(SONAME)' '$(ROOT)/lib/libfabricast.so' '$(ROOT)/lib/pkgconfig/fabricast.pc' '$(ROOT)/include/fabricast.h'
	rm -rf '$(ROOT)/lib/fabricast' '$(ROOT)/share/fabricast' '$(ROOT)/share/doc/fabricast'
	$(REFRESH_LOADER)

$(BUILD)/fabricast.pc: packaging/fabricast.pc.in include/fabricast.h
	@mkdir -p $(@D)
	sed 's/@VERSION@/$(VERSION)/' $< >$@

$(BUILD)/fabricast.1: $(BUILD)/fabricast
	$< --manual >$@

deb: ## build build/fabricast_VERSION_ARCH.deb; needs dpkg-dev
	@rm -rf $(BUILD)/deb
	@$(MAKE) $(SUBMAKE) --silent install DESTDIR=$(BUILD)/deb/debian/fabricast PREFIX=/usr
	@packaging/make-deb $(BUILD) $(VERSION)

dist: ## build build/fabricast-VERSION.tar.gz, of the source
	@mkdir -p $(BUILD)
	@tar --create --gzip --file $(BUILD)/$(DIST).part --sort=name --owner=0 --group=0 --numeric-owner --transform 's|^|$(DIST)/|' \
		--exclude __pycache__ --exclude .ipynb_checkpoints \
		Makefile pyproject.toml README.md CHANGELOG.md .ci .clang-format .clang-tidy .gitignore docs packaging python scripts tests tools $(FOLDERS)
	@mv $(BUILD)/$(DIST).part $(BUILD)/$(DIST).tar.gz
	@echo $(BUILD)/$(DIST).tar.gz

check-install: deb dist ## install and unpack the packages in a scratch folder, and use them there
	@tests/packaging/installed $(BUILD) $(VERSION)

check-bare: ## in a bare Debian root, run the README's commands and each way of installing; needs root and 10 minutes
	@scripts/install-packages build bare
	@$(MAKE) $(SUBMAKE) deb dist
	tests/packaging/bare-root $(BUILD) $(VERSION)
