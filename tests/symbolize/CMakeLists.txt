add_executable(name_addresses name_addresses.c)
target_link_libraries(name_addresses PRIVATE symbolize)
unit_test(symbolize symbolize)
