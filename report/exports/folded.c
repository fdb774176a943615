#include "report/exports/formats.h"

#include <inttypes.h>

/* Neighbours in the tree's order share the start of their lines, so one line is kept and its end rewritten.
 */
void folded_write(const struct stacks *stacks, FILE *out)
{
    int64_t *counts = stacks_counts(stacks);
    ARRAY(char) line = { 0 };
    size_t *ends = xcalloc(stacks->nodes.count, sizeof *ends); /* By node: where in the line its name ends. */
    for (uint32_t id = 1; id < stacks->nodes.count && !ferror_unlocked(out); id++) {
        line.count = ends[stacks->nodes.items[id].parent];
        const char *name = stacks_name(stacks, id);
        array_reserve(&line, line.count + strlen(name) + 1);
        for (; *name; name++)
            line.items[line.count++] = *name == ';' ? '_' : *name;
        if (counts[id]) {
            fwrite_unlocked(line.items, 1, line.count, out);
            fprintf(out, " %" PRId64 "\n", counts[id]);
        }
        line.items[line.count++] = ';';
        ends[id] = line.count;
    }
    free(ends);
    array_free(&line);
    free(counts);
}
