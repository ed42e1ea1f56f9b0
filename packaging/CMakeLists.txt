# What an installation holds besides the programs, and the packages that carry it.
file(GLOB sources CONFIGURE_DEPENDS reference/*.c)
add_executable(write_reference ${sources})
target_link_libraries(write_reference PRIVATE iohop_cli)

# Manual pages, completion scripts and the links for other tools' names all come from the command tables.
if(NOT CMAKE_CROSSCOMPILING OR CMAKE_CROSSCOMPILING_EMULATOR)
    set(reference ${CMAKE_CURRENT_BINARY_DIR}/prefix)
    add_custom_command(OUTPUT ${reference}/share/man/man1/iohop.1
        COMMAND ${CMAKE_COMMAND} -E rm -rf ${reference}
        COMMAND ${CMAKE_COMMAND} -E make_directory ${reference}/share/man/man1
            ${reference}/share/bash-completion/completions ${reference}/share/zsh/site-functions
            ${reference}/libexec/iohop
        COMMAND write_reference ${reference}
        DEPENDS write_reference COMMENT "Writing manual pages and completion scripts")
    add_custom_target(reference ALL DEPENDS ${reference}/share/man/man1/iohop.1)
    install(DIRECTORY ${reference}/ DESTINATION .)
endif()
install(FILES ../README.md ../CHANGELOG.md ../LICENSE DESTINATION share/doc/iohop)
install(DIRECTORY ../docs DESTINATION share/doc/iohop)

set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Finds where data slows down in a cluster, and what would fix it")
set(CPACK_PACKAGE_CONTACT "The iohop contributors")
set(CPACK_PACKAGE_VENDOR "The iohop contributors")
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_GENERATOR TGZ DEB)
find_program(RPMBUILD rpmbuild)
if(RPMBUILD)
    list(APPEND CPACK_GENERATOR RPM)
endif()
set(CPACK_STRIP_FILES ON)

# A package requires what the executable links. What only a plug-in links stays optional.
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION utils)
set(CPACK_PROJECT_CONFIG_FILE ${CMAKE_CURRENT_SOURCE_DIR}/DebianDepends.cmake)
set(CPACK_IOHOP_BUILD ${PROJECT_BINARY_DIR})
set(CPACK_RPM_FILE_NAME RPM-DEFAULT)
set(CPACK_RPM_PACKAGE_LICENSE "BSD-3-Clause AND Apache-2.0")
set(CPACK_RPM_PACKAGE_AUTOREQ ON)
set(CPACK_RPM_PACKAGE_RELOCATABLE ON)
set(CPACK_RPM_SPEC_MORE_DEFINE "%global __requires_exclude_from ^.*/lib/iohop/.*$
%global __provides_exclude_from ^.*/lib/iohop/.*$
%global _build_id_links none")
set(CPACK_RPM_EXCLUDE_FROM_AUTO_FILELIST_ADDITION /usr/libexec /usr/share/man /usr/share/man/man1
    /usr/share/bash-completion /usr/share/bash-completion/completions /usr/share/zsh
    /usr/share/zsh/site-functions)
set(CPACK_VERBATIM_VARIABLES ON)
include(CPack)
