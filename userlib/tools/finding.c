// SPDX-License-Identifier: MIT
/* The findings of tdmactl check. */
#include <stdarg.h>
#include <stdio.h>

#include <sys/param.h>

#include "escape.h"
#include "finding.h"
#include "options.h"
#include "output.h"
#include "text.h"

static const struct {
	const char *word;
	const char *colour;
} verdicts[] = {
	[VERDICT_OK] = { "ok", GREEN },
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
	struct strbuf message;
	va_list args;

	va_start(args, format);
	vsnprintf(message.text, sizeof(message.text), format, args);
	va_end(args);
	worst = MAX(worst, verdict);

	if (options.format == FORMAT_JSON) {
		print_as_json(verdict, check, fix, message.text);
	} else if (options.format == FORMAT_TSV) {
		printf("%s\t%s\t%s\t%s\n", check, verdicts[verdict].word, message.text, fix ?: "-");
	} else {
		print_in(verdicts[verdict].colour, "%-8s", verdicts[verdict].word);
		printf("%-11s%s\n", check, message.text);
		if (fix)
			printf("%19sfix: %s\n", "", fix);
	}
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
