# End to end, in a network namespace. The contract's tests share one stack for each backend.
bulkhead_tests(backends test_mocks bulkhead_cli)
target_sources(backends_tests PRIVATE ../egress/egress_test.cc)
add_dependencies(backends_tests bulkhead)
foreach(backend microvm gvisor)
  add_test(NAME Contract.${backend} COMMAND backends_tests --gtest_filter=*Contract.*/${backend})
  set_tests_properties(Contract.${backend} PROPERTIES ${busy_e2e} TIMEOUT 900)
endforeach()
gtest_discover_tests(backends_tests DISCOVERY_MODE PRE_TEST TEST_FILTER -*Contract.*
                     PROPERTIES ${busy_e2e} TIMEOUT 600)
