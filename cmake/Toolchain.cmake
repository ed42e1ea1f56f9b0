# The language, warnings and sanitizers that every target shares.
if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()
if(NOT (CMAKE_C_COMPILER_ID STREQUAL GNU AND CMAKE_C_COMPILER_VERSION VERSION_GREATER_EQUAL 16) AND
   NOT (CMAKE_C_COMPILER_ID STREQUAL Clang AND CMAKE_C_COMPILER_VERSION VERSION_GREATER_EQUAL 22))
    message(FATAL_ERROR "iohop requires GCC 16 or clang 22, not ${CMAKE_C_COMPILER_ID} ${CMAKE_C_COMPILER_VERSION}. "
                        "Remove ${PROJECT_BINARY_DIR} and run make, which finds or offers one.")
endif()
set(CMAKE_C_STANDARD 23)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_definitions(_GNU_SOURCE IOHOP_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers)
include_directories(${PROJECT_SOURCE_DIR}/src)
set(CMAKE_COMPILE_WARNING_AS_ERROR ${IOHOP_WERROR})

# conda-forge's GCC adds its own library directory to every run path. As DT_RUNPATH it does not apply to the dependencies
# of MPI and other system libraries, and an installation built on the system's libraries does not keep it.
add_link_options(LINKER:--enable-new-dtags)
if(CMAKE_C_COMPILER_ARG1 MATCHES "--sysroot=/$" AND NOT IOHOP_SANITIZE)
    set(CMAKE_INSTALL_REMOVE_ENVIRONMENT_RPATH ON)
endif()

# A target that runs inside other programs opts out with the property IOHOP_UNSANITIZED.
if(IOHOP_SANITIZE)
    set(sanitized "$<NOT:$<BOOL:$<TARGET_PROPERTY:IOHOP_UNSANITIZED>>>")
    add_compile_options("$<${sanitized}:-fsanitize=${IOHOP_SANITIZE}>"
                        "$<${sanitized}:-fno-sanitize-recover=all>" -fno-omit-frame-pointer)
    # Clang's check also rejects nullptr + 0, the end pointer of every empty array.
    add_compile_options($<$<C_COMPILER_ID:Clang>:-fno-sanitize=pointer-overflow>)
    add_link_options("$<${sanitized}:-fsanitize=${IOHOP_SANITIZE}>")
endif()
