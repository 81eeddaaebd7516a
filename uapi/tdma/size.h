/* SPDX-License-Identifier: MIT */
/*
 * How a size is written. The module, the library and the tools all read sizes
 * with this one function, so that a size means the same to each of them.
 */
#ifndef _UAPI_TDMA_SIZE_H
#define _UAPI_TDMA_SIZE_H

#include <linux/errno.h>
#include <linux/types.h>

/* What to tell a user whose text is not a size. */
#define TDMA_SIZE_HINT "use whole bytes or a suffix, as in 512M, 2G or 2GiB"

static inline unsigned int tdma_size_suffix_shift(char suffix)
{
	static const char lower[] = "kmgt", upper[] = "KMGT";
	unsigned int i;

	for (i = 0; lower[i]; i++)
		if (suffix == lower[i] || suffix == upper[i])
			return 10 * (i + 1);
	return 0;
}

/**
 * tdma_parse_size() - Read a size.
 * @text: decimal digits; an optional K, M, G or T, which are powers of 1024 and
 *	may be followed by "iB", all in either case; and an optional newline
 * @bytes: the result, set only on success
 *
 * Return: 0, -EINVAL if @text is anything else, or -ERANGE if the size needs
 * more than 64 bits.
 */
static inline int tdma_parse_size(const char *text, __u64 *bytes)
{
	const char *at = text;
	unsigned int shift;
	__u64 value = 0;

	for (; *at >= '0' && *at <= '9'; at++)
		if (__builtin_mul_overflow(value, 10, &value) ||
		    __builtin_add_overflow(value, *at - '0', &value))
			return -ERANGE;
	if (at == text)
		return -EINVAL;

	shift = tdma_size_suffix_shift(*at);
	if (shift) {
		at++;
		if ((at[0] == 'i' || at[0] == 'I') && (at[1] == 'b' || at[1] == 'B'))
			at += 2;
	}
	if (*at == '\n')
		at++;
	if (*at)
		return -EINVAL;
	if (value > ~0ULL >> shift)
		return -ERANGE;

	*bytes = value << shift;
	return 0;
}

#endif /* _UAPI_TDMA_SIZE_H */
