# The libraries that the whole core needs, and a function that finds an optional one.
include(FeatureSummary)
# conda's compiler has a C library of its own, which is incompatible with the system's headers and libraries.
string(FIND "${CMAKE_C_COMPILER}" "$ENV{CONDA_PREFIX}/" compiler_in_conda)
if(DEFINED ENV{CONDA_PREFIX} AND compiler_in_conda EQUAL 0)
    list(APPEND CMAKE_PREFIX_PATH $ENV{CONDA_PREFIX})
    set(CMAKE_FIND_USE_CMAKE_SYSTEM_PATH OFF)
endif()
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(JSONC REQUIRED IMPORTED_TARGET json-c>=0.13)
find_path(UTHASH_INCLUDE_DIR uthash.h HINTS ${PROJECT_SOURCE_DIR}/vendor REQUIRED) # in a source archive
include_directories(SYSTEM ${UTHASH_INCLUDE_DIR})

# iohop_optional(TARGET NAME HEADER LIBRARY PURPOSE): where found, links it and defines HAVE_NAME.
function(iohop_optional target name header library purpose)
    find_path(${name}_INCLUDE_DIR ${header})
    find_library(${name}_LIBRARY ${library})
    set(found FALSE)
    if(IOHOP_OPTIONAL AND ${name}_INCLUDE_DIR AND ${name}_LIBRARY)
        set(found TRUE)
        target_include_directories(${target} SYSTEM PUBLIC ${${name}_INCLUDE_DIR})
        target_link_libraries(${target} PUBLIC ${${name}_LIBRARY})
        target_compile_definitions(${target} PUBLIC HAVE_${name})
    endif()
    add_feature_info(${library} found "${purpose}")
endfunction()
