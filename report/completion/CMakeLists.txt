configure_file(complete.sh ${PROJECT_BINARY_DIR}/${RINGPROF_LIBEXEC}/complete COPYONLY)
install(PROGRAMS complete.sh DESTINATION ${RINGPROF_LIBEXEC} RENAME complete)
install(FILES ringprof.bash DESTINATION share/bash-completion/completions RENAME ringprof)

# Under /usr, Debian's zsh looks in vendor-completions and not in site-functions.
install(CODE "
    set(folder site-functions)
    if(CMAKE_INSTALL_PREFIX MATCHES \"(^|/)usr/?$\" AND EXISTS /etc/debian_version)
        set(folder vendor-completions)
    endif()
    file(INSTALL \"${CMAKE_CURRENT_SOURCE_DIR}/ringprof.zsh\"
        DESTINATION \"\${CMAKE_INSTALL_PREFIX}/share/zsh/\${folder}\" RENAME _ringprof)")
