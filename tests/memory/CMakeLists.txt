subject(memory_leaks leaks.c)
subject(memory_resident resident.c)
