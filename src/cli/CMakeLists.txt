get_property(layers GLOBAL PROPERTY IOHOP_LAYERS)
iohop_layer(cli ${layers})

add_executable(iohop main.c)
target_link_libraries(iohop PRIVATE iohop_cli)
set_target_properties(iohop PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
install(TARGETS iohop)
