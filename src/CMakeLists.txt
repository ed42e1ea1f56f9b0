# Each directory is a layer, and names the layers that it may use. The command line uses them all.
iohop_add_subdirectories(base machine measure storage copy net workload profile advice report check plan compat topo lab)
add_subdirectory(cli)
