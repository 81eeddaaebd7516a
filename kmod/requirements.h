/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What a kernel's configuration must have. probe-features.sh reads this first,
 * so that a build fails with one of these messages, not deep inside a header.
 * packaging/dkms.conf.in has the same list, so that DKMS skips such a kernel.
 */
#if !defined(CONFIG_64BIT)
#error "tdma needs a 64-bit kernel; 32-bit programs can use it there."
#elif defined(CONFIG_CPU_BIG_ENDIAN)
#error "tdma needs a little-endian kernel."
#elif !defined(CONFIG_X86_64) && !defined(CONFIG_ARM64)
#error "tdma runs on x86-64 and arm64 only."
#elif !defined(CONFIG_TRANSPARENT_HUGEPAGE)
#error "tdma needs a kernel with CONFIG_TRANSPARENT_HUGEPAGE, which may be set to never."
#elif !defined(CONFIG_DMA_SHARED_BUFFER)
#error "tdma needs a kernel with CONFIG_DMA_SHARED_BUFFER, which CONFIG_SYNC_FILE selects."
#elif !defined(CONFIG_NET)
#error "tdma needs a kernel with CONFIG_NET, for netlink."
#endif
