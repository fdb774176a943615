/* html.c: the page of report/page, followed by its data, with as much detail as leaves it small and quick. */
#include "report/exports/formats.h"
#include "report/exports/html/document.h"
#include "report/exports/protobuf.h"

#include <math.h>
#include <resolv.h>

__asm__(".pushsection .rodata\n"
        "page_text:\n"
        ".incbin \"" PAGE_FILE "\"\n"
        ".byte 0\n"
        ".popsection");
extern const char page_text[] __attribute__((visibility("hidden")));

enum {
    MOST_BYTES = 7300000,  /* As base64 and with the page, that is just under 10 MB. */
    MOST_WEIGHT = 4000000, /* Nodes and cells: what a browser reads in a second. */
    MOST_CELLS = 1500000,  /* In one table: what it adds up and draws in a blink. */
    FEWEST_CELLS = 10000,  /* Below this, something else makes the page large. */
};

struct text {
    char *data;
    size_t size;
};

static FILE *open_text(struct text *text)
{
    FILE *stream = open_memstream(&text->data, &text->size);
    if (!stream)
        xmalloc_failed(BUFSIZ);
    return stream;
}

static void close_text(FILE *stream)
{
    if (ferror(stream) || fclose(stream) != 0)
        xmalloc_failed(BUFSIZ);
}

static struct text pack(const struct document *document, struct draft *draft)
{
    struct text plain, packed;
    draft->json.out = open_text(&plain);
    document_write(document, draft);
    close_text(draft->json.out);
    FILE *out = open_text(&packed);
    gzip_finish(gzip_create(out), &(message){ (uint8_t *)plain.data, plain.size, plain.size });
    close_text(out);
    free(plain.data);
    return packed;
}

/* Fine steps go first, since a coarse range is still right. */
static struct text pack_to_fit(const struct document *document)
{
    size_t most = MOST_CELLS,
           steps = document->stacks->profile->costs.count > MOST_WEIGHT ? FEWEST_STEPS : MOST_STEPS;
    for (;;) {
        struct draft draft = { .steps = steps_choose(document->stacks, steps), .most = most };
        struct text packed = pack(document, &draft);
        double excess = fmax((double)packed.size / MOST_BYTES, (double)draft.weight / MOST_WEIGHT);
        if (steps > FEWEST_STEPS && (excess > 1 || draft.has_merged_cells))
            steps = FEWEST_STEPS;
        else if (excess > 1 && most > FEWEST_CELLS)
            most = (size_t)(0.85 * (double)MIN(most, draft.largest) / excess);
        else
            return packed;
        free(packed.data);
    }
}

static void write_page(const struct stacks *stacks, const struct comparison *comparison, FILE *out)
{
    struct document document;
    document_make(&document, stacks, comparison);
    struct text packed = pack_to_fit(&document);
    document_free(&document);
    size_t room = packed.size / 3 * 4 + 5;
    char *letters = xmalloc(room);
    b64_ntop((const unsigned char *)packed.data, packed.size, letters, room);
    fprintf(out, "%s<script type=\"text/plain\" id=\"data\">%s</script>\n", page_text, letters);
    free(letters);
    free(packed.data);
}

void html_write(const struct stacks *stacks, FILE *out)
{
    write_page(stacks, NULL, out);
}

void diff_html_write(const struct comparison *comparison, FILE *out)
{
    write_page(comparison->sides[SIDE_NEW], comparison, out);
}
