# Tenants, keys, usage and traces, against real stacks in a network namespace.
bulkhead_tests(teams test_mocks bulkhead_cli)
target_sources(teams_tests PRIVATE ../egress/egress_test.cc ../e2b/e2b_test.cc)
add_dependencies(teams_tests bulkhead)
gtest_discover_tests(teams_tests DISCOVERY_MODE PRE_TEST PROPERTIES ${busy_e2e})
