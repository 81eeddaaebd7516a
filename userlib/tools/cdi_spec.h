/* SPDX-License-Identifier: MIT */
/* The pools and mounts, as a spec of the Container Device Interface. */
#ifndef TDMACTL_CDI_SPEC_H
#define TDMACTL_CDI_SPEC_H

/* Returns JSON for the caller to free; an empty string if there is no pool, as CDI needs one. */
char *describe_for_cdi(void);

#endif /* TDMACTL_CDI_SPEC_H */
