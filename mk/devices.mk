# SPDX-License-Identifier: GPL-2.0-only
# The examples, tests and benchmark that need libibverbs or liburing.

TEST_PACKAGES += devices
LINT_PACKAGES += devices

# $(call unless_header,HEADER,WORD): WORD, if the compiler cannot find HEADER.
unless_header = $(shell $(CC) $(CPPFLAGS) -E -include $(1) - </dev/null >/dev/null 2>&1 || echo $(2))

# Plain make leaves out an example whose library is not installed.
OMITTED_EXAMPLES := $(call unless_header,infiniband/verbs.h,build/examples/rdma) \
		    $(call unless_header,liburing.h,build/examples/uring)

build/examples/rdma build/selftests/devices/rdma build/bench/bin/ready: private LDLIBS += -libverbs
build/examples/uring build/selftests/devices/disk: private LDLIBS += -luring
build/obj/bench/ready.o: private EXTRA_FLAGS += -iquote userlib/examples

build/bench/bin/ready: build/obj/bench/ready.o build/obj/bench/common.a build/lib/libtdma.so
	$(call step,LD) $(LINK_BENCH) $(call link_libtdma,../../lib)
