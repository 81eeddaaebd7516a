/* SPDX-License-Identifier: MIT */
/* tdmactl check: was the module loaded with the parameters that are configured now? */
#ifndef TDMACTL_CHECK_PARAMS_H
#define TDMACTL_CHECK_PARAMS_H

void check_params(void);

#endif /* TDMACTL_CHECK_PARAMS_H */
