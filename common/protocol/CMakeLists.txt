# What is safe in a guest. The preloaded library has a build of its own, which no sanitizer touches.
set(guest_safe filter.c launch.c ring.c socket.c)
add_library(protocol_for_preload STATIC ${guest_safe} ../format/modes.c)
set_target_properties(protocol_for_preload PROPERTIES POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)

add_library(protocol STATIC ${guest_safe} control.c ring_shrink.c settings.c)
target_link_libraries(protocol PUBLIC format)
