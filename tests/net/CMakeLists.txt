# This part of the verbs plug-in needs no libibverbs.
target_sources(unit_verbs_path PRIVATE ${PROJECT_SOURCE_DIR}/plugins/verbs/path.c)
target_include_directories(unit_verbs_path PRIVATE ${PROJECT_SOURCE_DIR}/plugins/verbs)

if(TARGET plugin_verbs)
    add_library(large_adapter MODULE large_adapter.c)
    target_include_directories(large_adapter SYSTEM PRIVATE ${VERBS_INCLUDE_DIR})
    target_link_libraries(large_adapter PRIVATE ${CMAKE_DL_LIBS})
    set_target_properties(large_adapter PROPERTIES IOHOP_UNSANITIZED ON C_VISIBILITY_PRESET default
        PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
endif()
