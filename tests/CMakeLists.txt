include(GoogleTest)

# What the tests share, including a precompiled header.
add_library(test_support STATIC)
file(GLOB support CONFIGURE_DEPENDS support/*.cc)
target_sources(test_support PRIVATE ${support})
target_compile_options(test_support PUBLIC -O0 -U_FORTIFY_SOURCE)
target_compile_definitions(test_support PUBLIC BULKHEAD_SOURCE_DIR="${PROJECT_SOURCE_DIR}"
                           BULKHEAD_BINARY="${PROJECT_BINARY_DIR}/bulkhead")
target_precompile_headers(test_support PRIVATE <gmock/gmock.h> <gtest/gtest.h> <filesystem>
                          <fmt/core.h> <google/protobuf/map_field_inl.h> <google/protobuf/message.h>)
foreach(library bulkhead_model GTest::gmock_main rapidcheck)
  target_link_libraries(test_support INTERFACE $<LINK_ONLY:${library}>)
endforeach()

# bulkhead_tests(NAME [library...]): the tests in the calling folder, as the program NAME_tests.
function(bulkhead_tests name)
  file(GLOB sources CONFIGURE_DEPENDS *.cc)
  add_executable(${name}_tests ${sources})
  target_link_libraries(${name}_tests PRIVATE test_support ${ARGN})
  target_precompile_headers(${name}_tests REUSE_FROM test_support)
  set_target_properties(${name}_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
endfunction()

# Unit tests start no VM. Those of the store and the pool use a real server on loopback.
add_custom_target(unit_tests)
function(bulkhead_unit_tests name)
  bulkhead_tests(${name} bulkhead_${name} ${ARGN})
  add_dependencies(unit_tests ${name}_tests)
  gtest_discover_tests(${name}_tests DISCOVERY_MODE PRE_TEST PROPERTIES LABELS unit TIMEOUT 120)
endfunction()

# ./dev runs tests in five lanes. One that keeps VMs busy takes two, which leaves one lane for those
# that mostly wait, or are brief. Their time limit depends on the host, so the caller gives it.
set(busy_e2e LABELS e2e PROCESSORS 2)

file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(list ${lists})
  get_filename_component(folder ${list} DIRECTORY)
  add_subdirectory(${folder})
endforeach()
