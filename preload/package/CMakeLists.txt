# What a program's build needs to find the headers and the library, in the build tree as in the installed one.
include(CMakePackageConfigHelpers)

function(publish source folder)
    get_filename_component(name ${source} NAME)
    configure_file(${source} ${PROJECT_BINARY_DIR}/${folder}/${name} @ONLY)
    install(FILES ${PROJECT_BINARY_DIR}/${folder}/${name} DESTINATION ${folder})
endfunction()

write_basic_package_version_file(ringprof-config-version.cmake COMPATIBILITY SameMajorVersion)

publish(../ringprof.h include)
publish(${PROJECT_SOURCE_DIR}/collector/events/ringprof_monitor.h include)
publish(ringprof.pc lib/pkgconfig)
publish(ringprof-config.cmake lib/cmake/ringprof)
publish(${CMAKE_CURRENT_BINARY_DIR}/ringprof-config-version.cmake lib/cmake/ringprof)
