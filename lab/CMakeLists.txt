# The lessons ship as sources: iohop lab compiles them with the user's own MPI.
file(GLOB lessons RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS [0-9]*)
foreach(lesson ${lessons})
    iohop_ship(lab/${lesson} ${lesson}/*)
    iohop_ship(lab/${lesson} lab.h)
endforeach()
