add_executable(bulkhead_bench EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/tests/support/running_stack.cc
               ${PROJECT_SOURCE_DIR}/tests/support/sandbox_handle.cc)
bulkhead_sources(bulkhead_bench)
target_link_libraries(bulkhead_bench PRIVATE bulkhead_gateway)
set_source_files_properties(${PROJECT_SOURCE_DIR}/tests/support/running_stack.cc PROPERTIES
                            COMPILE_DEFINITIONS BULKHEAD_BINARY="${PROJECT_BINARY_DIR}/bulkhead")
add_dependencies(bulkhead_bench bulkhead)
