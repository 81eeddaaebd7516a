# SPDX-License-Identifier: GPL-2.0-only
# The programming guide's samples. Only the tests build those in C++: plain make needs no g++.

CXX_EXAMPLES := $(patsubst userlib/%.cpp,build/%,$(wildcard userlib/examples/*.cpp))

test-deps: build/examples/first build/examples/fence $(CXX_EXAMPLES)

build/examples/%: userlib/examples/%.cpp build/lib/libtdma.so
	$(call step,CXX) $(COMPILE_CXX) $(LDFLAGS) $< -o $@ $(call link_libtdma,../lib) $(LDLIBS)
