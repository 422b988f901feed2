# E2B's published SDKs against real stacks, in a network namespace. The tests of a suite share one
# stack, so each suite is one entry.
bulkhead_tests(e2b test_mocks bulkhead_cli)
target_sources(e2b_tests PRIVATE ../egress/egress_test.cc)
add_dependencies(e2b_tests bulkhead)
foreach(suite E2b E2bOverTls)
  add_test(NAME ${suite} COMMAND e2b_tests --gtest_filter=${suite}.*)
  set_tests_properties(${suite} PROPERTIES ${busy_e2e})
endforeach()
