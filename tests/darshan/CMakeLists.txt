add_executable(make-darshan-log make_log.c)
target_link_libraries(make-darshan-log PRIVATE iohop_profile)
