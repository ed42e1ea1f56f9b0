# Read by CPack. Its own search would also require every plug-in's libraries, a GPU driver included.
find_program(SHLIBDEPS dpkg-shlibdeps)
if(CPACK_GENERATOR STREQUAL DEB AND SHLIBDEPS)
    file(WRITE ${CPACK_PACKAGE_DIRECTORY}/debian/control "")
    execute_process(COMMAND ${SHLIBDEPS} -O --ignore-missing-info ${CPACK_IOHOP_BUILD}/bin/iohop
        WORKING_DIRECTORY ${CPACK_PACKAGE_DIRECTORY} OUTPUT_VARIABLE found ERROR_QUIET
        OUTPUT_STRIP_TRAILING_WHITESPACE)
    string(REPLACE "shlibs:Depends=" "" CPACK_DEBIAN_PACKAGE_DEPENDS "${found}")
    file(REMOVE_RECURSE ${CPACK_PACKAGE_DIRECTORY}/debian)
endif()
