set(support local_servers.cc pool_simulation.cc running_stack.cc sandbox_handle.cc)
list(TRANSFORM support PREPEND ${PROJECT_SOURCE_DIR}/tests/support/)
add_executable(bulkhead_bench EXCLUDE_FROM_ALL ${support})
bulkhead_sources(bulkhead_bench)
target_link_libraries(bulkhead_bench PRIVATE bulkhead_cli)
set_source_files_properties(${PROJECT_SOURCE_DIR}/tests/support/running_stack.cc
                            PROPERTIES COMPILE_DEFINITIONS
                            BULKHEAD_BINARY="${PROJECT_BINARY_DIR}/bulkhead")
set_source_files_properties(job_samples.cc PROPERTIES COMPILE_DEFINITIONS
                            BENCH_SCRIPTS="${CMAKE_CURRENT_SOURCE_DIR}/scripts")
set_source_files_properties(work.cc PROPERTIES COMPILE_DEFINITIONS
                            BENCH_WORK="${CMAKE_CURRENT_SOURCE_DIR}/work")
set_source_files_properties(console.cc PROPERTIES COMPILE_DEFINITIONS
                            BENCH_CONSOLE="${CMAKE_CURRENT_SOURCE_DIR}/console.mjs")
add_dependencies(bulkhead_bench bulkhead)
