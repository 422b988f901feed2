# Template builds, end to end. They have a network, and so run in a namespace.
bulkhead_tests(builds test_mocks bulkhead_cli)
target_sources(builds_tests PRIVATE ../egress/egress_test.cc ../e2b/e2b_test.cc)
add_dependencies(builds_tests bulkhead)
gtest_discover_tests(builds_tests DISCOVERY_MODE PRE_TEST PROPERTIES ${busy_e2e})
