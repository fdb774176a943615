subject(stalls_stalls stalls.c)
subject(stalls_things things.c)
subject(stalls_locks locks.c)
subject(stalls_lookalikes lookalikes.c)
