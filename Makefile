# SPDX-License-Identifier: GPL-2.0-only
# Each part of the project has its rules in a file under mk/. A target whose line ends in a
# comment with two hashes is listed by "make help".

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SUFFIXES:
MAKEFLAGS += --no-print-directory

include mk/config.mk
include $(filter-out mk/config.mk,$(sort $(wildcard mk/*.mk)))

.PHONY: all clean help
all: lib examples kmod ## Build the library, the examples and the module; install nothing

clean: ## Remove build/ (downloads stay in the cache)
	rm -rf build

help: ## List the targets
	@grep -hE '^[a-z][a-z0-9-]*:.*## ' $(filter Makefile %.mk,$(MAKEFILE_LIST)) | \
		sed 's/:.*## /\t/' | sort | awk -F '\t' '{ printf "  make %-14s %s\n", $$1, $$2 }'

-include $(shell find build \( -path build/kmod -o -path build/cross \) -prune -o \
	-name '*.dep' -print 2>/dev/null)
