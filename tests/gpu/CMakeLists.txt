# Mocks of the vendors' libraries, compiled against the vendors' headers and never installed.
# A test puts tests/gpu/NAME on LD_LIBRARY_PATH.
function(add_mock_library name library version)
    add_library(mock_${name} SHARED ${ARGN})
    target_link_libraries(mock_${name} PRIVATE iohop_base)
    target_include_directories(mock_${name} SYSTEM PRIVATE
                               $<TARGET_PROPERTY:plugin_${name},INCLUDE_DIRECTORIES>)
    target_compile_definitions(mock_${name} PRIVATE
                               $<TARGET_PROPERTY:plugin_${name},COMPILE_DEFINITIONS>)
    set_target_properties(mock_${name} PROPERTIES OUTPUT_NAME ${library} SOVERSION ${version}
        C_VISIBILITY_PRESET default LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${name})
endfunction()

if(TARGET plugin_cuda)
    add_mock_library(cuda cuda 1 cuda.c sim.c)
endif()
if(TARGET plugin_cufile)
    add_mock_library(cufile cufile 0 cufile.c)
    target_link_libraries(mock_cufile PRIVATE mock_cuda)
endif()
if(TARGET plugin_hip)
    get_filename_component(file ${HIP_LIBRARY} REALPATH)
    string(REGEX MATCH "\\.so\\.([0-9]+)" suffix ${file})
    add_mock_library(hip amdhip64 ${CMAKE_MATCH_1} hip.c sim.c)
    if(IOHOP_SANITIZE MATCHES address)
        target_sources(iohop PRIVATE ${CMAKE_CURRENT_SOURCE_DIR}/leak_check.c)
    endif()
endif()
