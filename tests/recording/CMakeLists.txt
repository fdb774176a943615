unit_test(ring protocol Threads::Threads)
unit_test(settings protocol)

subject(shares shares.c)

# The objects whose code may run in a signal handler.
file(GENERATE OUTPUT ${PROJECT_BINARY_DIR}/tests/signal_safe_objects.txt CONTENT
    "$<TARGET_OBJECTS:signal_safe>;$<TARGET_OBJECTS:unwinder>;$<TARGET_OBJECTS:runtimes_for_preload>;$<TARGET_OBJECTS:unwinding_for_preload>;$<FILTER:$<TARGET_OBJECTS:protocol_for_preload>,INCLUDE,/ring[.]c>")
