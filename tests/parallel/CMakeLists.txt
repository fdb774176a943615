unit_test(trampoline)
target_compile_options(trampoline_test PRIVATE -O2) # As the library is built.
