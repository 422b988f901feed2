# libFuzzer targets for what a guest sends. They exist in the sanitized build, where each runs for a
# few seconds as a test; run one by hand, with no limit, to search for longer.
if(NOT BULKHEAD_SANITIZE OR NOT CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  return()
endif()

foreach(library bulkhead_base bulkhead_gateway)
  target_compile_options(${library} PRIVATE -fsanitize=fuzzer-no-link)
endforeach()

foreach(name link client_hello request)
  add_executable(fuzz_${name} ${name}.cc)
  target_compile_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  target_link_libraries(fuzz_${name} PRIVATE bulkhead_gateway)
  add_dependencies(unit_tests fuzz_${name})
  add_test(NAME Fuzz.${name}
           COMMAND fuzz_${name} -seed=1 -max_total_time=10 -max_len=512 -len_control=0 -timeout=20
                   -dict=${CMAKE_CURRENT_SOURCE_DIR}/${name}.dict)
  set_tests_properties(Fuzz.${name} PROPERTIES LABELS unit TIMEOUT 120)
endforeach()
