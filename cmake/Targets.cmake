# How layers and plug-ins are built. The build tree has the installed layout, so the executable
# finds lib/iohop beside bin in both.
set(IOHOP_PLUGIN_DIR ${PROJECT_BINARY_DIR}/lib/iohop)

# iohop_layer(NAME LIBRARY...): every source under this directory, as the library iohop_NAME.
function(iohop_layer name)
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
    list(FILTER sources EXCLUDE REGEX "/main\\.c$")
    add_library(iohop_${name} STATIC ${sources})
    target_link_libraries(iohop_${name} PUBLIC ${ARGN})
    set_property(GLOBAL APPEND PROPERTY IOHOP_LAYERS iohop_${name})
endfunction()

add_custom_target(mpi_plugins) # which a site can build and install alone

# iohop_plugin(NAME SOURCES FILE... LIBRARIES LIBRARY...): lib/iohop/NAME.so, target plugin_NAME.
function(iohop_plugin name)
    cmake_parse_arguments(PLUGIN "" "" "SOURCES;LIBRARIES" ${ARGN})
    add_library(plugin_${name} MODULE ${PLUGIN_SOURCES})
    target_link_libraries(plugin_${name} PRIVATE iohop_base ${PLUGIN_LIBRARIES})
    # All plug-ins export iohop_plugin, and each must bind to its own.
    target_link_options(plugin_${name} PRIVATE -Wl,-Bsymbolic)
    set_target_properties(plugin_${name} PROPERTIES
        PREFIX "" OUTPUT_NAME ${name} LIBRARY_OUTPUT_DIRECTORY ${IOHOP_PLUGIN_DIR}
        INSTALL_RPATH_USE_LINK_PATH ON)
    if(name MATCHES "^(mpi|hdf5)-")
        add_dependencies(mpi_plugins plugin_${name})
        set(component COMPONENT mpi)
    endif()
    install(TARGETS plugin_${name} DESTINATION lib/iohop ${component})
endfunction()

# iohop_add_subdirectories(PATTERN...): each matching directory that has a CMakeLists.txt.
function(iohop_add_subdirectories)
    foreach(pattern ${ARGN})
        file(GLOB lists CONFIGURE_DEPENDS ${pattern}/CMakeLists.txt)
        foreach(list ${lists})
            cmake_path(GET list PARENT_PATH directory)
            add_subdirectory(${directory})
        endforeach()
    endforeach()
endfunction()

# iohop_ship(DIRECTORY PATTERN): files for share/iohop/DIRECTORY, in the build tree and an installation.
function(iohop_ship directory pattern)
    file(GLOB files CONFIGURE_DEPENDS ${pattern})
    foreach(file ${files})
        cmake_path(GET file FILENAME name)
        configure_file(${file} ${PROJECT_BINARY_DIR}/share/iohop/${directory}/${name} COPYONLY)
    endforeach()
    install(FILES ${files} DESTINATION share/iohop/${directory})
endfunction()
