#include "report/exports/formats.h"

#include <inttypes.h>

/* Neighbours in the tree's order share the start of their lines, so one line is kept and its end rewritten.
 */
bool folded_write(const struct stacks *stacks, FILE *out, struct error *err)
{
    (void)err;
    int64_t *counts = stacks_counts(stacks);
    ARRAY(char) line = { 0 };
    struct open_node {
        uint32_t end;
        size_t start;
    };
    ARRAY(struct open_node) path = { 0 };
    for (uint32_t id = 1; id < stacks->nodes.count && !ferror_unlocked(out); id++) {
        while (path.count && path.items[path.count - 1].end <= id)
            line.count = path.items[--path.count].start;
        array_push(&path, (struct open_node){ stacks->nodes.items[id].end, line.count });

        const char *name = stacks_name(stacks, id);
        array_reserve(&line, line.count + strlen(name) + 1);
        for (; *name; name++)
            line.items[line.count++] = *name == ';' ? '_' : *name;
        if (counts[id]) {
            fwrite_unlocked(line.items, 1, line.count, out);
            fprintf(out, " %" PRId64 "\n", counts[id]);
        }
        line.items[line.count++] = ';';
    }
    array_free(&path);
    array_free(&line);
    free(counts);
    return true;
}
