/* names.h: names locations on a thread of its own, so that the rings keep draining meanwhile and little is
 * left to do when the program ends. All of these are for the main thread. */
#pragma once

#include "common/base/intern.h"
#include "common/format/format.h"
#include "symbolize/symbolize.h"

/* A run of names.frames. */
struct naming {
    uint32_t first_frame, frame_count; /* No frames: there is no name yet. */
    uint8_t quality, wrappers;
};

/* Ids in these count from 1, and are the store's own. */
struct names {
    struct intern strings;
    ARRAY(struct record_function) functions;
    ARRAY(struct named_frame) frames; /* Each named location has a run of them. */
};

extern struct names names;

/* `callee` is next in its stack, or 0. The modes are those of the file that it is for. */
void names_want(uint32_t location, uint32_t callee, uint32_t modes);

/* For a location whose name is known without a search. */
void names_give(uint32_t id, enum symbol_quality quality, const struct symbol_frame *frames, size_t count);

/* Takes in what is done, and hands over what is wanted. Returns whether nothing is left. Generated code waits
 * for a `thorough` call, because perf maps are written late. The doorbell rings when more is done. */
bool names_poll(bool thorough);

/* Closes what was opened to name the module's code. Returns false, and does nothing, if it may still be
 * needed. */
bool names_close_source(uint32_t module);
