# Installing, and the two kinds of package. The program finds its modules in ../lib/fabricast from where it stands,
# so an installed tree may be moved.

PREFIX ?= /usr/local
ROOT = $(DESTDIR)$(PREFIX)
DIST := fabricast-$(VERSION)

.PHONY: install uninstall deb dist check-install check-bare

install: all $(BUILD)/fabricast.1 ## install under DESTDIR and PREFIX (/usr/local)
	install -D -m 755 -t '$(ROOT)/bin' $(BUILD)/fabricast
	install -D -m 644 -t '$(ROOT)/lib/fabricast' $(BUILD)/*.so
	install -D -m 644 -t '$(ROOT)/share/man/man1' $(BUILD)/fabricast.1
	install -D -m 644 packaging/fabricast.bash '$(ROOT)/share/bash-completion/completions/fabricast'
	install -D -m 644 -t '$(ROOT)/share/fabricast' topologies/cluster.xsd
	install -D -m 644 -t '$(ROOT)/share/doc/fabricast' README.md CHANGELOG.md
	install -D -m 644 -t '$(ROOT)/share/doc/fabricast/docs' docs/*.*
	install -D -m 644 -t '$(ROOT)/share/doc/fabricast/docs/examples' docs/examples/*

uninstall: ## remove what install put there
	rm -f '$(ROOT)/bin/fabricast' '$(ROOT)/share/man/man1/fabricast.1' '$(ROOT)/share/bash-completion/completions/fabricast'
	rm -rf '$(ROOT)/lib/fabricast' '$(ROOT)/share/fabricast' '$(ROOT)/share/doc/fabricast'

$(BUILD)/fabricast.1: $(BUILD)/fabricast
	$< --manual >$@

deb: ## build build/fabricast_VERSION_ARCH.deb; needs dpkg-dev
	@rm -rf $(BUILD)/deb
	@$(MAKE) $(SUBMAKE) --silent install DESTDIR=$(BUILD)/deb/debian/fabricast PREFIX=/usr
	@packaging/make-deb $(BUILD) $(VERSION)

dist: ## build build/fabricast-VERSION.tar.gz, of the source
	@mkdir -p $(BUILD)
	@tar --create --gzip --file $(BUILD)/$(DIST).part --sort=name --owner=0 --group=0 --numeric-owner --transform 's|^|$(DIST)/|' \
		Makefile README.md CHANGELOG.md .ci .clang-format .clang-tidy .gitignore docs packaging scripts tests tools $(FOLDERS)
	@mv $(BUILD)/$(DIST).part $(BUILD)/$(DIST).tar.gz
	@echo $(BUILD)/$(DIST).tar.gz

check-install: deb dist ## install and unpack the packages in a scratch folder, and use them there
	@tests/packaging/installed $(BUILD) $(VERSION)

check-bare: ## in a bare Debian root, run the README's commands and each way of installing; needs root and 10 minutes
	@scripts/install-packages build bare
	@$(MAKE) $(SUBMAKE) deb dist
	tests/packaging/bare-root $(BUILD) $(VERSION)
