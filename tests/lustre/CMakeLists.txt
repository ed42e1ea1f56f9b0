add_library(lustre_mock MODULE mock.c)
add_library(lustre_progressive_mock MODULE progressive_mock.c)
target_link_libraries(lustre_progressive_mock PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(lustre_mock lustre_progressive_mock PROPERTIES IOHOP_UNSANITIZED ON C_VISIBILITY_PRESET default
    PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
