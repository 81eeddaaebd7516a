# SPDX-License-Identifier: GPL-2.0-only
# The library's man pages, which are made from the comments in its header.

.PHONY: man
man: build/man/man3/libtdma.3 ## Make libtdma's man pages; read them with man -M build/man libtdma

build/man/man3/libtdma.3: userlib/include/tdma/tdma.h scripts/make-man debian/changelog
	$(call step,MAN) rm -f $(@D)/*; scripts/make-man $< $(@D) $(VERSION) \
		"$$(date -u +%F -d "$$(sed -n '/^ -- /{s/.*>  //p;q}' debian/changelog)")"

test-deps: man
