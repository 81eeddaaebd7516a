// SPDX-License-Identifier: MIT
/* The findings of tdmactl check and apply. */
#include <stdarg.h>
#include <stdio.h>

#include <sys/param.h>

#include "error.h"
#include "escape.h"
#include "finding.h"
#include "options.h"
#include "output.h"

static const struct {
	const char *word;
	const char *colour;
} verdicts[] = {
	[VERDICT_OK] = { "ok", GREEN },
	[VERDICT_PLANNED] = { "planned", CYAN },
	[VERDICT_DONE] = { "done", GREEN },
	[VERDICT_WARNING] = { "warning", YELLOW },
	[VERDICT_PROBLEM] = { "problem", RED },
};

static enum verdict worst;

static void print_as_json(enum verdict verdict, const char *check, const char *fix,
			  const char *text)
{
	static const char *separator = "[";

	printf("%s{\"check\":\"%s\",\"status\":\"%s\",\"message\":", separator, check,
	       verdicts[verdict].word);
	print_json_string(text);
	printf(",\"fix\":");
	if (fix)
		print_json_string(fix);
	else
		printf("null");
	putchar('}');
	separator = ",";
}

void report_check(enum verdict verdict, const char *check, const char *fix, const char *format, ...)
{
	char *message;
	va_list args;

	va_start(args, format);
	if (vasprintf(&message, format, args) < 0)
		fail("out of memory");
	va_end(args);
	worst = MAX(worst, verdict);

	if (options.format == FORMAT_JSON) {
		print_as_json(verdict, check, fix, message);
	} else if (options.format == FORMAT_TSV) {
		printf("%s\t%s\t%s\t%s\n", check, verdicts[verdict].word, message, fix ?: "-");
	} else {
		print_in(verdicts[verdict].colour, "%-8s", verdicts[verdict].word);
		printf("%-11s%s\n", check, message);
		if (fix)
			printf("%19sfix: %s\n", "", fix);
	}
	free(message);
}

void end_report(void)
{
	if (options.format == FORMAT_JSON)
		puts("]");
}

bool found_problem(void)
{
	return worst == VERDICT_PROBLEM;
}
