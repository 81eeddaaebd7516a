# SPDX-License-Identifier: GPL-2.0-only
# Installing, directly and as Debian or RPM packages. Each of PARTS is one package.

PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib
# PARTS itself gets no default, since make bench reads it too.
INSTALL_PARTS := $(or $(PARTS),lib dev tools dkms)

NEEDED_BY_lib := lib cuda
NEEDED_BY_dev := lib man
NEEDED_BY_tools := tools
NEEDED_BY_slurm := slurm

.PHONY: install uninstall deb rpm
install uninstall: export DESTDIR := $(DESTDIR)
install uninstall: export PREFIX := $(PREFIX)
install uninstall: export LIBDIR := $(LIBDIR)
install uninstall: INSTALL_FILES = VERSION=$(VERSION) SONAME=$(LIB_SONAME) \
				   CUDA_SONAME=$(CUDA_SONAME) SLURM_PLUGIN=$(SLURM_PLUGIN) \
				   scripts/install-files

install: $(foreach part,$(INSTALL_PARTS),$(NEEDED_BY_$(part))) ## Install under PREFIX=/usr/local (also DESTDIR, LIBDIR, PARTS)
	@$(INSTALL_FILES) install $(INSTALL_PARTS)

uninstall: $(if $(filter dev,$(INSTALL_PARTS)),man) ## Remove what make install put there
	@$(INSTALL_FILES) uninstall $(INSTALL_PARTS)

PACKAGE_SOURCES := Documentation Kbuild LICENSES Makefile debian kmod mk packaging scripts uapi \
		   userlib

# debhelper writes into the tree that it builds, so it gets a copy.
deb: packages-build packages-tools packages-slurm packages-deb ## Build the Debian packages in build/deb
	rm -rf build/deb
	mkdir -p build/deb/tdma
	cp -a $(PACKAGE_SOURCES) build/deb/tdma/
	cd build/deb/tdma && env -u MAKEFLAGS -u MAKELEVEL dpkg-buildpackage -b --no-sign -J$(JOBS)
	rm -rf build/deb/tdma

rpm: packages-build packages-tools packages-slurm packages-rpm ## Build the RPM packages in build/rpm
	JOBS=$(JOBS) scripts/make-rpm $(VERSION) $(PACKAGE_SOURCES)
