/* ingest.h: turns the events in a slot's rings into costs. Survives any bytes. */
#pragma once

#include "collector/process.h"

/* Sets up the readers of a slot whose `shared` is mapped. */
void ingest_open(struct slot *slot);

/* Takes in all that has been written. Returns how many words that was. */
uint64_t ingest_slot(struct slot *slot);
