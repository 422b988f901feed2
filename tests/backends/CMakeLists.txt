# End to end, in a network namespace. The contract's tests share one stack for each backend.
bulkhead_tests(backends test_mocks bulkhead_cli)
target_sources(backends_tests PRIVATE ../egress/egress_test.cc)
add_dependencies(backends_tests bulkhead)
foreach(backend microvm gvisor)
  foreach(suite Contract VolumeContract)
    add_test(NAME ${suite}.${backend} COMMAND backends_tests --gtest_filter=*/${suite}.*/${backend})
    set_tests_properties(${suite}.${backend} PROPERTIES ${busy_e2e})
  endforeach()
endforeach()
gtest_discover_tests(backends_tests DISCOVERY_MODE PRE_TEST TEST_FILTER -*Contract.*
                     PROPERTIES ${busy_e2e})
