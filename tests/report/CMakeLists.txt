add_executable(forge forge.c)
target_link_libraries(forge PRIVATE profile)

unit_test(codec profile)
subject(steps steps.c)
subject(tidy tidy.cpp)
