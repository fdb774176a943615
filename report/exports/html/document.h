/* document.h: the data of a page, which the type Page in report/page/types.d.ts describes. */
#pragma once

#include "report/exports/html/measure.h"
#include "report/query/comparison.h"

struct document {
    const struct stacks *stacks;         /* The command's. In a comparison, the new side's. */
    const struct comparison *comparison; /* Or NULL. */
    ARRAY(struct measure) measures;      /* The first is shown first. A comparison has its two sides. */
};

void document_make(struct document *document, const struct stacks *stacks,
                   const struct comparison *comparison);
void document_free(struct document *document);

/* The draft has only its stream, its steps and its limit. */
void document_write(const struct document *document, struct draft *draft);
