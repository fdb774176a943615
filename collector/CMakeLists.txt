add_subdirectory(profile)

# What both ends of the shared memory and of the socket use. The preloaded library links it too.
add_library(shared STATIC shared/modes.c shared/socket.c)
set_target_properties(shared PROPERTIES POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)

add_library(settings STATIC settings.c)
target_link_libraries(settings PUBLIC shared base)

add_library(control STATIC control.c)
target_link_libraries(control PUBLIC shared base)
