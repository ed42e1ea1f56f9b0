# Built in the same directory as iohop, so that it locates the plug-ins in the same way.
add_executable(group-probe group_probe.c)
target_link_libraries(group-probe PRIVATE iohop_machine)
set_target_properties(group-probe PROPERTIES ENABLE_EXPORTS ON RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

if(IOHOP_SANITIZE)
    target_sources(iohop PRIVATE leak_check.c)
    target_sources(group-probe PRIVATE leak_check.c)
endif()
