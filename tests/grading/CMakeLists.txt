# Test cases, batches and the clients, against real stacks. The tests of a suite share one stack, so
# each suite is one entry. Toolchains take long to build: `./dev test --languages`.
bulkhead_tests(grading test_mocks bulkhead_cli)
target_sources(grading_tests PRIVATE ../egress/egress_test.cc)
add_dependencies(grading_tests bulkhead)
foreach(suite Cases Batches BatchUnderKills BatchWebhook RunCode Clients)
  add_test(NAME ${suite} COMMAND grading_tests --gtest_filter=${suite}.*)
  set_tests_properties(${suite} PROPERTIES ${busy_e2e})
endforeach()
gtest_discover_tests(grading_tests DISCOVERY_MODE PRE_TEST TEST_FILTER *Toolchain*
                     PROPERTIES LABELS languages PROCESSORS 2 TIMEOUT 2400)
