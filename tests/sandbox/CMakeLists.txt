# End to end. Some of these let a guest out, and so enter a network namespace first.
bulkhead_tests(sandbox test_mocks bulkhead_cli)
target_sources(sandbox_tests PRIVATE ../egress/egress_test.cc)
add_dependencies(sandbox_tests bulkhead)
gtest_discover_tests(sandbox_tests DISCOVERY_MODE PRE_TEST PROPERTIES ${busy_e2e})
