# The portable build has its libraries inside, in the build tree as in the installed one.
if(RINGPROF_TOOLCHAIN)
    set(bundle ${PROJECT_BINARY_DIR}/${RINGPROF_BUNDLE})
    add_custom_command(OUTPUT ${bundle}/libringprof-unwind.so DEPENDS bundle.sh ${RINGPROF_TOOLCHAIN}/packages VERBATIM
        COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/bundle.sh ${RINGPROF_TOOLCHAIN} ${bundle} ${RINGPROF_UNWIND_PREFIX})
    add_custom_target(bundle ALL DEPENDS ${bundle}/libringprof-unwind.so)
    install(DIRECTORY ${bundle}/ DESTINATION ${RINGPROF_BUNDLE})

    set(licenses share/doc/ringprof/licenses)
    foreach(package binutils_impl_* bzip2 elfutils isa-l liblzma libunwind libzlib xxhash zstd)
        file(GLOB folder ${RINGPROF_TOOLCHAIN}/licenses/${package}-[0-9]*.*)
        install(DIRECTORY "${folder}" DESTINATION ${licenses})
    endforeach()
    install(DIRECTORY ${RINGPROF_TOOLCHAIN}/share/licenses/gcc DESTINATION ${licenses})
    install(FILES licenses.txt DESTINATION ${licenses} RENAME README)
    set(CPACK_DEBIAN_PACKAGE_DEPENDS "libc6 (>= 2.17)")
else()
    set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
    # It is loaded with dlopen(), where dpkg-shlibdeps cannot see it.
    set(CPACK_DEBIAN_PACKAGE_DEPENDS "libunwind8 (>= 1.6)")
endif()

string(REPLACE x86_64 amd64 architecture ${CMAKE_SYSTEM_PROCESSOR})
string(REPLACE aarch64 arm64 CPACK_DEBIAN_PACKAGE_ARCHITECTURE ${architecture})
set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_FILE_NAME ringprof-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_CONTACT "The ringprof developers")
set(CPACK_PACKAGE_DESCRIPTION
    "ringprof records the CPU time, allocations and waiting of a whole process\ntree in one run, with no rebuild and no privileges.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libdebuginfod1, libc6-dbg, gcc")
set(CPACK_VERBATIM_VARIABLES ON)
include(CPack)
