bulkhead_library(cli LINK bulkhead_api bulkhead_dispatcher bulkhead_gateway bulkhead_worker
                 EXCEPT main.cc)
set(shells ${CMAKE_CURRENT_SOURCE_DIR}/shells)
bulkhead_embed(bulkhead_cli BashCompletionScript ${shells}/bash.sh)
bulkhead_embed(bulkhead_cli FishCompletionScript ${shells}/fish.fish)
bulkhead_embed(bulkhead_cli ZshCompletionScript ${shells}/zsh.zsh)
# CLI11 is large and runs once.
set_source_files_properties(command_line.cc command_node.cc PROPERTIES
                            COMPILE_OPTIONS "-O0;-U_FORTIFY_SOURCE" SKIP_PRECOMPILE_HEADERS ON)

add_executable(bulkhead main.cc)
target_compile_definitions(bulkhead PRIVATE BULKHEAD_VERSION="${PROJECT_VERSION}")
target_link_libraries(bulkhead PRIVATE bulkhead_cli)
set_target_properties(bulkhead PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
