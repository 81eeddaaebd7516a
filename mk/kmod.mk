# SPDX-License-Identifier: GPL-2.0-only
# The module, for the running kernel, for KDIR=<headers>, or for a guest's KERNEL=<name>.

ifdef KERNEL
KDIR = $$(scripts/fetch-kernel $(KERNEL))/build
kmod guest-modules: export WERROR ?= 1
else
KDIR ?= /lib/modules/$(shell uname -r)/build
endif

# $(call build_module,FOLDER): a recipe line that builds FOLDER/Kbuild into build/kmod/<release>/.
build_module = kdir="$(KDIR)" && scripts/build-module "$$kdir" $(1)

.PHONY: kmod guest-modules
kmod: ## Build build/kmod/<release>/tdma.ko (KDIR=<headers> or KERNEL=<a guest's> for another kernel)
	+@$(call build_module,.)

# What a guest may load: the module and the selftests' own drivers.
guest-modules: kmod
	+@$(foreach kbuild,$(wildcard selftests/*/Kbuild),$(call build_module,$(kbuild:/Kbuild=)) &&) :
