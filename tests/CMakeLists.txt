# unit/NAME.c is a cmocka program and cli/NAME.bats a bats file; a directory with its own
# CMakeLists.txt builds the programs and mock libraries that they use.
pkg_check_modules(CMOCKA IMPORTED_TARGET cmocka)
if(NOT CMOCKA_FOUND)
    return()
endif()
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/bin)

file(GLOB unit_tests CONFIGURE_DEPENDS unit/*.c)
foreach(source ${unit_tests})
    cmake_path(GET source STEM name)
    add_executable(unit_${name} ${source})
    target_link_libraries(unit_${name} PRIVATE iohop_cli PkgConfig::CMOCKA)
    target_compile_definitions(unit_${name} PRIVATE TESTS_DIR="${CMAKE_CURRENT_SOURCE_DIR}")
    add_test(NAME unit/${name} COMMAND unit_${name})
    set_tests_properties(unit/${name} PROPERTIES TIMEOUT 120 ENVIRONMENT CMOCKA_MESSAGE_OUTPUT=TAP)
endforeach()

# A case tagged "unsanitized" would take too long under the sanitizers.
if(IOHOP_SANITIZE)
    set(bats_filter --filter-tags !unsanitized)
endif()
file(GLOB cli_tests CONFIGURE_DEPENDS cli/*.bats)
foreach(source ${cli_tests})
    cmake_path(GET source STEM name)
    add_test(NAME cli/${name} COMMAND bats --tap ${bats_filter} ${source})
    set_tests_properties(cli/${name} PROPERTIES TIMEOUT 600
        ENVIRONMENT "IOHOP_BUILD=${PROJECT_BINARY_DIR};IOHOP_SANITIZE=${IOHOP_SANITIZE}")
    # A file that asserts a rig's known speed says so, and gets the machine to itself.
    file(STRINGS ${source} alone REGEX "^# Runs alone")
    if(alone)
        set_tests_properties(cli/${name} PROPERTIES RUN_SERIAL ON LABELS alone)
    endif()
endforeach()

iohop_add_subdirectories(*)
