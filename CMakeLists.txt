cmake_minimum_required(VERSION 4.4)
project(iohop VERSION 0.1.0 LANGUAGES C)

option(IOHOP_WERROR "Treat warnings as errors" OFF)
option(IOHOP_OPTIONAL "Use the optional libraries that are found" ON)
option(BUILD_TESTING "Build the tests, if cmocka is found" ON)
set(IOHOP_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

include(GNUInstallDirs)
include(cmake/Toolchain.cmake)
include(cmake/Targets.cmake)
include(cmake/Dependencies.cmake)
include(cmake/MPI.cmake)

add_subdirectory(src)
iohop_add_subdirectories(plugins/* recorder plans lab)
add_subdirectory(packaging)

if(BUILD_TESTING)
    enable_testing()
    add_subdirectory(tests)
endif()

feature_summary(WHAT ENABLED_FEATURES DISABLED_FEATURES)
get_property(features GLOBAL PROPERTY ENABLED_FEATURES)
list(JOIN features " " features)
target_compile_definitions(iohop PRIVATE IOHOP_FEATURES="${features}")
