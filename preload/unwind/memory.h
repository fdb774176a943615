/* memory.h: tells which memory can be read without a fault. Signal-safe; keeps errno. */
#pragma once

#include "common/unwind/reader.h"

enum { PAGE = 4096 }; /* Divides every page size. */

static inline uintptr_t page_start(uintptr_t address)
{
    return address & -(uintptr_t)PAGE;
}

/* Asks the kernel, once for each page. */
bool memory_is_readable(uintptr_t address, size_t size);

/* Sets the window to memory that is known to be readable. */
static inline void memory_show(struct reader *reader, uintptr_t start, uintptr_t end)
{
    reader_show(reader, start, (const void *)start, (ssize_t)(end - start));
}

/* A reader's `move`, for any memory of this process. */
void memory_move(struct reader *reader, uintptr_t address);

/* The part of a thread's own stack that is known to be mapped. It stays so while the thread lives. */
struct own_stack {
    uintptr_t low, high;
    uintptr_t floor; /* Nothing below this belongs to it. */
};

/* Tells the main thread from the others. Once, at start. */
void own_stack_note_main_thread(void);

/* For the calling thread. Makes no system call. */
void own_stack_init(struct own_stack *stack);

/* Whether `sp` is in the stack, which is extended down to it if need be. */
bool own_stack_reaches(struct own_stack *stack, uintptr_t sp);
